// Package providertest checks a provider against the rules of package provider.
//
// It goes only through the interfaces, and checks those that the provider
// implements. It creates real compute, under owners whose namespace by default
// begins with "providertest-", and removes it again.
//
// The workers need not reach Temporal. Call [Run] from a test:
//
//	func TestConformance(t *testing.T) {
//		providertest.Run(t, providertest.Config{
//			Open:     func() (provider.Provider, error) { return fleet.Open(testCluster) },
//			Settings: json.RawMessage(`{"image": "sleeper:1", "replicas": 2}`),
//			Workers:  2,
//			Failing:  json.RawMessage(`{"image": "crasher:1"}`),
//			Patience: 3 * time.Minute,
//		})
//	}
//
// Each rule is a subtest. A rule is left out if [Config] lacks a field that it needs, and go test -v names
// it. For a test that sets the hooks too, see conformance_test.go in package process.
package providertest

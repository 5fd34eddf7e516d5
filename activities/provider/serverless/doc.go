// Package serverless is the provider that hands a version's scaling groups to
// Temporal, which then starts the workers when there are tasks.
//
// The server ignores a detail that it does not know or that is no string. For the types in details.go, Tenure
// therefore sends numbers and booleans as text and refuses anything else, both before and after secrets are
// read. Package ondemand does the writing, and describes how configs are marked and validated.
//
// The server's subprocess type needs the build tag computeprovider_subprocess, which 'make build' sets, and
// timeout from GNU coreutils. The k8s type uses the server's own service account if it has no kubeconfig.
package serverless

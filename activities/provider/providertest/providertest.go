package providertest

import (
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/activities/provider"
)

// Config describes the provider under test. Only Open is always needed. A rule
// that needs a field which is not set is left out, and the log says so.
type Config struct {
	// Open returns the provider as a control plane that has just started would
	// have it. Every call must give the same home. A provider that is an
	// [io.Closer] is closed before the next call.
	Open func() (provider.Provider, error)

	// Namespace is for a provider that needs its Temporal namespaces to exist. The
	// rules then use it, and those whose names add "-a" and "x" to it.
	Namespace string

	// Settings pass Check, and give workers that start and stay up. The workers
	// need not reach Temporal.
	Settings json.RawMessage
	// Workers is how many workers Settings ask for. Zero is for compute whose
	// workers are started on demand, which must report [provider.Compute.OnDemand].
	Workers int
	// Uncounted is for a platform that says whether workers are up and not how
	// many. Any Running and Ready above zero then stand for all of them.
	Uncounted bool
	// Elsewhere are like Settings, and have a [provider.Placer] choose another place.
	Elsewhere json.RawMessage
	// Impossible are settings that pass Check, and that Ensure refuses with a
	// [provider.Permanent] error.
	Impossible json.RawMessage
	// Refused are settings that Check must refuse.
	Refused []json.RawMessage
	// Failing are settings that Ensure accepts, and whose workers keep crashing,
	// always for the same cause.
	Failing json.RawMessage
	// Secrets must be in no error and no report. Have Failing's workers print them.
	Secrets []string

	// BreakCompute leaves a version's compute in place and unable to run workers,
	// as a revoked permission might, until restore is called.
	BreakCompute func(provider.Version) (restore func(), err error)
	// BreakSource replaces the code that Settings name with code that crashes,
	// as a rebuild or a moved image tag might, until restore is called.
	BreakSource func() (restore func(), err error)
	// KillWorker ends one of a version's workers behind the provider's back.
	KillWorker func(provider.Version) error
	// Obscure keeps the provider from seeing a version's compute, as an outage
	// might, until restore is called.
	Obscure func(provider.Version) (restore func(), err error)

	// Concurrent checks the rules all at once, each with a provider of its own,
	// but for those that break or obscure something. Open must allow it.
	Concurrent bool
	// Patience is the longest wait for one call or one change. Default: a minute.
	Patience time.Duration
	// Quiet is how long something that must not change is watched. It should be
	// long enough for the provider to begin a change. Default: a second.
	Quiet time.Duration
}

// Run checks each rule in a subtest.
func Run(t *testing.T, config Config) {
	t.Helper()
	if config.Open == nil {
		t.Fatal("providertest: Config.Open is not set")
	}
	p, err := config.Open()
	if err != nil {
		t.Fatalf("providertest: Config.Open: %v", err)
	}
	if err := closeProvider(p); err != nil {
		t.Fatalf("providertest: Close: %v", err)
	}
	have := abilities(p, config)
	var together sync.WaitGroup
	var alone []func()
	for _, rule := range rules {
		if missing := rule.needs &^ have; missing != 0 {
			t.Logf("%s is not checked: it needs %s", rule.name, missing)
			continue
		}
		run := func() { t.Run(rule.name, func(t *testing.T) { rule.check(newTrial(t, config)) }) }
		if config.Concurrent && rule.needs&(breakSource|breakCompute|obscure) == 0 {
			together.Go(run)
		} else {
			alone = append(alone, run)
		}
	}
	together.Wait()
	for _, run := range alone {
		run()
	}
}

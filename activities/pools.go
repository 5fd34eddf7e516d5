package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// A workflow writes and judges a version as a whole, and a provider works on one pool at a time. This file translates.
// The artifact of a version with pools is a JSON object that has each pool's own.

// poolsIn returns nil for a provider that has no pools.
func poolsIn(runner provider.Runner, settings json.RawMessage) []api.Pool {
	if pooler, ok := runner.(provider.Pooler); ok && settings != nil {
		return pooler.Pools(settings)
	}
	return nil
}

// poolNames returns nil for settings whose one pool has no name.
func poolNames(pools []api.Pool) (names []string) {
	for _, pool := range pools {
		if pool.Name != "" {
			names = append(names, pool.Name)
		}
	}
	return names
}

// forEachPool goes on after a failure, so that one pool holds up no other. It returns the answers by pool.
func forEachPool(v provider.Version, names []string, do func(provider.Version) (string, error)) (answers map[string]string, errs []error) {
	if len(names) == 0 {
		answer, err := do(v)
		return map[string]string{"": answer}, slices.DeleteFunc([]error{err}, func(err error) bool { return err == nil })
	}
	artifacts, answers := map[string]string{}, map[string]string{}
	_ = json.Unmarshal([]byte(v.Artifact), &artifacts) // An empty one has none.
	for _, name := range names {
		var err error
		v.Pool, v.Artifact = name, artifacts[name]
		if answers[name], err = do(v); err != nil {
			errs = append(errs, fmt.Errorf("pool %s: %w", name, err))
		}
	}
	return answers, errs
}

// joinArtifacts returns "" unless every pool's is known.
func joinArtifacts(byPool map[string]string) string {
	if own, ok := byPool[""]; ok || slices.Contains(slices.Collect(maps.Values(byPool)), "") {
		return own
	}
	text, _ := json.Marshal(byPool) // It holds only text.
	return string(text)
}

// worst returns the error that says most, out of those of a version's pools.
func worst(errs []error) error {
	for _, isWorst := range []func(error) bool{provider.IsPermanent, provider.IsDrift, isConclusive} {
		if i := slices.IndexFunc(errs, isWorst); i >= 0 {
			return errs[i]
		}
	}
	return cmp.Or(errs...)
}

func isConclusive(err error) bool {
	return !provider.IsInconclusive(err) && !errors.Is(err, context.DeadlineExceeded)
}

func validatePools(ctx context.Context, runner provider.Runner, v provider.Version, names []string) (string, error) {
	byPool, errs := forEachPool(v, names, func(v provider.Version) (string, error) { return runner.Validate(ctx, v) })
	notes := []string{byPool[""]}
	for _, name := range names {
		if note := byPool[name]; note != "" {
			notes = append(notes, "pool "+name+": "+note)
		}
	}
	return strings.TrimPrefix(strings.Join(notes, "; "), "; "), worst(errs)
}

// byVersion sums up the pools of each build.
func byVersion(observed []provider.Compute) (all []wire.Compute) {
	for _, c := range observed {
		pool := wire.Compute{
			BuildID: c.BuildID, Pool: c.Pool, Place: c.Place, OnDemand: c.OnDemand, Elastic: c.Elastic, Incomplete: c.Incomplete,
			Artifact: c.Artifact, Unpinned: c.Unpinned, Full: c.Full, Resized: c.Resized, Most: c.Most,
			Desired: c.Desired, Running: c.Running, Ready: c.Ready, ReadySince: c.ReadySince, Problem: c.Problem,
		}
		i := slices.IndexFunc(all, func(other wire.Compute) bool { return other.BuildID == c.BuildID })
		switch {
		case i >= 0 && (c.Pool != "" || len(all[i].Pools) > 0):
			all[i] = sumOf(append(all[i].EachPool(), pool))
		case c.Pool != "":
			all = append(all, sumOf([]wire.Compute{pool}))
		default:
			all = append(all, pool)
		}
	}
	return all
}

func sumOf(pools []wire.Compute) wire.Compute {
	sum, artifacts := wire.Compute{BuildID: pools[0].BuildID, Place: pools[0].Place, Pools: pools}, map[string]string{}
	for _, pool := range pools {
		sum.Desired, sum.Running, sum.Ready = sum.Desired+pool.Desired, sum.Running+pool.Running, sum.Ready+pool.Ready
		sum.Elastic, sum.Incomplete, sum.Unpinned = sum.Elastic || pool.Elastic, sum.Incomplete || pool.Incomplete, sum.Unpinned || pool.Unpinned
		sum.Problem, artifacts[pool.Pool] = cmp.Or(sum.Problem, report.ProblemOf(pool)), pool.Artifact
		if pool.Ready > 0 && (sum.ReadySince.IsZero() || pool.ReadySince.Before(sum.ReadySince)) {
			sum.ReadySince = pool.ReadySince
		}
	}
	sum.Artifact = joinArtifacts(artifacts)
	return sum
}

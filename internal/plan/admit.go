package plan

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// maxStateBytes keeps the state well within what continue-as-new can carry.
const maxStateBytes = 1 << 20

// admitSpec returns the spec as it is stored, if this control plane can run it.
func admitSpec(t *turn, spec api.Spec) (_ api.Spec, admitted version.Admission, _ *api.Refusal) {
	spec = spec.WithDefaults()
	spec.Request = api.Request{}
	if spec.Name != t.name {
		return spec, admitted, report.WrongDeployment(t.name, spec.Name)
	}
	admitted, refusal := admitCompute(t, spec.Compute)
	if refusal == nil && spec.Scale.HasRange() && admitted.Pools == nil {
		refusal = report.CannotBeSized(spec.Compute.Provider)
	}
	return spec, admitted, cmp.Or(refusal, admitChecks(t.env, spec.Rollout))
}

func admitCompute(t *turn, compute api.Compute) (version.Admission, *api.Refusal) {
	admitted, err := t.env.Admit(compute)
	if err == nil {
		return admitted, nil
	}
	refusal := report.BadArgument(err, "")
	refusal.Field = cmp.Or(refusal.Field, "compute."+compute.Provider)
	return admitted, refusal
}

// admitChecks refuses a gate or a check that could never be made here.
func admitChecks(env Env, policy api.Rollout) *api.Refusal {
	checkInput := func(input json.RawMessage, field string) *api.Refusal {
		if len(input) == 0 {
			return nil
		}
		if err := env.CheckSecrets(input); err != nil {
			return report.BadArgument(err, field+".input")
		}
		return nil
	}
	var refusal *api.Refusal
	if policy.Gate != nil {
		refusal = checkInput(policy.Gate.Input, "rollout.gate")
	}
	for i, check := range policy.Health.Checks {
		field := fmt.Sprintf("rollout.health.checks[%d]", i)
		if check.Prometheus != "" && !env.Prometheus {
			return report.NoPrometheus(field + ".prometheus")
		}
		refusal = cmp.Or(refusal, checkInput(check.Input, field))
	}
	return refusal
}

// checkBuild refuses a marked build, a new id that is too long, another build under a
// known id, and settings on trial.
func checkBuild(t *turn, spec api.Spec) *api.Refusal {
	isTarget := spec.BuildID == t.rollout.Target()
	if t.builds.IsMarked(spec.BuildID) && !isTarget {
		return report.AppliesMarkedBuild(t.name, spec.BuildID, t.builds.MarkOf(spec.BuildID))
	}
	own := t.versions.Own(spec.BuildID)
	v := own.Stored()
	if v == nil || v.Provider == "" {
		return checkNewVersion(t, spec.BuildID, spec.Compute)
	}
	if refusal := version.CheckUnchanged(t.versions, own, spec.Compute); refusal != nil {
		return refusal
	}
	if v.Trial != nil && v.Trial.Old.Provider != "" && (!isTarget || wire.Digest(spec.Compute.Settings) != v.Settings) {
		// If the trial failed, the old settings would be rolled out in this spec's name.
		return report.OnTrial(t.name, spec.BuildID)
	}
	return nil
}

// checkNewVersion refuses a version that Temporal might be unable to store. One that
// is here already passes, so that its spec can still be applied.
func checkNewVersion(t *turn, buildID string, compute api.Compute) *api.Refusal {
	if t.versions.Get(buildID) != nil {
		return nil
	}
	if err := (api.Spec{Name: t.name, BuildID: buildID, Compute: compute}).CheckNewVersion(); err != nil {
		return report.BadArgument(err, "")
	}
	return nil
}

// checkRoom refuses what would make the state too large to carry over: the given
// number of bytes, and these settings.
func checkRoom(t *turn, size int, computes ...api.Compute) *api.Refusal {
	if size += jsonSize(t.store()) + version.AddedSize(t.versions, computes); size > maxStateBytes {
		return report.StateTooLarge(size, maxStateBytes)
	}
	return nil
}

func jsonSize[T *wire.State | *api.Spec](value T) int {
	// These types hold nothing that JSON cannot.
	data, _ := json.Marshal(value)
	return len(data)
}

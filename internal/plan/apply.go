package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The commands here bring a spec or compute settings.

// firstProbeInterval is the default of probe.interval in the specs that v0.1.0 stored.
const firstProbeInterval = 5 * time.Minute

func apply(c *command, spec api.Spec) *api.Refusal {
	t := c.t
	spec, admitted, refusal := admitSpec(t, spec)
	if refusal != nil {
		return refusal
	}
	usesDefaultInterval := *spec.Probe.Interval == *wire.Policy(nil).Probe.Interval
	spec.BuildID = version.ResolveBuildID(t.versions, spec, t.builds.IsMarked)
	target, changes := t.rollout.Target(), specChanges(t.spec, &spec)
	if len(changes) == 1 && usesDefaultInterval && t.spec != nil && t.spec.Probe.Interval.Value() == firstProbeInterval {
		// The stored spec has the default of the release that stored it. To send the same spec again must start nothing.
		t.spec, changes = &spec, nil
	}
	keptTarget := report.SpecChanged(t.name, target, t.builds.MarkOf(target), changes)
	if len(changes) == 0 {
		c.unchanged(keptTarget)
		return nil
	}
	if refusal := cmp.Or(checkBuild(t, spec), checkRoom(t, jsonSize(&spec)-jsonSize(t.spec), spec.Compute)); refusal != nil {
		return refusal
	}

	if known := t.versions.Get(spec.BuildID).Stored(); spec.BuildID == target {
		c.accept(target, keptTarget)
	} else {
		c.accept(spec.BuildID, report.RollingOut(spec, known != nil && known.WasReady)+report.AfterFreeze(t.name, t.freeze))
		t.versions.EndStandby()
	}
	judgesOtherwise := slices.ContainsFunc(changes, func(c api.FieldChange) bool { return strings.HasPrefix(c.Field, "rollout.health.") })
	if t.spec = &spec; spec.BuildID == target && judgesOtherwise && t.health.Doubt() != nil {
		t.health.Reconsider()
		acquit(t)
	}
	v := t.versions.Claim(spec.BuildID, t.view())
	resized := version.Apply(t.versions, v, spec.Compute, admitted)
	v.TakeSpec(spec)
	t.lookAtAll()

	switch phase, pause := t.rollout.Phase(), t.rollout.Pause(); {
	case spec.BuildID != target, phase == rollout.Failed && !t.builds.IsMarked(target):
		t.beginRollout(t.usualStart())
	case phase == rollout.Ready && resized:
		// Whoever waits for this apply wants to know that the new workers are up.
		start, paused := t.usualStart(), pause.Causes()
		start.Full, start.Pause = true, wire.Pause{ByCommand: paused.ByCommand, Asker: paused.Asker}
		t.beginRollout(start)
	default:
		t.rollout.Assert(t.sentAt())
		pause.EndRoutingChange()
		pause.EndSamples()
		t.health.WaitAnew()
		v.ClearFault()
	}
	return nil
}

// Preview says what applying a spec would do.
func Preview(s *wire.State, env Env, now time.Time, in wire.Command) api.Preview {
	if s.Deletion.Gone {
		return api.Preview{Name: s.Name, Refusal: report.IsDeleted(s.Name)}
	}
	t := begin(s, env, wire.Input{Now: now})
	in.Name, in.Update = api.CommandApply, true
	answer := obey(t, in)
	return api.Preview{Name: s.Name, Refusal: answer.Refusal, Message: answer.Receipt.Message, Changes: specChanges(s.Spec, t.spec)}
}

// adopt takes on versions whose compute exists.
func adopt(c *command, arg api.Adopt) *api.Refusal {
	t := c.t
	spec, _, refusal := admitSpec(t, arg.Spec)
	if refusal != nil {
		return refusal
	}
	if t.spec != nil {
		return report.ManagedAlready(t.name)
	}
	adopted := slices.Concat(arg.Versions, []api.AdoptedVersion{{BuildID: spec.BuildID, Compute: spec.Compute}})
	admissions, computes := make([]version.Admission, len(adopted)), make([]api.Compute, len(adopted))
	for i, each := range adopted {
		computes[i] = api.Spec{Compute: each.Compute}.WithDefaults().Compute
		admissions[i], refusal = admitCompute(t, computes[i])
		if refusal = cmp.Or(refusal, checkNewVersion(t, each.BuildID, computes[i])); refusal != nil {
			return report.ForVersion(each.BuildID, refusal)
		}
	}
	if refusal := checkRoom(t, jsonSize(&spec), computes...); refusal != nil {
		return refusal
	}
	if c.dryRun = arg.DryRun; c.dryRun {
		c.unchanged(report.WouldAdopt(len(adopted)))
		return nil
	}

	c.accept(spec.BuildID, report.Adopting(len(adopted), spec.BuildID))
	for i, each := range adopted {
		version.Adopt(t.versions, t.versions.Claim(each.BuildID, t.view()), computes[i], admissions[i], arg.Home, each.Stopped)
	}
	t.spec = &spec
	current := t.versions.Get(spec.BuildID)
	current.TakeSpec(spec)
	current.MarkReady()
	t.beginRollout(rollout.Start{Direct: true, Adopting: true, AssertedAt: t.sentAt()})
	t.routing.Calls.TakeOver()
	t.probe.Request()
	return nil
}

func setCompute(c *command, arg api.SetCompute) *api.Refusal {
	t, compute := c.t, api.Spec{Compute: arg.Compute}.WithDefaults().Compute
	admitted, refusal := admitCompute(t, compute)
	if refusal = cmp.Or(refusal, checkNewVersion(t, arg.BuildID, compute)); refusal != nil {
		return refusal
	}
	v := t.versions.Own(arg.BuildID).Stored()
	switch isUp := v != nil && v.Stage == version.Up; {
	case isUp && v.Trial == nil && v.Provider == compute.Provider && v.Settings == wire.Digest(compute.Settings):
		c.unchanged(report.HasThisCompute(arg.BuildID))
		return nil
	case v != nil && v.HasCompute() && (v.Provider != compute.Provider || v.Place != admitted.Place):
		return report.CannotMove(arg.BuildID, v.Setup)
	case v != nil && v.HasCompute() && !version.HasPoolsOf(v, admitted):
		return report.OtherPools(arg.BuildID)
	case !isUp && t.view() != nil && t.view().Record(arg.BuildID) == nil && version.IsFull(t.versions, t.versionFacts()):
		return report.NoSlot(t.name, t.env.MaxVersions)
	}
	if refusal := checkRoom(t, len(compute.Settings), compute); refusal != nil {
		return refusal
	}
	c.accept(arg.BuildID, report.SettingCompute(arg.BuildID, compute.Provider))
	version.BeginTrial(t.versions, t.versions.Claim(arg.BuildID, t.view()), compute, admitted)
	t.followCompute(arg.BuildID)
	return nil
}

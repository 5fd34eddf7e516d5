package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Status renders the state for people and scripts. health is nil if no build has been judged.
func Status(s *wire.State, health *api.HealthStatus) api.Status {
	status := api.Status{
		Name: s.Name, Revision: s.Revision, Rollout: s.Rollout.ID,
		Phase: s.Headline.Phase, Reason: s.Headline.Reason, Since: s.Headline.Since, Message: s.Headline.Message,
		Target:   s.Rollout.Target,
		Frozen:   s.Freeze.Holds(),
		Owner:    s.Ownership.Owner,
		Differs:  s.Ownership.Differs,
		Probing:  s.Probe.Wanted || s.Jobs[wire.LaneProbe] != nil,
		Warnings: warnings(s),
		Versions: versionStatuses(s),
	}
	if s.View != nil {
		status.Current, status.Ramping, status.Percent = s.View.Current, s.View.Ramping, s.View.Percent
	}
	if s.Spec != nil {
		addRollout(s, &status)
		status.Health = health
	}
	if s.Rescue.ID != 0 {
		status.Rescue = new(s.Rescue.RescueStatus)
	}
	if d := s.Health.Doubt; d != nil && d.Stays != "" && status.Phase == api.PhaseReady && !s.Serving.IsDegraded() {
		// The probe that makes it a fault of the current build is under way.
		fault := FailedOnProbation(s.Name, s.Rollout.Target, d)
		status.Phase, status.Reason, status.Message = api.PhaseDegraded, fault.Reason, fault.Message
	}
	addServing(&s.Serving, &status)
	return status
}

func addRollout(s *wire.State, status *api.Status) {
	r, policy := &s.Rollout, s.Spec.Rollout
	if status.Replay = r.Replay; s.Headline.Reason == api.ReasonReplay {
		status.Replay = &api.ReplayStatus{Verdict: api.VerdictUnknown, Message: s.Headline.Message}
	}
	if r.Gate.WorkflowID != "" {
		status.Gate = new(r.Gate)
	}
	if !r.Direct {
		status.Steps = policy.Steps
	}
	if isInStep(s) {
		status.Step = r.Step + 1
	}
	status.Until = HoldsUntil(s)
}

func isInStep(s *wire.State) bool {
	return s.Rollout.Stage == wire.RolloutRolling && s.View != nil && s.View.Ramping == s.Rollout.Target && s.Rollout.HasStep(s.Spec.Rollout.Steps)
}

// HoldsUntil returns the end of the hold or bake that is running, or else zero.
func HoldsUntil(s *wire.State) time.Time {
	if s.Headline.Reason != api.ReasonHolding && s.Headline.Reason != api.ReasonBaking {
		return time.Time{}
	}
	hold := s.Spec.Rollout.Bake.Value()
	if isInStep(s) {
		hold = time.Duration(s.Spec.Rollout.Steps[s.Rollout.Step].Hold)
	}
	return s.Rollout.Held.Reaches(hold, s.Headline.Since)
}

func warnings(s *wire.State) []string {
	var warnings []string
	if s.Ownership.Differs {
		warnings = append(warnings, differsWarning(s.Ownership.Owner.Name))
	}
	if s.Freeze.Holds() && s.Headline.Reason != api.ReasonFrozen {
		warnings = append(warnings, freezeWarning(s.Name, s.Freeze))
	}
	for _, retry := range []wire.Backoff{s.Router.Writes, s.Router.Reads, s.Probe.Retry} {
		if retry.Lasts() && s.Headline.Phase != api.PhaseBlocked {
			warnings = append(warnings, fmt.Sprintf("a call to Temporal has failed since %s and is being tried again: %s",
				timeOfDay(retry.Since, retry.Next), retry.Error))
		}
	}
	if s.Webhook.Retry.Lasts() {
		warnings = append(warnings, webhookWarning(s.Webhook.Retry))
	}
	if s.Router.TimedOut {
		warnings = append(warnings, PropagationTimedOut(s.View.Routing).Message)
	}
	if s.View != nil && s.Rollout.Stage == wire.RolloutFailed && slices.Contains(s.Builds.Unproven, s.View.Current) &&
		s.Builds.MarkOf(s.View.Current) == "" && s.Builds.Stayed.BuildID != s.View.Current {
		warnings = append(warnings, Unbaked(s.View.Current))
	}
	if s.LeftQueues != "" {
		warnings = append(warnings, s.LeftQueues)
	}
	return slices.Concat(warnings, versionWarnings(s), s.SpecWarnings)
}

func versionWarnings(s *wire.State) (warnings []string) {
	for _, v := range s.SortedVersions() {
		for _, pool := range v.Pools {
			if pool.Capacity.CannotWake {
				warnings = append(warnings, CannotWake(v.BuildID, pool.Name, cmp.Or(v.Retry.Error, v.Problem)).Message)
			}
		}
		if s.View != nil && s.View.Names(v.BuildID) && v.Validation.ErrorMessage != "" && !v.Validation.Inconclusive {
			warnings = append(warnings, v.BuildID+" has traffic and fails validation")
		}
	}
	return warnings
}

func webhookWarning(retry wire.Backoff) string {
	return fmt.Sprintf("the webhook has failed since %s, and each notification is tried for %s: %s",
		timeOfDay(retry.Since, retry.Next), api.Duration(wire.NotifyTime), retry.Error)
}

func versionStatuses(s *wire.State) []api.VersionStatus {
	type entry struct {
		api.VersionStatus
		born time.Time
	}
	var entries []entry
	for _, v := range s.SortedVersions() {
		record := s.View.Record(v.BuildID)
		// A tombstone is gone as far as people are concerned, unless it gives trouble.
		if v.Stage < wire.StageRemoved || record != nil || v.Retirement.WaitingFor != "" || v.Retry.Error != "" {
			entries = append(entries, entry{versionStatus(s, v, record), v.Added})
		}
	}
	if s.View != nil {
		for _, record := range s.View.Records {
			if s.Versions[record.BuildID] == nil {
				entries = append(entries, entry{unmanagedStatus(s, record), record.Created})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.born.Compare(b.born) })
	statuses := make([]api.VersionStatus, len(entries))
	for i, e := range entries {
		statuses[i] = e.VersionStatus
	}
	return statuses
}

func versionStatus(s *wire.State, v *wire.Version, record *wire.Record) api.VersionStatus {
	status := api.VersionStatus{
		BuildID: v.BuildID, State: api.StateNotRegistered, Managed: true, Provider: v.Provider,
		OnDemand: v.OnDemand, Marked: s.Builds.MarkOf(v.BuildID), Validation: v.Validation,
	}
	if record != nil {
		status.State = record.State
	}
	if v.Runs && !v.OnDemand {
		status.Workers = new(v.Workers)
		addSizes(&status, v)
	}
	switch {
	case v.Trial != nil:
		status.WaitingFor, status.Since = Because("its new compute to be ready and pass validation", v.Problem), v.Trial.Since
	case s.Rescue.Destination() == v.BuildID && !s.View.Names(v.BuildID):
		status.WaitingFor, status.Since = "the rescue to it to end", s.Rescue.Since
	case v.Standby:
		status.WaitingFor, status.Since = "traffic: it stands by until then, until another build is applied, or until "+cli(s.Name, "retire", v.BuildID), v.StageAt
	}
	if v.Retirement.Begun {
		status.Pinned, status.WaitingFor, status.Since = v.Pinned, v.Retirement.WaitingFor, v.Retirement.Since
	}
	if v.Retry.Error != "" && (v.Stage == wire.StageArchived || v.Stage == wire.StageUp && !v.Retirement.Begun) {
		kind := wire.SetComputeProvider
		if v.Stage == wire.StageArchived {
			kind = wire.DiscardBuild
		}
		status.WaitingFor, status.Since = Because(writeToLand(kind), v.Retry.Error), v.Retry.Since
	}
	return status
}

func unmanagedStatus(s *wire.State, record wire.Record) api.VersionStatus {
	status := api.VersionStatus{BuildID: record.BuildID, State: record.State}
	if !s.View.Names(record.BuildID) {
		status.WaitingFor, status.Since = "a person: Tenure did not make it, and leaves it alone until `tenure retire` names it", record.Created
	}
	return status
}

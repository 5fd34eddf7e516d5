package version

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Settings from set-compute-provider are on trial until they prove themselves. If they fail, the old ones come back.

// trialTime is how long standing workers must stay up on new settings.
const trialTime = 5 * time.Second

// BeginTrial gives a version new settings. It stands by if it was not up.
func BeginTrial(s *Set, v *Version, settings api.Compute, admitted Admission) {
	c, wasUp := &v.compute, v.stage == Up
	trial := wire.Trial{Since: s.fx.Now, Old: c.Setup, Woke: !wasUp}
	if v.trial != nil {
		trial.Old, trial.Woke = v.trial.Old, v.trial.Woke
	}
	c.Unconfirmed = admitted.Runs && (c.Unconfirmed || c.Settings == "")
	configure(s, v, settings, admitted)
	if c.Fingerprint != trial.Old.Fingerprint {
		c.Artifact = ""
	}
	v.standby, v.polled, c.validation = v.standby || !wasUp, nil, api.Validation{}
	v.ClearFault()
	if c.Runs {
		v.trial, c.needsWrite = &trial, true
	} else {
		s.fx.Log.Add(report.ComputeSet(v.id, false))
	}
}

// keepAsOld makes the settings that an earlier workflow gave a version those that its trial goes back to.
// The trial then goes on, unless its own settings would move the version.
func keepAsOld(s *Set, v *Version, existing *wire.Existing) {
	c, tried := &v.compute, v.compute.Setup
	takeExisting(s, v, existing)
	v.trial = new(*v.trial)
	v.trial.Old, c.Setup = c.Setup, tried
	c.Unconfirmed, c.needsWrite = false, true
	if old := v.trial.Old; old.Provider != c.Provider || old.Place != c.Place {
		c.rejected, c.retry.Error = true, report.CannotMove(v.id, old).Message
	} else if !slices.Equal(namesOf(old.PoolSettings), namesOf(c.PoolSettings)) {
		c.rejected, c.retry.Error = true, report.OtherPools(v.id).Message
	} else if old.Fingerprint == c.Fingerprint {
		c.Artifact = old.Artifact
	}
}

// ExcuseTrials takes the time of an outage off the deadline of every trial.
func ExcuseTrials(s *Set, outage time.Duration) {
	for _, v := range s.versions {
		if v.trial != nil {
			v.trial = new(*v.trial)
			v.trial.Excused += outage
		}
	}
}

// Trials is what the rest of the deployment must hear of the trials.
type Trials struct {
	// Reverted are the builds that have their old settings again, and Dropped those that Tenure no longer manages.
	Reverted, Dropped []string
	// WantProbe is true if some trial waits for a validation.
	WantProbe bool
}

// JudgeTrials ends each trial as soon as its outcome is certain. lastProbe is when the last probe began.
func JudgeTrials(s *Set, lastProbe time.Time, f *Facts) (trials Trials) {
	for _, v := range s.All() {
		if v.trial == nil {
			continue
		}
		c, trial, deadline := &v.compute, v.trial, f.Policy.Rollout.Deadline
		// The timer is set during a write too, since an outage shows by its coming late.
		end := trial.Since.Add(deadline.Value() + trial.Excused)
		if s.fx.WakeAt(end); v.IsBeingWritten() {
			continue
		}
		check := c.validation
		checked := !c.needsWrite && !trial.WrittenAt.IsZero() && check.LastCheckTime.After(trial.WrittenAt)
		switch {
		case c.rejected:
			trials.fail(s, v, c.retry.Error, f)
		case checked && check.ErrorMessage != "" && !check.Inconclusive:
			trials.fail(s, v, check.ErrorMessage, f)
		case checked && check.ErrorMessage == "" && isSteady(v, lastProbe):
			v.trial = nil
			s.fx.Log.Add(report.ComputeSet(v.id, true))
		case v.stage != Up && !f.needs(v):
			trials.fail(s, v, report.RetiredDuringTrial, f)
		case s.fx.Reached(end):
			trials.fail(s, v, report.TrialTooLate(deadline, cmp.Or(c.retry.Error, c.problem, check.ErrorMessage)), f)
		case !c.needsWrite && !s.fx.Busy(wire.LaneProbe):
			next := lastProbe.Add(effects.Pause(trial.Since.Add(trial.Excused), lastProbe))
			s.fx.WakeAt(next)
			trials.WantProbe = trials.WantProbe || s.fx.Reached(next)
		}
	}
	return trials
}

// isSteady reports whether the workers have stayed up on their new settings. What
// counts is when the look began, since its answer may have lain unread.
func isSteady(v *Version, lastProbe time.Time) bool {
	c := &v.compute
	lateEnough := c.validation.LastCheckTime.After(lastProbe) && lastProbe.Sub(v.trial.WrittenAt) >= trialTime
	return c.onDemand || c.workers.Ready >= c.workers.Desired && c.problem == "" && lateEnough
}

func (t *Trials) fail(s *Set, v *Version, why string, f *Facts) {
	c, trial, outcome := &v.compute, v.trial, report.OldSettingsStay
	nothingMade := c.rejected && !c.mayExist
	record := f.View.Record(v.id)
	isOthers := record != nil && record.Created.Before(trial.Since)
	v.standby, v.trial = v.standby && !trial.Woke, nil
	switch {
	case trial.Old.Runs && trial.Old.Settings != "", nothingMade && trial.Old.Provider != "":
		c.Setup, c.needsWrite, c.validation = trial.Old, trial.Old.Runs, api.Validation{}
		v.ClearFault()
		t.Reverted = append(t.Reverted, v.id)
		s.fx.Log.NextRevision()
	case nothingMade && isOthers && !slices.Contains(f.Retriable, v.id):
		delete(s.versions, v.id)
		t.Dropped, outcome = append(t.Dropped, v.id), report.NothingChanged
	default:
		v.standby, outcome = false, report.NoOldSettings
	}
	s.fx.Log.Add(report.ComputeFailed(v.id, outcome, why))
}

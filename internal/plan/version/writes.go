package version

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// WriteOutcome is what the rest of the deployment must hear of a write to a version.
type WriteOutcome int

// The outcomes of a write.
const (
	// NoNews needs nothing done.
	NoNews WriteOutcome = iota
	// RecordDeleted means that Temporal no longer has the version.
	RecordDeleted
	// OtherBuildFound means that the provider has another build under this id. The
	// version now has that build's settings, and the spec that named others is wrong.
	OtherBuildFound
)

// TakeWrite takes in the end of a write to a version.
func TakeWrite(s *Set, job *wire.Job, result wire.Result, f *Facts) WriteOutcome {
	v := s.Get(job.BuildID)
	c, r := &v.compute, retiring{v, s, f}
	v.IgnoreEarlierLooks()
	if job.Kind == wire.SetComputeProvider {
		switch other := takeWhatWasThere(s, v, result); {
		case other == nil:
		case v.trial != nil:
			keepAsOld(s, v, other)
			return NoNews
		default:
			takeExisting(s, v, other)
			return OtherBuildFound
		}
	}
	if job.Kind == wire.DiscardBuild && c.leftover != nil {
		// It gets one try, since the new build does not depend on it.
		if c.leftover = nil; result.Fault() != "" {
			s.fx.Log.Add(report.LeftoverStays(v.id, result.Fault()))
		}
		return NoNews
	}
	if result.Fault() != "" {
		takeFault(v, job, result)
		if v.retirement.begun {
			r.waitForWrite(job.Kind)
		}
		return NoNews
	}
	v.ClearFault()
	v.retirement.endWait(s.fx.Now)
	switch job.Kind {
	case wire.SetComputeProvider:
		takeNewCompute(v, result.Write)
	case wire.ScaleDown:
		r.workersWereStopped()
	case wire.DeleteVersion:
		r.recordWasDeleted()
		return RecordDeleted
	case wire.RemoveCompute:
		r.computeIsGone()
	case wire.DiscardBuild:
		if c.Artifact = ""; !f.remembers(v) {
			delete(s.versions, v.id)
		}
	}
	return NoNews
}

// takeWhatWasThere takes in what a SetComputeProvider learned, whether or not it landed.
// If the version turns out to have other settings than it was given, it returns those.
func takeWhatWasThere(s *Set, v *Version, result wire.Result) (other *wire.Existing) {
	c, write := &v.compute, result.Write
	c.mayExist = c.mayExist || write.Refusal == ""
	if c.noRoomAt = (time.Time{}); write.Refusal == wire.RefusedLimit {
		c.noRoomAt = s.fx.Now
	}
	if existing := write.Existing; existing != nil {
		// A write with a lower count would restart the workers.
		c.restarts = max(c.restarts, existing.Restarts)
		if c.Unconfirmed && existing.Settings != nil {
			return existing
		}
	}
	c.Unconfirmed = c.Unconfirmed && result.Fault() != ""
	return nil
}

// takeExisting gives a version the settings and the code that an earlier workflow left it with.
func takeExisting(s *Set, v *Version, existing *wire.Existing) {
	c := &v.compute
	configure(s, v, api.Compute{Provider: existing.Provider, Settings: existing.Settings}, Admission{Runs: true, Place: existing.Place, Pools: existing.Pools})
	c.Artifact, c.Unconfirmed, c.mayExist, c.fresh = existing.Artifact, false, true, false
}

func takeFault(v *Version, job *wire.Job, result wire.Result) {
	c, refusal, fault := &v.compute, result.Write.Refusal, result.Fault()
	if job.Kind == wire.SetComputeProvider {
		// Starting this write cleared needsWrite. If it is set again, the version has had new
		// settings since, and the refusal of the old ones says nothing about those.
		settingsChanged := c.needsWrite
		c.rejected = refusal != "" && refusal != wire.RefusedLimit && !settingsChanged
		c.needsWrite = true
	} else if refusal == wire.RefusedPollers {
		fault = report.StillPolled(c.Runs)
	}
	if refusal != wire.RefusedPollers && c.retry.Error == "" {
		v.fx.Log.Add(report.WriteFailed(job, fault))
	}
	effects.BackOff(&c.retry, v.fx.Now, fault)
}

func takeNewCompute(v *Version, write wire.Write) {
	c := &v.compute
	c.home = write.Home
	if v.trial == nil || !c.needsWrite {
		// Otherwise the artifact is that of settings which have been replaced since.
		c.Artifact = write.Artifact
	}
	if v.trial != nil {
		v.trial = new(*v.trial)
		v.trial.WrittenAt = v.fx.Now
	}
	// If it needs a write again, a retry came meanwhile and has yet to be served.
	c.fresh = c.fresh && c.needsWrite
	v.retirement.lookAt = v.fx.Now.Add(effects.MinPause)
}

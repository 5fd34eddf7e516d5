package health

import (
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
)

// Request returns what a look at a state's target at the given time is asked for, apart from what its job says.
func Request(s *wire.State, now time.Time) wire.HealthRequest {
	h, target := &s.Health, s.Rollout.Target
	req := wire.HealthRequest{
		Deployment: s.Name, Version: wire.RefTo(target, s.Versions[target]), Baseline: h.Baseline, BaselineVersion: wire.RefTo(h.Baseline, s.Versions[h.Baseline]),
		Since: h.Since, Age: now.Sub(h.Since), From: h.From, RecordUntil: h.RecordUntil, QueuedUntil: h.QueuedUntil,
		WantRecord: h.Record == nil, Base: h.Base, Percent: 100, Policy: wire.Policy(s.Spec).Rollout.Health,
		OnProbation: !h.ProbationUntil.IsZero(), Doubt: h.Doubt,
	}
	if req.Policy.Checks = nil; h.Record != nil {
		req.Record = h.Record.Activities
	}
	if s.View != nil && s.View.Ramping == target {
		req.Percent = s.View.Percent
	}
	if req.OnProbation {
		req.Proven = h.Proof.Proven
	}
	return req
}

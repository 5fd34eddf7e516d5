package health

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// findings are those of the last look and of the workflow checks. There is at least one.
func findings(h *wire.Health, spec *api.Spec, rollout int64) []api.Finding {
	all := slices.Clone(h.Findings)
	if len(all) == 0 {
		all = append(all, api.Finding{Measure: api.MeasureWorkflows, Verdict: api.VerdictUnknown, Message: report.FirstLookPending})
	}
	if d := h.Doubt; d != nil {
		// It comes first among its like, so that the verdict on the build names it.
		doubted := d.Finding
		if doubted.Verdict = api.VerdictNotEnoughEvidence; d.Stays != "" {
			doubted.Verdict = api.VerdictFail
		}
		all = slices.Insert(slices.DeleteFunc(all, func(f api.Finding) bool { return f.Measure == doubted.Measure && f.Type == doubted.Type }), 0, doubted)
	}
	for slot, check := range spec.Rollout.Health.Checks {
		if check.Workflow == "" || !h.ProbationUntil.IsZero() || h.Doubt != nil {
			continue
		}
		f := api.Finding{Measure: api.MeasureCheck, Verdict: api.VerdictUnknown, Message: report.CheckPending(slot, check.Workflow)}
		if last := lastCheck(h, wire.Purpose(spec, rollout, slot)); !last.Started.IsZero() {
			f.Verdict, f.Message = last.Verdict, report.CheckEnded(slot, last.Message)
		}
		all = append(all, f)
	}
	return all
}

// lastCheck lets a failure count for every later stage, and a pass only for its own.
func lastCheck(h *wire.Health, purpose string) wire.CheckOutcome {
	for _, o := range h.Outcomes {
		if o.Purpose == purpose && (o.Verdict == api.VerdictFail || !o.Started.Before(h.Stage.Since)) {
			return o
		}
	}
	return wire.CheckOutcome{}
}

// gravest returns the finding that decides the verdict on the build.
func gravest(findings []api.Finding) api.Finding {
	order := []api.Verdict{api.VerdictFail, api.VerdictUnknown, api.VerdictNotEnoughEvidence, api.VerdictPass}
	return slices.MinFunc(findings, func(a, b api.Finding) int {
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	})
}

// Status returns the health of a state's target, or nil if it has not been judged.
func Status(s *wire.State) *api.HealthStatus {
	h := &s.Health
	if h.Since.IsZero() || s.Spec == nil {
		return nil
	}
	all := findings(h, s.Spec, s.Rollout.ID)
	worst := gravest(all)
	return &api.HealthStatus{
		Verdict: worst.Verdict, Message: worst.Message, Baseline: h.Baseline,
		Closed: h.Closed, Findings: all, Examples: h.Examples, LastCheckTime: h.LookedAt,
		Types: h.Types, Unproven: h.Proof.Unproven, UnprovenCount: h.Proof.UnprovenCount, ProbationUntil: h.ProbationUntil,
	}
}

package survey

import (
	"math"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// pool adds up the comparisons of each measure, for a build that harms many types a little or has run few of each.
// A busy build has enough of each type.
func (s *survey) pool(all []wire.Comparison) (pooled []wire.Comparison) {
	if !s.hasRecent {
		return nil
	}
	for _, measure := range []api.Measure{api.MeasureWorkflows, api.MeasureDuration, api.MeasureWorkflowTasks, api.MeasureActivities} {
		parts := slices.DeleteFunc(slices.Clone(all), func(c wire.Comparison) bool {
			_, hasOwnPolicy := s.req.Policy.Types[c.Type]
			return c.Measure != measure || c.IsNew || hasOwnPolicy
		})
		if len(parts) > 1 {
			pooled = append(pooled, s.addUp(parts))
		}
	}
	return pooled
}

// addUp counts the harm in the parts against all of the target's workflows, since the parts were chosen for having some.
func (s *survey) addUp(parts []wire.Comparison) wire.Comparison {
	c := wire.Comparison{Measure: parts[0].Measure}
	known := slices.DeleteFunc(slices.Clone(parts), func(part wire.Comparison) bool { return part.Old.All.Total+part.Record.Total == 0 })
	if 2*len(known) >= len(parts) {
		// What the baseline would have done with the other types is anybody's guess.
		parts = known
		c.Record = inTheTargetsMix(parts)
	}
	for _, part := range parts {
		c.New.All.Failed, c.Types = c.New.All.Failed+part.New.All.Failed, append(c.Types, part.Type)
		c.Limit, c.Ripe, c.Examples = max(c.Limit, part.Limit), max(c.Ripe, part.Ripe), append(c.Examples, part.Examples...)
		if c.New.First.IsZero() || part.New.First.Before(c.New.First) {
			c.New.First = part.New.First
		}
		if part.New.Last.After(c.New.Last) {
			c.New.Last = part.New.Last
		}
	}
	c.Examples = c.Examples[:min(len(c.Examples), maxExamples)]
	for name, sample := range s.target {
		limit, _ := s.limitsOf(name)
		switch {
		case c.Measure != api.MeasureDuration:
			c.New.All.Total += sample.tally.Total()
		case limit > 0:
			c.New.All.Total += s.count(s.onTarget().ofType(name).since(s.req.QueuedUntil).before(s.now.Add(-limit))).Total()
		}
	}
	if c.Measure == api.MeasureWorkflowTasks {
		// Those that are stuck in their first task are not among the target's.
		c.New.All.Total += c.New.All.Failed
	}
	c.New.All.Total = max(c.New.All.Total, c.New.All.Failed)
	s.countAfter(&c.New, s.onTarget().before(s.now.Add(-c.Ripe)), Running|Failed)
	return c
}

// inTheTargetsMix returns how the baseline would fare with the target's mix of types, as a sample that is as
// certain as that estimate. So a shift towards a type that always failed is no evidence.
func inTheTargetsMix(parts []wire.Comparison) api.Sample {
	var workflows, expected, variance float64
	for _, part := range parts {
		n, baseline := float64(part.New.All.Total), sum(part.Old.All, part.Record)
		workflows, expected, variance = workflows+n, expected+n*share(baseline), variance+n*n/float64(baseline.Total)
	}
	size := workflows * workflows / variance
	return api.Sample{Failed: int64(math.Ceil(size * expected / workflows)), Total: int64(math.Ceil(size))}
}

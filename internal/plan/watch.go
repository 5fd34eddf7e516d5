package plan

import (
	"encoding/json"
	"slices"

	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/wire"
)

// watchOf returns what the watcher needs to know of a state that has a view.
func watchOf(s *wire.State) *wire.Watch {
	w := &wire.Watch{
		Look:    wire.LookRequest{Deployment: s.Name, Places: places(s), Validate: validations(s), Serving: servingRequest(s), Probation: probationRequest(s, s.Health.Since)},
		Routing: s.View.Routing, Queues: s.Serving.Queues, Seen: s.Probe.Seen,
	}
	if s.Serving.IsDegraded() {
		w.Faulty = s.Serving.FaultyParts()
	}
	if s.Serving.StuckEarlier != "" {
		w.Faulty |= wire.PartTasks
	}
	if current := s.Versions[s.Serving.BuildID]; current != nil && !current.Runs && current.Validation.ErrorMessage != "" {
		w.Faulty |= wire.PartQueues
	}
	var held []string
	for _, v := range s.SortedVersions() {
		for _, pool := range v.Pools {
			if load, ok := capacity.Watched(v, pool, wire.Policy(s.Spec).Scale); ok {
				w.Loads = append(w.Loads, load)
			}
		}
		if v.Stage >= wire.StageArchived || !v.Retirement.Begun || v.SleepsAndDrains(s.View) {
			continue
		}
		w.Look.Count = append(w.Look.Count, v.BuildID)
		switch {
		case v.Pinned != nil && *v.Pinned > 0:
			held = append(held, v.BuildID)
		case v.Retirement.Kind == wire.WaitSchedule:
			held, w.Look.Inspect = append(held, v.BuildID), append(w.Look.Inspect, v.BuildID)
		}
		if v.Stage != wire.StageUp && !slices.Contains(held, v.BuildID) {
			w.Stopped = append(w.Stopped, v.BuildID)
		}
	}
	// These digests are of what is known, which need not be from the last probe.
	if w.Look.Probation != nil {
		w.Seen.Outcomes = s.Health.Seen
	}
	w.Seen.Tasks = wire.TasksDigest(s.Serving.State == wire.ServingDegraded && s.Serving.FaultyParts().Has(wire.PartTasks), s.Serving.StuckEarlier != "")
	w.Seen.Versions = wire.VersionsDigest(s.View, held)
	return w
}

// updateWatch returns the watch to write at the end of a turn, or nil if the memo has it already.
func (t *turn) updateWatch(after *wire.State) *wire.Watch {
	if after.View == nil {
		return nil
	}
	watch := watchOf(after)
	encoded, _ := json.Marshal(watch) // It has nothing that JSON cannot hold.
	digest := wire.Digest(encoded)
	if digest == t.watch {
		return nil
	}
	after.Watch, watch.At = digest, t.fx.Now
	return watch
}

// takeWakeUp takes in the watcher's signal. The probe reads all that its argument says, so one that cannot be read costs only time.
func takeWakeUp(t *turn, signal wire.Command) {
	t.probe.Request()
	t.lookNow = true
	var loads []wire.Load
	if json.Unmarshal(signal.Argument, &loads) == nil {
		t.reported = append(t.reported, loads...)
	}
}

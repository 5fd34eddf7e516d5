package plan

// Haste is the part of a job's input that lets its calls skip the queue for the
// control plane's share of Temporal's rate limits.
type Haste struct {
	Urgent bool `json:"urgent,omitempty"`
}

// IsUrgent lets the activities ask any input that has a Haste.
func (h Haste) IsUrgent() bool { return h.Urgent }

// flees reports whether traffic is being taken off a build that must not have it.
func (s *State) flees() bool {
	return s.Rollout.Stage == withdrawing || s.Rollout.Stage == rolling && s.Rollout.From != ""
}

// haste is urgent for each job that stands between a bad build and losing its traffic.
func (s *State) haste(job *Job) Haste {
	endsRamp := job.Kind == SetRamp && job.BuildID == ""
	awaitsPropagation := job.Kind == ReadRouting && job.Patience > 0
	return Haste{Urgent: endsRamp || s.flees() && !awaitsPropagation}
}

// lookIsDecisive reports whether the end of a step, or a verdict on a suspicion, waits for the health look.
func (s *State) lookIsDecisive(job *Job) bool {
	h, until := &s.Health, s.holdsUntil()
	endsHold := !h.Stage.Overdue.IsZero() || !until.IsZero() && !job.Started.Before(until.Add(-freshTime))
	return endsHold && !h.Stage.Cleared || len(h.Accused) > 0 || !h.SuspectSince.IsZero()
}

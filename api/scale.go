package api

import (
	"fmt"
	"time"
)

const (
	defaultQueueDelay = Duration(5 * time.Second)
	defaultDraining   = 1
	defaultQuietAfter = Duration(10 * time.Minute)
	maxWorkers        = 10_000
	defaultMin        = 1
	defaultWakeFor    = Duration(30 * time.Minute)
)

// Scale is the policy for the size of versions. Min and Max belong to the spec's own build. The rest holds for
// every version, whichever spec made it, unless a pool of that version gives its own.
type Scale struct {
	// Min is the fewest workers of a live version, and needs max. The default is 1. A pool that polls for
	// no workflow tasks may have 0.
	//
	//schema:minimum 0
	//schema:maximum maxWorkers
	Min *int `json:"min,omitempty"`
	// Max is the most workers. Setting it makes Tenure size the version by its backlog, so it cannot be
	// combined with replicas or an autoscaler.
	//
	//schema:minimum 1
	//schema:maximum maxWorkers
	Max *int `json:"max,omitempty"`
	// QueueDelay is the task queue delay that Tenure tries to stay under by adding workers.
	//
	//schema:default defaultQueueDelay
	//schema:positive
	QueueDelay *Duration `json:"queueDelay,omitempty"`
	// Draining is the fewest workers that a draining version shrinks to. At 0 it sleeps until it has work.
	//
	//schema:default defaultDraining
	//schema:minimum 0
	//schema:maximum maxWorkers
	Draining *int `json:"draining,omitempty"`
	// QuietAfter is how long workers must be spare before any is stopped.
	//
	//schema:default defaultQuietAfter
	//schema:positive
	QuietAfter *Duration `json:"quietAfter,omitempty"`
}

// HasRange reports whether the policy has Tenure size live versions.
func (s Scale) HasRange() bool { return s.Max != nil }

// WithDefaults returns a copy of s in which every field is set, but for a range that it does not have.
func (s Scale) WithDefaults() Scale {
	if s.Min, s.Max = clonePointer(s.Min), clonePointer(s.Max); s.HasRange() {
		s.Min = orDefault(s.Min, defaultMin)
	}
	s.QueueDelay, s.Draining, s.QuietAfter = orDefault(s.QueueDelay, defaultQueueDelay), orDefault(s.Draining, defaultDraining), orDefault(s.QuietAfter, defaultQuietAfter)
	return s
}

// checkLength is for a time that a timer is set to.
func checkLength(d *Duration) error {
	if err := checkDuration(d); err != nil || d == nil || d.Value() >= time.Second {
		return err
	}
	return fmt.Errorf("%s is too short; write 1s or more", d)
}

func (s Scale) validate(f *faults, at string, most int) {
	f.check(at+".queueDelay", checkLength(s.QueueDelay))
	f.check(at+".quietAfter", checkLength(s.QuietAfter))
	f.check(at+".draining", checkBetween(s.Draining, 0, maxWorkers))
	switch err := checkBetween(s.Max, 1, most); {
	case err != nil:
		f.check(at+".max", err)
	case s.HasRange():
		f.check(at+".min", checkBetween(s.Min, 0, *s.Max))
	case s.Min != nil:
		f.addf(at+".min", "needs max beside it; add the most workers that a version may have, or use replicas for a fixed count")
	}
}

func checkBetween(n *int, least, most int) error {
	if n != nil && (*n < least || *n > most) {
		return fmt.Errorf("is %d; write a number from %d to %d", *n, least, most)
	}
	return nil
}

// Wake gives a sleeping, scaled-down or retired version a worker for a while, as a query or a reset needs.
type Wake struct {
	BuildID string `json:"buildId"`
	// For is how long the version stays awake at least. The default is 30m.
	For     *Duration `json:"for,omitempty"`
	Request Request   `json:"request,omitzero"`
}

// Length returns For, or its default.
func (w Wake) Length() time.Duration { return orDefault(w.For, defaultWakeFor).Value() }

func (w Wake) validate(f *faults) {
	if w.BuildID == "" {
		f.addf("buildId", "is required; name the version to wake")
	}
	f.check("buildId", checkText(w.BuildID, maxForeignIDBytes))
	f.check("for", checkLength(w.For))
	w.Request.validate(f)
}

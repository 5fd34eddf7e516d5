package wire

import (
	"time"
)

// Size is how a pool that is up differs from the size that its settings give. The zero value is not at all.
type Size struct {
	// IsResized asks for Workers, or for as few more as can be had without stopping a busy one.
	IsResized bool `json:"resized,omitempty"`
	Workers   int  `json:"workers,omitempty"`
	// AtLeast keeps an autoscaler, or Tenure's own sizing, from going below it.
	AtLeast int `json:"atLeast,omitempty"`
}

// IsAsleep reports whether the size is no worker at all.
func (s Size) IsAsleep() bool { return s.IsResized && s.Workers == 0 }

// Sizing says why a pool has its size.
type Sizing string

// The reasons for a size. A pool has none unless Tenure could give it another.
const (
	// SizingMeasures lasts while nobody knows yet whether workers are spare.
	SizingMeasures Sizing = "measures"
	SizingBusy     Sizing = "busy"
	SizingUnheard  Sizing = "unheard"
	// SizingShrinks lasts until the spare workers have been stopped.
	SizingShrinks Sizing = "shrinks"
	// SizingLeast is for a pool that has as few workers as the policy allows.
	SizingLeast Sizing = "least"
	// SizingRestores is for one that gets its full size back, since Tenure is letting go.
	SizingRestores Sizing = "restores"

	// The rest are for a live pool whose tasks wait. It may grow, has reached its maximum, or has grown in vain.
	SizingGrows  Sizing = "grows"
	SizingMost   Sizing = "most"
	SizingInVain Sizing = "inVain"
)

// Capacity is how many workers a pool should have, and what that was decided on.
type Capacity struct {
	Size
	Why Sizing `json:"why,omitempty"`
	// LookAt is when its load is next read. Zero leaves that to the watcher and the probe.
	LookAt time.Time `json:"lookAt,omitzero"`
	// ChangedAt is when it last gained or lost a worker, and Had is how many it had then.
	ChangedAt time.Time `json:"changedAt,omitzero"`
	Had       int       `json:"had,omitempty"`
	Sample    Sample    `json:"sample,omitzero"`
	Late      Late      `json:"late,omitzero"`
	// HasNoWorkflows is true once it is known to poll for no workflow tasks.
	HasNoWorkflows bool `json:"noWorkflows,omitempty"`

	// Live is set while the pool is sized by its backlog. It is replaced, and never changed in place.
	Live *Live `json:"live,omitempty"`
	// Shortage is for a draining pool, and so is Before: how many workers it had when it ceased to be sized by its backlog.
	Shortage Shortage `json:"shortage,omitzero"`
	Before   int      `json:"before,omitempty"`

	// CalledAt is set from waking the pool until it has a worker. CannotWake is true once that has taken too long.
	CalledAt   time.Time `json:"calledAt,omitzero"`
	CannotWake bool      `json:"cannotWake,omitempty"`

	// TakesOver is the number of workers whose traffic the pool is gaining, and Share how many it needs for that
	// so far. RaisedAt is when AtLeast last rose.
	Share     int       `json:"share,omitempty"`
	TakesOver int       `json:"takesOver,omitempty"`
	RaisedAt  time.Time `json:"raisedAt,omitzero"`
}

// Sample is the start of a time over which a pool's work is measured.
type Sample struct {
	At        time.Time `json:"at,omitzero"`
	Processed int64     `json:"processed,omitempty"`
	// Busy is how many workers the work took at that moment.
	Busy int `json:"busy,omitempty"`
}

// Late is a look that found tasks waiting too long, with every worker ready.
type Late struct {
	At time.Time `json:"at,omitzero"`
	// Queue is the one with the largest backlog.
	Queue QueueLoad `json:"queue,omitzero"`
}

// Shortage is the last size that proved too small. The pool does not go back to it before Until.
type Shortage struct {
	Workers int       `json:"workers,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	Count   int       `json:"count,omitempty"`
}

// Live is what has been learned of a pool that is sized by its backlog.
type Live struct {
	// Pace is how many tasks a second each worker is known to be able to take. Until PaceUntil the pool keeps
	// the workers that its rate needs at that pace, since its slots have proven to be no guide.
	Pace      float64   `json:"pace,omitempty"`
	PaceUntil time.Time `json:"paceUntil,omitzero"`
	// ShrinkingSince is when workers were last found spare, and ShrunkAt when Tenure last tried to stop one.
	ShrinkingSince time.Time `json:"shrinkingSince,omitzero"`
	ShrunkAt       time.Time `json:"shrunkAt,omitzero"`
	// FalseAlarms counts the quiet times that have ended with no worker spare, since the size last changed.
	FalseAlarms int    `json:"falseAlarms,omitempty"`
	Growth      Growth `json:"growth,omitzero"`
}

// Growth is the last time that a pool grew for the backlog which it has now.
type Growth struct {
	// From is how many workers it had, and Rate how many tasks a second they took from that backlog.
	From int     `json:"from,omitempty"`
	Rate float64 `json:"rate,omitempty"`
	// ReadyAt is when the new workers were first seen ready.
	ReadyAt time.Time `json:"readyAt,omitzero"`
	// Failures counts the growths in a row that did not help. The next is not tried before RetryAt.
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

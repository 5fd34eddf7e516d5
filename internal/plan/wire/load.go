package wire

import (
	"math"
	"time"
)

// LoadRequest asks for the work on one pool of a version.
type LoadRequest struct {
	BuildID string `json:"buildId"`
	Pool    string `json:"pool,omitempty"`
	// Queues are those whose work may be the pool's. Declared are those that its settings name. If there
	// are none, all of the version's queues and workers count.
	Queues   []string `json:"queues,omitempty"`
	Declared []string `json:"declared,omitempty"`
	// Measure asks for the workers too, and finds the version's queues anew.
	Measure bool `json:"measure,omitempty"`
	// IsNew is true if the watcher may not have asked about the pool yet. Such pools are read apart: one that Temporal has not
	// cached makes it cache all of a call anew, out of step with the watcher, which then notices work up to 2 s later.
	IsNew bool `json:"new,omitempty"`

	// For is what would be news to the workflow. Delay and From belong to some of its values.
	For   Call          `json:"for,omitempty"`
	Delay time.Duration `json:"delay,omitempty"`
	From  time.Time     `json:"from,omitzero"`
	// IsUrgent is true if tasks wait for as long as that news does.
	IsUrgent bool `json:"urgent,omitempty"`
	// Spare is set for a live pool that could do with fewer workers.
	Spare *Spare `json:"spare,omitempty"`
}

// Call is a kind of news about a pool's work.
type Call string

// The kinds of news.
const (
	// CallWork is any work, for a pool with no worker.
	CallWork Call = "work"
	// CallQuery is a task that shows after From, for a version that was stopped. Earlier ones may be its own last.
	CallQuery Call = "query"
	// CallDelay is a task that has waited for longer than Delay, and CallRelief is none having done so.
	CallDelay  Call = "delay"
	CallRelief Call = "relief"
)

// IsCalledFor reports whether the load is the news that the request waits for.
func (r LoadRequest) IsCalledFor(l Load, now time.Time) bool {
	switch r.For {
	case CallWork:
		// A pool that nobody can watch must not sleep.
		return l.HasWork() || l.Error != ""
	case CallQuery:
		// With nothing pinned, a backlog is only what closed workflows have left.
		return l.IsActive && now.After(r.From)
	case CallDelay:
		return l.Waiting > r.Delay
	case CallRelief:
		return l.Waiting <= r.Delay && l.Error == ""
	default:
		return false
	}
}

// Spare says when a pool with so many Workers has more than it needs: when a measured load has shown that For so long.
type Spare struct {
	Workers int           `json:"workers"`
	Pace    float64       `json:"pace,omitempty"`
	For     time.Duration `json:"for,omitempty"`
}

// IsShownBy reports whether every worker is heard from, and fewer would do.
func (s Spare) IsShownBy(l Load) bool {
	return l.Error == "" && len(l.Processes) >= s.Workers && l.Need(s.Pace) < s.Workers
}

// Load is the work on one pool of a version.
type Load struct {
	BuildID string `json:"buildId"`
	Pool    string `json:"pool,omitempty"`
	Error   string `json:"error,omitempty"`
	// Queues are all those of the version, if they were found anew. HasWorkflows is then true if the pool's have workflow tasks.
	Queues       []string `json:"queues,omitempty"`
	HasWorkflows bool     `json:"workflows,omitempty"`
	// Largest is the queue with the largest backlog, and Waiting the age of the oldest task in any.
	Largest QueueLoad     `json:"largest,omitzero"`
	Waiting time.Duration `json:"waiting,omitempty"`
	// Rate is how many tasks a second workers have taken in the last half minute.
	Rate float64 `json:"rate,omitempty"`
	// IsActive is true if a task has come or gone in that time. A query shows in no other way.
	IsActive bool `json:"active,omitempty"`

	// Processes are the live ones that send heartbeats, and Processed counts the tasks that they have ended.
	IsMeasured bool      `json:"measured,omitempty"`
	Processes  []Process `json:"processes,omitempty"`
	Processed  int64     `json:"processed,omitempty"`
}

// QueueLoad is about how many tasks wait in one queue, and how many a second have left it in the last half minute.
type QueueLoad struct {
	Backlog int64   `json:"backlog,omitempty"`
	Rate    float64 `json:"rate,omitempty"`
}

// HasWork reports whether the pool needs a worker.
func (l Load) HasWork() bool { return l.Largest.Backlog > 0 || l.IsActive }

// A pool is sized to use no more than these shares of its slots, and of the rate that its workers can take.
const (
	slotShare = 0.7
	paceShare = 0.8
)

// Need returns how many workers the load takes, by its slots and, unless pace is 0, at so many tasks a second for each.
func (l Load) Need(pace float64) int {
	busy, use := 0, 0.0
	for _, p := range l.Processes {
		if use += p.Use; p.IsBusy {
			busy++
		}
	}
	need := min(busy, int(math.Ceil(use/slotShare)))
	if pace > 0 {
		need = max(need, int(math.Ceil(l.Rate/pace/paceShare)))
	}
	if l.HasWork() {
		return max(need, 1)
	}
	return need
}

// Process is a worker process, as its last heartbeats show it.
type Process struct {
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	IsBusy bool   `json:"busy,omitempty"`
	// Use is the share of its slots that is taken, of the kind that is fullest.
	Use float64 `json:"use,omitempty"`
	// IsStarting is true if the heartbeat is from before it could have taken a task.
	IsStarting bool `json:"starting,omitempty"`
	// IsNeverIdle is true if it runs so many short tasks at once that no heartbeat is likely to show it with none.
	IsNeverIdle bool `json:"neverIdle,omitempty"`
	// Age is that of its oldest heartbeat, and Interval the time between two.
	Age      time.Duration `json:"age,omitempty"`
	Interval time.Duration `json:"interval,omitempty"`
}

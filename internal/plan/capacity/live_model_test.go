package capacity_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/wire"
)

// This file models one task queue, task by task, with what Temporal tells of it, the watcher, and the workflow's timer.

const tick = 250 * time.Millisecond

type worker struct {
	id      int
	readyAt time.Time
	// ends has when each of its tasks does.
	ends      []time.Time
	processed int64
	// credit is how many tasks its own rate limit lets it take.
	credit float64
	// beat is its last heartbeat, of beatAt, when it had ended beatProcessed tasks.
	beat          wire.Process
	beatAt        time.Time
	beatProcessed int64
}

type pool struct {
	random *rand.Rand
	now    time.Time
	// rate is how many tasks arrive each second, at random. Each takes a slot for about taskTime.
	rate     float64
	taskTime time.Duration
	slots    int
	// workerLimit and queueLimit bound the tasks a second that a worker takes, and that all do.
	workerLimit, queueLimit, queueCredit float64
	startTime, heartbeat                 time.Duration
	hasWorkflows                         bool

	policy  api.Scale
	state   wire.Capacity
	workers []*worker
	// waiting has when each task in the backlog came. added and taken count tasks by their five seconds.
	waiting      []time.Time
	added, taken map[int64]int
	// cached is what the watcher reads until cachedAt is five seconds ago. spareSince is the watcher's too.
	cached               wire.Load
	cachedAt, spareSince time.Time

	// looks counts the workflow's, each of which is billed. sizes has every size since it was last emptied.
	looks, nextID int
	sizes         []int
	// lastLate is when a task last had waited for longer than the policy allows, and cutOff the longest task that was stopped.
	lastLate time.Time
	cutOff   time.Duration
}

func newPool(seed uint64, least, most int) *pool {
	return &pool{
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC), added: map[int64]int{}, taken: map[int64]int{},
		taskTime: time.Second, slots: 5, workerLimit: math.Inf(1), queueLimit: math.Inf(1), startTime: 2 * time.Second, heartbeat: time.Minute,
		policy: api.Scale{Min: &least, Max: &most}.WithDefaults(), state: wire.Capacity{Live: &wire.Live{}},
	}
}

func (p *pool) run(d time.Duration) {
	for end := p.now.Add(d); p.now.Before(end); {
		p.now = p.now.Add(tick)
		for gap := p.random.ExpFloat64(); gap < p.rate*tick.Seconds(); gap += p.random.ExpFloat64() {
			p.add(1)
		}
		isNews := p.work()
		if len(p.waiting) > 0 && p.now.Sub(p.waiting[0]) > p.policy.QueueDelay.Value() {
			p.lastLate = p.now
		}
		if isNews || !p.state.IsResized || !p.state.LookAt.IsZero() && !p.now.Before(p.state.LookAt) || p.watch() {
			p.look()
		}
	}
}

func (p *pool) add(tasks int) {
	p.waiting = append(p.waiting, slices.Repeat([]time.Time{p.now}, tasks)...)
	p.added[p.now.Unix()/5] += tasks
}

// work reports whether a worker has become ready, which its provider tells the workflow.
func (p *pool) work() (isNews bool) {
	var ready []*worker
	for _, w := range p.workers {
		running := len(w.ends)
		w.ends = slices.DeleteFunc(w.ends, func(end time.Time) bool { return !end.After(p.now) })
		w.processed, w.credit = w.processed+int64(running-len(w.ends)), min(w.credit+p.workerLimit*tick.Seconds(), p.workerLimit+1)
		if isNews = isNews || w.readyAt.Equal(p.now); !w.readyAt.After(p.now) {
			ready = append(ready, w)
		}
	}
	p.queueCredit = min(p.queueCredit+p.queueLimit*tick.Seconds(), p.queueLimit+1)
	for free := slices.Clone(ready); len(free) > 0 && len(p.waiting) > 0 && p.queueCredit >= 1; {
		i := p.random.IntN(len(free))
		if w := free[i]; len(w.ends) < p.slots && w.credit >= 1 {
			w.ends = append(w.ends, p.now.Add(time.Duration(float64(p.taskTime)*(0.5+p.random.Float64()))-tick/2))
			p.waiting, w.credit, p.queueCredit = p.waiting[1:], w.credit-1, p.queueCredit-1
			p.taken[p.now.Unix()/5]++
		} else {
			free = slices.Delete(free, i, i+1)
		}
	}
	for _, w := range ready {
		if p.heartbeat > 0 && p.now.Sub(w.readyAt) > 0 && p.now.Sub(w.readyAt)%p.heartbeat == 0 {
			w.beat = wire.Process{
				PID: w.id, IsBusy: len(w.ends) > 0, Use: float64(len(w.ends)) / float64(p.slots), Interval: p.heartbeat,
				IsNeverIdle: len(w.ends) >= 5 && float64(len(w.ends))*p.heartbeat.Seconds() <= 5*float64(w.processed-w.beatProcessed),
			}
			w.beatAt, w.beatProcessed = p.now, w.processed
		}
	}
	return isNews
}

// meanOf is over the last six whole periods of five seconds and the present one, as in Temporal.
func (p *pool) meanOf(counts map[int64]int) (rate float64) {
	for period := p.now.Unix()/5 - 6; period <= p.now.Unix()/5; period++ {
		rate += float64(counts[period])
	}
	return rate / (30 + float64(p.now.UnixMilli()%5000)/1000)
}

func (p *pool) load() wire.Load {
	load := wire.Load{IsMeasured: true, Queues: []string{"render"}, HasWorkflows: p.hasWorkflows, Rate: p.meanOf(p.taken)}
	if load.IsActive = load.Rate > 0 || p.meanOf(p.added) > 0; len(p.waiting) > 0 {
		load.Largest, load.Waiting = wire.QueueLoad{Backlog: int64(len(p.waiting)), Rate: load.Rate}, p.now.Sub(p.waiting[0])
	}
	for _, w := range p.workers {
		if beat := w.beat; !w.beatAt.IsZero() {
			beat.Age = p.now.Sub(w.beatAt)
			load.Processes, load.Processed = append(load.Processes, beat), load.Processed+w.beatProcessed
		}
	}
	return load
}

// watch reports whether the watcher wakes the workflow now.
func (p *pool) watch() bool {
	if p.now.UnixMilli()%3000 != 0 {
		return false
	}
	v := &wire.Version{Stage: wire.StageUp, Setup: wire.Setup{Runs: true}, Range: wire.RangeIn(p.policy), KnownQueues: []string{"render"}}
	req, _ := capacity.Watched(v, wire.Pool{Capacity: p.state}, p.policy)
	isSlowTurn := p.now.Unix()%30 == 0
	if p.now.Sub(p.cachedAt) > 5*time.Second {
		p.cached, p.cachedAt = p.load(), p.now
	}
	if isSlowTurn && (req.Spare == nil || !req.Spare.IsShownBy(p.load())) {
		p.spareSince = p.now.Add(30 * time.Second)
	} else if isSlowTurn && p.now.Sub(p.spareSince) >= req.Spare.For {
		p.spareSince = p.now.Add(30 * time.Second)
		return true
	}
	return (req.IsUrgent || isSlowTurn) && req.IsCalledFor(p.cached, p.now)
}

// look is the workflow's, with the write that follows.
func (p *pool) look() {
	p.looks++
	facts := capacity.Facts{Now: p.now, Policy: p.policy, ProbeInterval: time.Hour, Full: *p.policy.Max, Desired: len(p.workers), MaySleep: true}
	for _, w := range p.workers {
		if !w.readyAt.After(p.now) {
			facts.Ready++
		}
	}
	before, load := p.state.Size, p.load()
	var processes []wire.Process
	if capacity.KeepWithinPolicy(&p.state, facts); p.state.Size == before {
		processes = capacity.Decide(&p.state, facts, &load)
	}
	for _, spare := range processes {
		if i := slices.IndexFunc(p.workers, func(w *worker) bool { return w.id == spare.PID }); !spare.IsBusy && len(p.workers) > p.state.Workers {
			if len(p.workers[i].ends) > 0 {
				p.cutOff = max(p.cutOff, slices.MaxFunc(p.workers[i].ends, time.Time.Compare).Sub(p.now))
			}
			p.workers = slices.Delete(p.workers, i, i+1)
		}
	}
	for len(p.workers) < p.state.Workers {
		p.nextID++
		p.workers = append(p.workers, &worker{id: p.nextID, readyAt: p.now.Add(p.startTime + tick*time.Duration(p.random.IntN(3)))})
	}
	if len(p.workers) != facts.Desired {
		p.sizes = append(p.sizes, len(p.workers))
	}
}

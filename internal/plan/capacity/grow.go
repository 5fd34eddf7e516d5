package capacity

import (
	"math"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Two looks at a backlog show how fast it grows, and how fast the workers take from it. That gives the size in one step.
// If 2 workers take 10 tasks a second, and a backlog of 1,200 grows by 90 a second, then 100 arrive a second. To clear the
// backlog in half a minute takes 40 more, so the pool needs 140/10 times its workers: 28.

const (
	// lookGap is a little longer than Temporal caches a queue's statistics, so that two looks are not one.
	lookGap = 6 * time.Second
	// rateWindow is about how long a time Temporal's rates are the mean of.
	rateWindow = 32 * time.Second
	// A growth aims to clear the backlog in clearTime, but takes up to twice that if it would otherwise add more
	// than mostSurplus to what the arriving tasks need.
	clearTime   = 30 * time.Second
	mostSurplus = 0.55
	// fewTasks in a rate's window say too little of what a worker can take.
	fewTasks = 10
	// A growth has helped if it has brought this share of the rate that its workers should have. With
	// plainGain, that counts before the rates cover only the time since.
	leastGain, plainGain = 0.25, 0.7
	// A rate that rises by plainRise between two looks is still catching up with a load that came at once.
	plainRise = 1.25
	// paceMemory is how long a pool keeps to a pace. What its tasks cost may have changed by then.
	paceMemory = 24 * time.Hour
)

// lateAfter is the wait at which a live pool starts to grow, so as to stay under the policy's.
func lateAfter(policy api.Scale) time.Duration { return policy.QueueDelay.Value() / 2 }

// reliefAt is the wait at which a backlog is over that Tenure could do nothing about.
func reliefAt(policy api.Scale) time.Duration { return lateAfter(policy) / 4 }

func (r rule) isLate(load wire.Load) bool {
	if r.Why == wire.SizingMost || r.Why == wire.SizingInVain {
		return load.Waiting > reliefAt(r.Policy)
	}
	return load.Waiting > lateAfter(r.Policy)
}

// followBacklog takes in a look at a live pool whose tasks wait too long.
func (r rule) followBacklog(load wire.Load) {
	growth := &r.Live.Growth
	switch {
	case r.Why == wire.SizingMost && r.Desired >= r.Full:
		return
	case r.Ready < max(r.Desired, r.Workers):
		// More workers would not start any sooner than these.
		r.Why, r.Sample, r.Late = wire.SizingGrows, wire.Sample{}, wire.Late{}
		r.LookAt = r.Now.Add(effects.Unwatched(max(lookGap, effects.Pause(r.ChangedAt, r.Now))))
		return
	case growth.From > 0 && growth.ReadyAt.IsZero():
		growth.ReadyAt = r.Now
	}
	r.raisePace(load)
	before := r.Late
	if next := before.At.Add(lookGap); r.Now.Before(next) {
		r.LookAt = next
		return
	}
	r.Why, r.Sample, r.Late, r.LookAt = wire.SizingGrows, wire.Sample{}, wire.Late{At: r.Now, Queue: load.Largest}, r.Now.Add(lookGap)
	if !before.At.IsZero() {
		r.answer(load, r.trendSince(before, load))
	}
}

// trend is what two looks show of the largest backlog: its size, how many tasks a second it gains, and how many the workers take.
type trend struct {
	backlog, gain, taken float64
	hasFreeSlots         bool
}

func (r rule) trendSince(before wire.Late, load wire.Load) trend {
	now, gap := load.Largest, r.Now.Sub(before.At).Seconds()
	t := trend{backlog: float64(now.Backlog), gain: float64(now.Backlog-before.Queue.Backlog) / gap, taken: now.Rate, hasFreeSlots: hasFreeSlots(load)}
	// After a sudden load or a growth, the rate is a mean that still has a part of the time before. It is carried forward to when it would not.
	busyFor := rateWindow
	if readyAt := r.Live.Growth.ReadyAt; !readyAt.IsZero() {
		busyFor = r.Now.Sub(readyAt)
	} else if t.gain > now.Rate/2 || now.Rate > plainRise*before.Queue.Rate {
		busyFor = load.Waiting
	}
	t.taken += max(0, now.Rate-before.Queue.Rate) / gap * max(0, rateWindow-busyFor).Seconds()
	// They take at least as many as the backlog loses.
	t.taken = max(t.taken, -t.gain)
	return t
}

// answer grows the pool, unless the backlog is about to go, or the last growth has not helped.
func (r rule) answer(load wire.Load, t trend) {
	growth := &r.Live.Growth
	hasGrown, isSettled := growth.From > 0, r.Now.Sub(growth.ReadyAt) >= rateWindow
	switch {
	case t.backlog+t.gain*1.5*clearTime.Seconds() <= 0:
		r.LookAt = r.Now.Add(2 * lookGap)
	case hasGrown && !isSettled && !r.hasHelped(t, plainGain):
	case hasGrown && !r.hasHelped(t, leastGain) && (growth.RetryAt.IsZero() || r.Now.Before(growth.RetryAt)):
		r.holdBack()
	case r.Desired >= r.Full:
		r.Why, r.Late, r.LookAt, *growth = wire.SizingMost, wire.Late{}, time.Time{}, wire.Growth{}
	default:
		if hasGrown && r.hasHelped(t, leastGain) {
			growth.Failures = 0
		}
		isDoubtful := growth.Failures > 0 || !hasGrown && t.hasFreeSlots
		r.learnPace(load, t)
		*growth = wire.Growth{From: r.Desired, Rate: t.taken, Failures: growth.Failures}
		r.growTo(r.sizeFor(t, isDoubtful))
		r.Why, r.LookAt, r.Live.FalseAlarms = wire.SizingGrows, r.Now.Add(lookGap), 0
	}
}

// hasHelped reports whether the workers that were last added have brought the given share of what they should.
func (r rule) hasHelped(t trend, share float64) bool {
	growth := r.Live.Growth
	if growth.Rate*rateWindow.Seconds() < fewTasks {
		// Tasks that take long leave no rate to compare. They have been taken, and keep the workers busy.
		return r.Desired > growth.From && t.taken > 0 && !t.hasFreeSlots
	}
	return r.Desired > growth.From && t.taken > growth.Rate*(1+share*float64(r.Desired-growth.From)/float64(growth.From))
}

// holdBack is for a backlog that more workers have not shrunk. Those get a quiet time to prove that wrong, as
// they do if tasks take minutes, and then go. The next try comes later each time.
func (r rule) holdBack() {
	growth, quiet := &r.Live.Growth, r.Policy.QuietAfter.Value()
	if growth.RetryAt.IsZero() {
		growth.Failures = min(growth.Failures+1, mostDoublings)
		growth.RetryAt = r.Now.Add(max(quiet, time.Minute) << growth.Failures)
	}
	switch back := max(growth.From, r.least()); {
	case r.Desired <= back:
		r.Why, r.LookAt = wire.SizingInVain, growth.RetryAt
	case r.Now.Sub(growth.ReadyAt) < quiet:
		r.Why, r.LookAt = wire.SizingInVain, r.Now.Add(max(2*lookGap, effects.Pause(growth.ReadyAt, r.Now)))
	default:
		r.shrinkTo(back)
		r.Late, r.LookAt = wire.Late{}, r.Now
	}
}

// hasFreeSlots reports whether a worker has had room for more while tasks waited, so that workers may not be what they wait for.
func hasFreeSlots(load wire.Load) bool {
	heard, use := 0.0, 0.0
	for _, p := range load.Processes {
		if p.Age < load.Waiting && !p.IsStarting {
			heard, use = heard+1, use+p.Use
		}
	}
	return use < heard/2
}

// sizeFor returns how many workers take what arrives, and clear the backlog. It at most doubles them where that is a guess.
func (r rule) sizeFor(t trend, isDoubtful bool) int {
	have := float64(r.Desired)
	most := min(float64(r.Full), have+max(1, t.backlog))
	if t.taken*rateWindow.Seconds() < fewTasks {
		return int(min(most, 2*have))
	}
	if isDoubtful {
		most = min(most, 2*have)
	}
	arriving, clearing := max(0, t.taken+t.gain), t.backlog/clearTime.Seconds()
	if t.gain > 0 {
		clearing = max(clearing/2, min(clearing, mostSurplus*arriving))
	}
	// A step of less than a quarter would not show whether it helps.
	return int(min(most, math.Ceil(have*max(1.25, (arriving+clearing)/t.taken))))
}

// learnPace takes in how many tasks a second each worker takes when all are busy. A backlog that follows
// a shrinking shows that the pool's slots do not tell how many workers it needs.
func (r rule) learnPace(load wire.Load, t trend) {
	pace := load.Rate / float64(r.Desired)
	if r.hasJustShrunk() {
		pace = max(pace/2, pace-max(0, t.gain)/float64(r.Desired))
	}
	switch live := r.Live; {
	case r.Now.Sub(live.ShrunkAt) < 2*r.Policy.QuietAfter.Value()+settleTime:
		live.Pace, live.PaceUntil, live.ShrunkAt = pace, r.Now.Add(paceMemory), time.Time{}
	case firmPace(live) > 0:
		// Tasks that are slow for a while must not keep the pool large for a day.
		live.Pace = max(live.Pace, pace)
	default:
		live.Pace = pace
	}
}

// raisePace takes in that the workers have taken tasks faster than was known.
func (r rule) raisePace(load wire.Load) {
	if !r.hasJustShrunk() {
		r.Live.Pace = max(r.Live.Pace, load.Rate/float64(max(1, r.Desired)))
	}
}

// hasJustShrunk reports whether the rates still have a part of the work of workers that have gone.
func (r rule) hasJustShrunk() bool { return r.Now.Sub(r.Live.ShrunkAt) < rateWindow }

// firmPace returns 0 unless the pool keeps to its pace.
func firmPace(live *wire.Live) float64 {
	if live.PaceUntil.IsZero() {
		return 0
	}
	return live.Pace
}

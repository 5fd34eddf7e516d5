package watch

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// checkKind is one way of checking a deployment.
type checkKind int

const (
	// These take a part of a probe's look. checkUpkeep is the providers and the versions together.
	checkUpkeep checkKind = iota
	checkProviders
	checkQueues
	checkTasks
	checkOutcomes
	// These confirm what a survey found.
	checkRouting
	checkStopped
	// These take one call each, and stand in for the heartbeats that a deployment's workers do not send.
	checkPoller
	checkBacklog
	// checkLoads reads the queues of the pools that Tenure sizes or has stopped, and checkSpare the heartbeats of the live ones.
	checkLoads
	checkSpare
	checkKinds
)

// The periods of the routine checks. Each is as long as it can be for its fault to show in time.
const (
	upkeepPeriod = 5 * time.Minute
	// Temporal lists a dead poller for 75 s, and the workflow confirms for 10 s: in all, under three minutes.
	pollerPeriod = 85 * time.Second
	// With the workflow's confirmation, this stays under five minutes.
	backlogPeriod = 260 * time.Second
	// A worker can claim in its heartbeats to poll, and yet not get through. Of the deployments whose
	// heartbeats vouch for every queue, so many have their backlogs read in one backlogPeriod.
	spotChecks = 10
	// A queue with no live worker is no fault until it has work.
	unservedPeriod = 2 * time.Minute
	// These are for noticing that a fault has ended. A build with no worker ready gets the shorter one.
	faultPeriod = 30 * time.Second
	downPeriod  = 10 * time.Second
	// A probation is looked at every probationPeriod, or as often as probationGap between the looks of a whole fleet allows.
	// Workflows that fail are noticed sooner, by a survey.
	probationPeriod = 15 * time.Second
	probationGap    = 5 * time.Second
)

// deployment is what the watcher knows of one deployment. The watcher's lock guards it.
type deployment struct {
	name string
	// summary is nil until it has been listed, and missed is true if the last list left it out.
	summary *wire.Memo
	missed  bool
	// plan is replaced, and never changed in place.
	plan  *wire.Watch
	isOwn bool

	// reportedUnder is the time of the plan that the last check of a provider's report was made under.
	reportedUnder time.Time
	// needed are the stopped builds to which the last survey found work pinned.
	needed []string

	// unheard are the current build's queues for which no heartbeat vouches, and heard the
	// others. turn counts the checks of their pollers.
	heard, unheard []wire.QueueID
	turn           int
	// isUnserved is true if the last look found a queue with no live worker, and hasBacklog
	// if an unheard one had work. Either may be about to become a fault.
	isUnserved, hasBacklog bool
	// company says who else polls its queues, and what else it polls. hasRivals is true if another deployment does.
	company   []string
	hasRivals bool
	// problems sums up its failing workflows. hasManyProblems is true if one list cannot hold them.
	problems        string
	hasManyProblems bool

	// failures sums up the workflows that have lately failed during its probation.
	failures string
	// spareSince has, for each pool, since when every look has shown spare workers.
	spareSince map[string]time.Time

	checks [checkKinds]timing
	wakes  map[wire.Parts]*wakeUp
}

// timing says when one kind of check is next made.
type timing struct {
	// last is when the last routine check began, and next is its slot in the period after that.
	last, next                    time.Time
	period                        time.Duration
	asked, askedRuns, routineRuns bool
}

func newDeployment(name string, now time.Time) *deployment {
	d := &deployment{name: name, wakes: map[wire.Parts]*wakeUp{}}
	for kind := range checkKinds {
		d.checks[kind].last = now
	}
	return d
}

// serving returns nil if the workflow has no current build to judge.
func (d *deployment) serving() *wire.ServingRequest {
	if d.plan == nil {
		return nil
	}
	return d.plan.Look.Serving
}

// probation returns nil if the deployment has none.
func (d *deployment) probation() *wire.HealthRequest {
	if d.plan == nil {
		return nil
	}
	return d.plan.Look.Probation
}

// fleetSize counts the deployments, and those of them that are on probation or have urgent loads.
type fleetSize struct{ all, onProbation, withUrgentLoads int }

// period returns how often a check is made with no reason but the time, or 0 for never.
func (d *deployment) period(kind checkKind, size fleetSize) time.Duration {
	switch {
	case d.plan != nil && kind == checkUpkeep:
		return upkeepPeriod
	case kind == checkOutcomes && d.probation() != nil:
		return spreadOver(size.onProbation, probationPeriod, probationGap)
	case kind == checkLoads:
		return d.loadsPeriod(size)
	case kind == checkSpare && len(mayBeSpare(d.loads())) > 0:
		return spreadOver(size.withUrgentLoads, loadPeriod, 5*urgentGap)
	default:
		return d.servingPeriod(kind, size)
	}
}

// servingPeriod is period for the checks of the current build.
func (d *deployment) servingPeriod(kind checkKind, size fleetSize) time.Duration {
	switch serving := d.serving(); {
	case serving == nil:
		return 0
	case kind == checkProviders && serving.SteadyAfter > 0 && !serving.MayBeZero:
		return downPeriod
	case kind == checkProviders && serving.SteadyAfter > 0:
		return faultPeriod
	case kind == checkQueues:
		return d.queuesPeriod()
	case kind == checkTasks && (d.hasManyProblems || d.plan.Faulty.Has(wire.PartTasks)):
		return upkeepPeriod
	case kind == checkPoller && len(d.unheard) > 0 && !serving.MayBeZero:
		return pollerPeriod
	case kind == checkBacklog && len(d.unheard) > 0:
		return backlogPeriod
	case kind == checkBacklog:
		return backlogPeriod * time.Duration(1+(size.all-1)/spotChecks)
	default:
		return 0
	}
}

// spreadOver lengthens a period until the checks of so many deployments are about gap apart.
// It changes only in doublings, so that a slot does not move with each deployment that comes or goes.
func spreadOver(deployments int, period, gap time.Duration) time.Duration {
	return period << bits.Len(uint(time.Duration(deployments-1)*gap/period)) //nolint:gosec // The count is positive.
}

func (d *deployment) queuesPeriod() time.Duration {
	switch {
	case d.plan.Faulty.Has(wire.PartQueues):
		return faultPeriod
	case d.isUnserved || d.hasBacklog && len(d.unheard) > 0:
		return unservedPeriod
	case d.hasRivals || d.plan.Seen.Queues == "":
		return upkeepPeriod
	default:
		return 0
	}
}

// takeSlot reports whether a routine check is due, and then counts it as made.
// Each deployment has its own slot in a period, so the reads of a fleet are spread evenly.
func (d *deployment) takeSlot(kind checkKind, size fleetSize, now time.Time) bool {
	t, period := &d.checks[kind], d.period(kind, size)
	slotAfter := func(at time.Time) time.Time {
		return wire.ProbeSchedule{Name: fmt.Sprint(kind, d.name), Interval: period}.SlotAfter(at)
	}
	if period == 0 {
		t.period, t.last = 0, now
		return false
	}
	if t.period != period {
		t.period, t.next = period, slotAfter(t.last)
	}
	if now.Before(t.next) {
		return false
	}
	t.last, t.next = now, slotAfter(now)
	return true
}

// takePlan takes in what a memo has, unless that is older than what is known.
func (d *deployment) takePlan(plan *wire.Watch) {
	if plan != nil && (d.plan == nil || plan.At.After(d.plan.At)) {
		d.plan = plan
	}
}

// takeLook keeps what a look says of when to look again.
func (d *deployment) takeLook(kind checkKind, plan *wire.Watch, look *wire.Look) {
	switch {
	case kind == checkProviders:
		d.reportedUnder = plan.At
	case kind == checkQueues:
		d.isUnserved = look.Queues == nil || look.Queues.Unserved
	case kind == checkTasks && (look.Tasks == nil || look.Tasks.Unread || look.Seen.Tasks != plan.Seen.Tasks):
		// The next list of the failing workflows then differs, and asks for another look.
		d.problems = "unsettled"
	}
}

// hear takes in the queues that heartbeats show the current build to serve. It reports whether one has fallen silent.
func (d *deployment) hear(served []wire.QueueID) (hasFallenSilent bool) {
	wasHeard := d.heard
	d.heard, d.unheard = nil, nil
	for _, q := range d.plan.Queues {
		if slices.Contains(served, q) {
			d.heard = append(d.heard, q)
		} else {
			d.unheard = append(d.unheard, q)
		}
	}
	// In this order each queue's name comes up before any comes again.
	slices.SortStableFunc(d.unheard, func(a, b wire.QueueID) int { return cmp.Compare(b.Type, a.Type) })
	i := slices.IndexFunc(d.unheard, func(q wire.QueueID) bool { return slices.Contains(wasHeard, q) })
	if i >= 0 {
		d.turn = i
	}
	return i >= 0
}

func (d *deployment) wakeUpFor(part wire.Parts) *wakeUp {
	if d.wakes[part] == nil {
		d.wakes[part] = &wakeUp{}
	}
	return d.wakes[part]
}

// isUnknown reports whether the workflow has yet to learn that its current build has a queue.
func (d *deployment) isUnknown(q wire.QueueID) bool {
	return !slices.Contains(d.plan.Queues, q) && !protocol.Matches(d.serving().Drop, q.Name)
}

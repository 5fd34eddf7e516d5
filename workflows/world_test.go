package workflows_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	workerpb "go.temporal.io/api/worker/v1"
	ws "go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/interceptor"

	"github.com/tenure/tenure/activities/provider/secrets"
)

// The world's timers are Temporal's defaults, as the test clock makes them free.
const (
	pollerTTL    = 5 * time.Minute
	drainageTime = 3 * time.Minute
	startTime    = 2 * time.Second
	stopTime     = 2 * time.Second
)

const (
	created  = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_CREATED
	inactive = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_INACTIVE
	ramping  = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_RAMPING
	current  = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_CURRENT
	draining = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINING
	drained  = enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED
)

// world is a model of one Worker Deployment, its workflows and its compute.
// fakeTemporal and fakeProvider are the two doors into it.
type world struct {
	mu  sync.Mutex
	now time.Time
	// wall is the wall clock's time when the running activity began.
	wall time.Time

	exists            bool
	current, ramping  string
	previous          string
	percent           float32
	token             int
	manager, modifier string
	changedAt         time.Time
	// before is the description from before the token last moved, at movedAt.
	before    *ws.DescribeWorkerDeploymentResponse
	movedAt   time.Time
	records   map[string]*record
	workflows []*execution
	// polls has the last poll of each build on each queue. Build "" is unversioned.
	polls map[poller]time.Time

	home     string
	compute  map[string]*compute
	archived map[string]bool
	// outsiders are workers that Tenure does not run, with the queues that they poll.
	outsiders map[string][]string

	// traffic is how many workflows start each second, due how many are owed, and
	// toRamp how much of one of each type is owed to the ramping build.
	traffic, due float64
	toRamp       map[string]float64
	// mix has the types beside Order, and flows counts the workflows of the traffic.
	mix   []flow
	flows int
	// outageBug befalls every workflow on every build. Those that it leaves open finish when it ends.
	outageBug bug
	// checks says how a gate or a check of each type goes: "" for never ending,
	// "ok", or the message that it fails with.
	checks map[string]string
	// backlog is the age of the oldest task that waits for each build.
	backlog       map[string]time.Duration
	isDispatching bool
	// activitySlots is what each build's heartbeats say, or nil if there are none.
	activitySlots map[string]*workerpb.WorkerSlotsInfo

	openWork
	// restartedAt is when the server last lost its list of workers.
	restartedAt time.Time

	// What a test may turn.
	secrets                   secrets.Dir
	prometheusURL, webhookURL string
	maxVersions               int
	namespaceFull             bool
	reactivation              bool
	// neverPropagates is what the deployment says, and queuesLag whether it is true.
	neverPropagates, queuesLag bool
	// Visibility shows a start or a move after visibilityLag, and a close after closeLag.
	visibilityLag, closeLag time.Duration
	// pollersLinger is how long a poll counts, and drainAfter how often drainage is checked.
	pollersLinger, drainAfter time.Duration
	// staleFor is how long after a write a describe still shows what was before it.
	staleFor time.Duration
	// elsewhere has the provider answer from another home, where there is nothing.
	elsewhere bool
	// neighbours are the builds whose name is taken by compute with another's mark.
	neighbours []string
	busyQueues []string
	// fail returns an error for a call, named as in writes, that should not happen.
	fail func(call string) error
	// failAfter returns an error in place of the answer to a write that has landed.
	failAfter func(call string) error
	// interceptors come before all others in each run.
	interceptors []interceptor.WorkerInterceptor
	// distort changes the answer of a describe.
	distort func(build string, status *enumspb.WorkerDeploymentVersionStatus) (omit bool)

	// writes are Tenure's writes that landed, and broken the promises that they broke.
	writes []string
	notes  int
	broken []string
	forced bool
	witness
}

type record struct {
	status    enumspb.WorkerDeploymentVersionStatus
	created   time.Time
	activated bool
	checkAt   time.Time
	queues    []string
	metadata  map[string]*commonpb.Payload
	// stray is true if no worker that this workflow expected made it, and shownAt is since when each describe has listed it.
	stray   bool
	shownAt time.Time
}

type poller struct{ build, queue string }

type execution struct {
	build          string
	pinned, paused bool
	// dotted is true if an older server wrote its version.
	dotted  bool
	started time.Time
	closed  bool
	// lag is added to the world's visibilityLag. movedFrom is its build until movedAt.
	lag       time.Duration
	movedFrom string
	movedAt   time.Time

	// queue is empty for the deployment's own.
	id, kind, queue string
	// flow is the type of a workflow of the traffic, which ends by itself at endsAt or with the outage.
	flow         string
	endsAt       time.Time
	awaitsOutage bool
	// outcome is the status of a closed one; the zero value is Completed.
	outcome  enumspb.WorkflowExecutionStatus
	closedAt time.Time
	// bug keeps an open one stuck. unattributed is true until it gets through a task.
	bug          bug
	unattributed bool
	// unversioned is true if only unversioned workers have run it.
	unversioned bool
	// timeout and input are those of a gate or a check.
	timeout time.Duration
	input   string
	course
}

func newWorld(now time.Time) *world {
	return &world{
		now: now, records: map[string]*record{}, polls: map[poller]time.Time{},
		home: "here", compute: map[string]*compute{}, archived: map[string]bool{}, outsiders: map[string][]string{},
		toRamp: map[string]float64{}, checks: map[string]string{}, backlog: map[string]time.Duration{},
		openWork: openWork{
			usualQueues: []string{"orders"}, heavy: map[string]*heavyPool{}, forgottenCalls: map[string]int32{},
			beats: map[string]beat{}, rivals: map[string]time.Time{}, schedules: map[string]*schedule{},
		},
		maxVersions: 100, reactivation: true, visibilityLag: 200 * time.Millisecond, pollersLinger: pollerTTL, drainAfter: drainageTime,
		witness: witness{told: map[fact]time.Time{}, seen: map[string]int{}, visited: map[string]time.Time{}, routedUnseen: map[string]bool{}},
	}
}

// advance lets workers poll and the server check drainage.
func (w *world) advance(now time.Time) {
	w.runWorkflows(now)
	w.now = now
	w.serveCalls()
	w.sendHeartbeats()
	w.runRenders()
	for _, build := range slices.Sorted(maps.Keys(w.compute)) {
		if c := w.compute[build]; c.ready(now) > 0 && !c.Silent {
			w.poll(c.pollsAs(build), c.queues())
		}
	}
	for _, build := range slices.Sorted(maps.Keys(w.outsiders)) {
		w.poll(build, w.outsiders[build])
	}
	for build, r := range w.records {
		if r.status == draining && !now.Before(r.checkAt) {
			r.checkAt = now.Add(w.drainAfter)
			// Like the real one, it misses paused workflows and the old spelling.
			if !slices.ContainsFunc(w.workflows, func(e *execution) bool {
				shown, ok := w.shown(e)
				return ok && !w.blindIndex && !shown.closed && shown.build == build && e.pinned && !e.paused && !e.dotted
			}) {
				r.status = drained
			}
		}
	}
}

func (w *world) poll(build string, queues []string) {
	if build != "" && w.records[build] == nil {
		if !w.exists && w.namespaceFull || len(w.records) >= w.maxVersions && !w.evict(build) {
			return
		}
		w.create()
		w.records[build] = &record{status: inactive, created: w.now, stray: !w.compute[build].startedInTime()}
	}
	if r := w.records[build]; r != nil && r.status == created {
		r.status = inactive
	}
	for _, queue := range queues {
		w.polls[poller{build, queue}] = w.now
		if r := w.records[build]; r != nil && !slices.Contains(r.queues, queue) {
			r.queues = append(r.queues, queue)
		}
	}
}

func (w *world) create() {
	if !w.exists {
		w.exists = true
		w.token++
	}
}

func (w *world) moveToken() {
	if w.before, w.movedAt = nil, w.now; w.staleFor > 0 {
		w.before = w.describe()
	}
	w.token++
}

// evict deletes the oldest version that the server takes for unused.
func (w *world) evict(newcomer string) bool {
	for _, build := range slices.SortedFunc(maps.Keys(w.records), func(a, b string) int {
		return cmp.Or(w.records[a].created.Compare(w.records[b].created), cmp.Compare(a, b))
	}) {
		if w.undeletable(build, false) == "" {
			w.evicts(build, newcomer)
			delete(w.records, build)
			return true
		}
	}
	return false
}

func (w *world) undeletable(build string, skipDrainage bool) string {
	switch {
	case build == w.current || build == w.ramping:
		return "it is current or ramping"
	case w.records[build].status == draining && !skipDrainage:
		return "it is draining"
	}
	for p, at := range w.polls {
		if p.build == build && w.now.Sub(at) < w.pollersLinger {
			return "it has active pollers"
		}
	}
	return ""
}

func (w *world) route(who, currentBuild, rampingBuild string, percent float32) {
	w.moveToken()
	if currentBuild != w.current {
		w.previous, w.currentAt = w.current, w.now
	}
	w.current, w.ramping, w.percent = currentBuild, rampingBuild, percent
	w.modifier, w.changedAt = who, w.now
	for build, r := range w.records {
		switch {
		case build == w.current:
			r.status, r.activated = current, true
		case build == w.ramping:
			r.status, r.activated = ramping, true
		case r.status == current || r.status == ramping:
			r.status, r.checkAt = draining, w.now.Add(w.drainAfter)
		}
	}
}

func (w *world) setCurrent(who, build string) {
	if w.ramping == build {
		w.route(who, build, "", 0)
	} else {
		w.route(who, build, w.ramping, w.percent)
	}
}

func (w *world) setRamp(who, build string, percent float32) { w.route(who, w.current, build, percent) }

func (w *world) setManager(who, manager string) {
	w.moveToken()
	w.manager, w.modifier = manager, who
}

// pin starts a workflow that is pinned to the build by override.
func (w *world) pin(build string) *execution {
	e := &execution{build: build, pinned: true, started: w.now, id: fmt.Sprint("order-", len(w.workflows))}
	w.workflows = append(w.workflows, e)
	w.reactivate(build)
	return e
}

func (w *world) reactivate(build string) {
	if r := w.records[build]; r != nil && w.reactivation && (r.status == inactive || r.status == drained) {
		r.status, r.checkAt = draining, w.now.Add(w.drainAfter)
	}
}

// shown returns a workflow as visibility has it, if it has.
func (w *world) shown(e *execution) (*execution, bool) {
	lag := w.visibilityLag + e.lag
	moving, closing := w.now.Before(e.movedAt.Add(lag)), e.closed && w.now.Before(e.closedAt.Add(w.closeLag))
	if moving || closing {
		e = new(*e)
		if e.closed = e.closed && !closing; moving {
			e.build = e.movedFrom
		}
	}
	return e, w.now.Sub(e.started) >= lag
}

// any reports whether an open workflow matches.
func (w *world) any(match func(*execution) bool) bool {
	return slices.ContainsFunc(w.workflows, func(e *execution) bool { return !e.closed && match(e) })
}

func (w *world) builds() []string { return slices.Sorted(maps.Keys(w.records)) }

func (w *world) computeBuilds() []string { return slices.Sorted(maps.Keys(w.compute)) }

// polling reports whether a live worker of the build polls right now.
func (w *world) polling(build string) bool {
	for p, at := range w.polls {
		if p.build == build && at.Equal(w.now) {
			return true
		}
	}
	return false
}

// enter begins a call from Tenure.
func (w *world) enter(call string) (leave func(), err error) {
	w.mu.Lock()
	if w.fail != nil {
		err = w.fail(call)
	}
	return w.mu.Unlock, err
}

// landed returns what Tenure hears of a write that has landed.
func (w *world) landed(call string) error {
	if w.failAfter == nil {
		return nil
	}
	return w.failAfter(call)
}

// real converts a time of the test clock to the wall clock, which activities read.
func (w *world) real(at time.Time) time.Time { return w.wall.Add(at.Sub(w.now)) }

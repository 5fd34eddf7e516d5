package activities

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	workerpb "go.temporal.io/api/worker/v1"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	// validationLifetime is how long a validation counts as fresh.
	validationLifetime = 5 * time.Second
	// A build that has never polled gets a full look only after so many glances.
	glancesPerLook = 30
	glancePause    = 100 * time.Millisecond
	// registrationTime is how long a new version's queues take to show.
	registrationTime = 2 * time.Second
	// slowRegistrationTime is how long they may take on a busy server.
	slowRegistrationTime = 15 * time.Second
)

// awaitWorkers looks at a build until it can take traffic, or lacks something
// other than what the workflow knows.
func (a *activities) awaitWorkers(ctx context.Context, req wire.AwaitRequest) (wire.Readiness, error) {
	w := &workerWait{activities: a, req: req, end: time.Now().Add(req.PollFor)}
	err := poll(ctx, req.PollFor, func(last bool) (bool, error) { return w.look(ctx, last) })
	if err == nil && req.Needs.Inheritance && w.verdict().Ready {
		w.found.MayInherit = a.temporal.mayInherit(ctx, req.Deployment, withWorkflowTasks(w.found.Queues))
	}
	return w.found, err
}

// workerWait is one wait for a build's workers.
//
// Temporal keeps a deployment and each version in a workflow. Soon after a worker
// has registered, and after a write, these continue as new and answer no description
// for a second. So the request's view stands in for the deployment's description,
// unless that brings no news.
type workerWait struct {
	*activities
	req wire.AwaitRequest
	end time.Time

	// found is from the last look, and since is when its ready workers started.
	found wire.Readiness
	since time.Time
	// absent is true if the last look found no version, and wasAbsent if any did.
	absent, wasAbsent bool

	check     wire.Check
	checkedAt time.Time
}

func (w *workerWait) look(ctx context.Context, last bool) (done bool, err error) {
	stillAbsent := w.absent && !w.awaitVersion(ctx)
	w.findCompute(ctx)
	starting := w.verdict().Reason == api.ReasonStartingWorkers
	if starting && !w.hasNews() && !last {
		// Until the provider has workers, Temporal has nothing to add.
		return false, nil
	}
	r, assumed := &w.found, w.req.View
	if assumed != nil && !stillAbsent {
		r.View = *assumed
		// An error may be the view's fault. If it is not, it comes again below.
		ok := starting || w.findQueues(ctx) == nil
		switch {
		case !ok:
		case w.isNew() && slices.ContainsFunc(r.Serving, r.Lacks):
			// The rest of its queues may follow.
			return false, nil
		case w.hasNews():
			r.View, r.Assumed = wire.View{}, true
			return true, nil
		case !last && (w.absent || w.isNew()):
			return false, nil
		}
		r.Queues, r.Serving = nil, nil
	}
	if r.View, err = w.temporal.view(ctx, w.req.Deployment); err != nil || starting {
		return true, err
	}
	if err := w.findQueues(ctx); err != nil {
		return true, err
	}
	return w.hasNews() || assumed != nil && !bytes.Equal(assumed.Token, r.View.Token), nil
}

func (w *workerWait) verdict() readiness.Verdict {
	return readiness.Assess(w.req.Version, w.req.Needs, w.found)
}

func (w *workerWait) hasNews() bool {
	verdict := w.verdict()
	return verdict.Ready || verdict.Message != w.req.Known
}

// isNew reports whether the version has come to be just now, with time left to wait for it.
func (w *workerWait) isNew() bool {
	record := w.found.Record
	return record != nil && time.Since(record.Created) < registrationTime && time.Now().Before(w.end)
}

// findCompute begins a look.
func (w *workerWait) findCompute(ctx context.Context) {
	w.found, w.since = w.findWorkers(ctx, w.req)
	if c := w.found.Compute; c != nil && c.OnDemand && c.Desired > 0 {
		if time.Since(w.checkedAt) > validationLifetime {
			w.check, w.checkedAt = w.validate(ctx, w.req.Deployment, wire.Validation{Version: w.req.Version}), time.Now()
		}
		w.found.Check = &w.check
	}
}

// awaitVersion waits a while for the version that a build's first poll makes, and
// reports whether it came. One cheap call shows that, and it leaves the deployment
// free to register the worker.
func (w *workerWait) awaitVersion(ctx context.Context) bool {
	for i := 0; i < glancesPerLook && time.Until(w.end) > glancePause; i++ {
		_, record, err := w.temporal.queues(ctx, w.req.Deployment, w.req.Version.BuildID, false)
		if record != nil || err != nil || sleep.For(ctx, glancePause) != nil {
			return record != nil
		}
	}
	return false
}

// findWorkers asks the provider, and also returns when the ready workers started.
func (a *activities) findWorkers(ctx context.Context, req wire.AwaitRequest) (r wire.Readiness, since time.Time) {
	if req.Version.Provider == "" {
		return r, since
	}
	var inventories []wire.Inventory
	if runner := a.runner(req.Version.Provider); runner != nil {
		inventories = append(inventories, inventory(ctx, runner, req.Deployment, req.Version.Place))
	}
	if r.Compute, r.Doubt = readiness.Locate(inventories, req.Version); r.Compute != nil {
		since = r.Compute.ReadySince
	}
	return r, since
}

func (w *workerWait) findQueues(ctx context.Context) (err error) {
	t, req, r := w.temporal, w.req, &w.found
	buildID, current := req.Version.BuildID, r.View.Current
	if current != "" && current != buildID {
		var record *wire.Record
		if r.Serving, record, err = t.queues(ctx, req.Deployment, current, false); err != nil {
			return err
		} else if record == nil {
			return fmt.Errorf("routing names %s as current, yet Temporal cannot describe that version", current)
		}
	}
	if buildID == "" {
		return w.findUnversioned(ctx, req.Deployment, r)
	}
	if r.Queues, r.Record, err = t.queues(ctx, req.Deployment, buildID, false); err != nil {
		return err
	}
	if err := w.awaitRegistration(ctx); err != nil {
		return err
	}
	w.absent = r.Record == nil
	w.wasAbsent = w.wasAbsent || w.absent
	// Only a poll registers a queue, and Temporal lists that poll only later. With no
	// current build, the list is needed all the same, for unversioned workers.
	justPolled := w.wasAbsent && w.isNew() && !r.Record.Created.Before(w.since) && current != ""
	// Each queue is described, declared or not, since traffic would take any of them from its owner.
	for i := range r.Queues {
		if err := t.findPollers(ctx, &r.Queues[i], req.Deployment, buildID, w.since); err != nil {
			return err
		}
		r.Queues[i].Polled = r.Queues[i].Polled || justPolled || r.Check != nil
	}
	// Only the deployment's description says whether a version has had traffic. The version's own does not.
	if listed := r.View.Record(buildID); listed != nil && listed.Activated {
		w.findBusy(ctx)
	}
	w.expectWorkflowQueues(ctx)
	w.confirmReturn(ctx)
	return nil
}

// findBusy counts a queue as polled if a live worker runs tasks from it. One whose slots are all in use does not poll.
func (w *workerWait) findBusy(ctx context.Context) {
	queues := w.found.Queues
	if !slices.ContainsFunc(queues, func(q wire.Queue) bool { return !q.Polled }) {
		return
	}
	// Without heartbeats the queue stays unpolled.
	beats, _ := w.temporal.lastHeartbeats(ctx, w.req.Deployment, w.req.Version.BuildID)
	for i, q := range queues {
		queues[i].Polled = q.Polled || slices.ContainsFunc(beats, func(beat *workerpb.WorkerHeartbeat) bool {
			isLive := beatWithin(beat, time.Since(w.since)) && !isOverdue(beat)
			return isLive && beat.GetTaskQueue() == q.Name && workOf(beat)[q.Type].slots.GetCurrentUsedSlots() > 0
		})
	}
}

// confirmReturn asks a build that has stood idle to answer before it gets traffic back, since its last poll may be a minute old.
func (w *workerWait) confirmReturn(ctx context.Context) {
	needs, r := w.req.Needs, &w.found
	if !needs.GoingBack || !needs.Routes || r.Check != nil || r.View.Current == w.req.Version.BuildID || time.Since(w.since) < answerTime || !w.verdict().Ready {
		return
	}
	if wasAsked, answers := w.temporal.ping(ctx, w.req.Deployment, w.req.Version.BuildID); wasAsked && !answers {
		for i := range r.Queues {
			r.Queues[i].Polled = false
		}
	}
}

// awaitRegistration waits until a new version has stopped registering task queues.
// Workers register them one at a time, and a queue that came after the routing write
// would be taken from its owner unseen. Only another deployment can be an owner.
func (w *workerWait) awaitRegistration(ctx context.Context) (err error) {
	r := &w.found
	if r.Record == nil || !w.req.Needs.Routes {
		return nil
	}
	pause := min(registrationTime, time.Until(r.Record.Created.Add(registrationTime)))
	if pause <= 0 || w.temporal.isOnlyDeployment(ctx, w.req.Deployment) {
		return nil
	}
	for known := -1; err == nil && len(r.Queues) > known; pause = registrationTime {
		known = len(r.Queues)
		if err = sleep.For(ctx, pause); err == nil {
			r.Queues, r.Record, err = w.temporal.queues(ctx, w.req.Deployment, w.req.Version.BuildID, false)
		}
	}
	return err
}

// expectWorkflowQueues holds up a new version that has so far registered only for the other tasks of a
// queue on which workflows are open. If its workflow tasks followed, it would inherit them with no replay.
// A queue that the current build serves needs no such care, since the new build must match it.
func (w *workerWait) expectWorkflowQueues(ctx context.Context) {
	r := &w.found
	if !w.req.Needs.Inheritance || r.Record == nil || time.Since(r.Record.Created) >= slowRegistrationTime {
		return
	}
	settled := slices.Concat(withWorkflowTasks(r.Queues), wire.QueueNames(r.Serving))
	for i, q := range r.Queues {
		if q.Polled && !slices.Contains(settled, q.Name) && w.temporal.mayInherit(ctx, w.req.Deployment, []string{q.Name}) {
			r.Queues[i].Polled = false
		}
	}
}

// findUnversioned treats unversioned workers as a build whose queues are those
// of the current version that they poll.
func (a *activities) findUnversioned(ctx context.Context, deployment string, r *wire.Readiness) error {
	for _, q := range r.Serving {
		if err := a.temporal.findPollers(ctx, &q, deployment, "", time.Time{}); err != nil {
			return err
		}
		if q.Unversioned {
			q.Polled = true
			r.Queues = append(r.Queues, q)
		}
	}
	return nil
}

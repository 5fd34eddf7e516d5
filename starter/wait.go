package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/sleep"
)

// Polls are quick after an event, when the next is likely, and then slow down.
const (
	quickestPoll = 100 * time.Millisecond
	slowestPoll  = 2 * time.Second
)

// WaitOptions say what to wait for. The context bounds how long.
type WaitOptions struct {
	// Receipt is that of the command whose outcome is awaited. If it is nil, the
	// wait is for whatever is under way.
	Receipt *api.Receipt
	// Phase makes [Client.Wait] wait for this phase, and not for Ready or
	// AwaitingPromotion.
	Phase api.Phase
	// OnEvent is called with each event from the command on, in order. If the
	// wait begins with nothing new to tell, it is first called with the present
	// state as an event with Seq 0.
	OnEvent func(api.Event)
}

// Wait waits until a rollout is Ready or AwaitingPromotion, and fails with
// [ErrFailed] or [ErrSuperseded] if it ends otherwise, or with [ErrOutcomeUnknown].
// It goes on waiting while the deployment is Degraded, or a fault is suspected.
// It returns the last status that it saw, with an error too.
func (c *Client) Wait(ctx context.Context, name string, opts WaitOptions) (api.Status, error) {
	awaited := rollout{name: name, phase: opts.Phase}
	if opts.Receipt != nil {
		awaited.id = opts.Receipt.Rollout
	}
	return c.follow(ctx, name, opts, awaited.judge)
}

// WaitProbed waits until no probe is asked for or under way. The result is in
// the validation of each version.
func (c *Client) WaitProbed(ctx context.Context, name string, opts WaitOptions) (api.Status, error) {
	return c.follow(ctx, name, opts, func(u news) (bool, error) { return !u.Status.Probing, nil })
}

// WaitAwake waits until each pool of a build has a worker ready. It fails with [ErrFailed] if the build cannot wake.
func (c *Client) WaitAwake(ctx context.Context, name, buildID string, opts WaitOptions) (api.Status, error) {
	return c.follow(ctx, name, opts, func(u news) (bool, error) {
		for _, event := range u.fresh {
			if event.Kind == api.EventCannotWake && event.BuildID == buildID {
				return true, fmt.Errorf("the wake of %q %w: %s", name, ErrFailed, event.Message)
			}
		}
		return slices.ContainsFunc(u.Status.Versions, func(v api.VersionStatus) bool { return v.BuildID == buildID && isAwake(v) }), nil
	})
}

// isAwake reports whether a version can take every kind of task. A pool whose settings give it no worker is not waited for.
func isAwake(v api.VersionStatus) bool {
	hasWorker := v.Workers != nil && v.Workers.Desired > 0 && v.Workers.Ready > 0
	return v.OnDemand || hasWorker && !slices.ContainsFunc(v.Pools, func(pool api.PoolStatus) bool {
		return pool.Asleep || pool.Workers.Desired > 0 && pool.Workers.Ready == 0
	})
}

// WaitDeleted waits until the deployment is gone. It fails with [ErrFailed] if
// the deletion that the receipt began is called off, and with [ErrNotFound] if
// the workflow is ended from outside, which deletes nothing.
func (c *Client) WaitDeleted(ctx context.Context, name string, opts WaitOptions) error {
	begun := opts.Receipt != nil
	last, err := c.follow(ctx, name, opts, func(u news) (bool, error) {
		deleting := u.Status.Phase == api.PhaseDeleting
		if begun && !deleting {
			return true, fmt.Errorf("deletion of %q %w: it was called off", name, ErrFailed)
		}
		begun = deleting
		return false, nil
	})
	if !errors.Is(err, ErrNotFound) || errchain.Has[*closedError](err) && !completed(err) {
		return err
	}
	if c.site.HasControl() && last.Reason == api.ReasonOrphaned {
		return c.awaitRelease(ctx, name)
	}
	return nil
}

// news is the answer to one poll.
type news struct {
	// Progress holds, on the first poll, all events that the deployment keeps.
	api.Progress
	// fresh are those of its events that happened since the command, or since
	// the wait began.
	fresh []api.Event
}

// follow polls a deployment until judge says that the wait is over.
func (c *Client) follow(ctx context.Context, name string, opts WaitOptions, judge func(news) (bool, error)) (api.Status, error) {
	var last api.Status
	var revision, seen int64
	if opts.Receipt != nil {
		revision = opts.Receipt.Revision
	}
	report := opts.OnEvent
	if report == nil {
		report = func(api.Event) {}
	}
	var mark historyMark
	var explained string
	for delay, first := quickestPoll, true; ; first = false {
		for checkName(name) == nil && !mark.hasMoved(ctx, c, name) {
			delay = min(delay*3/2, slowestPoll)
			if err := sleep.For(ctx, delay); err != nil {
				return last, err
			}
		}
		progress, gone, err := c.progress(ctx, name, seen)
		if err != nil {
			return last, err
		}
		if progress.Status.Revision < revision {
			return last, fmt.Errorf("%w: it was deleted, and another has taken its name", c.notFound(name))
		}
		last, revision = progress.Status, progress.Status.Revision

		u := news{Progress: progress, fresh: progress.Events}
		if first {
			u.fresh = since(opts.Receipt, progress.Events)
		}
		for _, event := range u.fresh {
			if report(event); event.Kind == api.EventDegraded {
				explained = event.Message
			}
		}
		if gone {
			return last, c.notFound(name)
		}
		if over, err := judge(u); over {
			return last, err
		}
		// The rollout's own events do not say why a wait goes on after its end.
		if state := presentState(last); first && len(u.fresh) == 0 || isFaulty(last) && state.Message != explained {
			report(state)
			explained = state.Message
		}

		delay = min(delay*3/2, slowestPoll)
		if n := len(progress.Events); n > 0 {
			seen, delay = progress.Events[n-1].Seq, quickestPoll
		}
		if err := sleep.For(ctx, delay); err != nil {
			return last, err
		}
	}
}

// progress also answers for a deployment that is gone, so that the last events
// of a deletion are not lost.
func (c *Client) progress(ctx context.Context, name string, after int64) (p api.Progress, gone bool, err error) {
	p, err = ask[api.Progress](ctx, c, name, protocol.QueryProgress, after)
	if !completed(err) {
		return p, deleted(p.Status), err
	}
	p, err = askAnyRun[api.Progress](ctx, c, name, protocol.QueryProgress, after)
	return p, true, err
}

func since(receipt *api.Receipt, events []api.Event) []api.Event {
	for i, event := range events {
		if receipt != nil && event.Seq > receipt.Event {
			return events[i:]
		}
	}
	return nil
}

// isFaulty reports whether the rollout is over, and the current build cannot do its work or seems unable to.
func isFaulty(status api.Status) bool {
	return status.Phase == api.PhaseDegraded || status.Phase == api.PhaseReady && status.Suspected != ""
}

func presentState(status api.Status) api.Event {
	if status.Phase == api.PhaseReady && status.Suspected != "" {
		status.Message = "waiting to see whether this lasts: " + status.Suspected
	}
	return api.Event{
		Time:     status.Since,
		Kind:     api.EventProgress,
		Revision: status.Revision,
		Rollout:  status.Rollout,
		Phase:    status.Phase,
		BuildID:  status.Target,
		Message:  status.Message,
	}
}

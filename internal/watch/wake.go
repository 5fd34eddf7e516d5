package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
)

// remindAfter is the least time before a workflow is woken again for the same thing.
const remindAfter = 5 * time.Minute

// wakeUp is the last wake-up for one part of a look.
type wakeUp struct {
	// cause is empty once the workflow knows. It was first sent at since, and last at sentAt.
	cause         string
	since, sentAt time.Time
	// repeats counts the wake-ups that have had the same cause in the same minute, which stamp names.
	stamp   string
	repeats int
}

func (u *wakeUp) settle() { u.cause = "" }

// next returns the request id of a wake-up, or "" if it is too soon for another with that cause. A workflow
// that keeps disagreeing is woken ever less often. Replicas that find the same in the same minute use the same id.
func (u *wakeUp) next(cause string, now time.Time) (requestID string) {
	if cause != u.cause {
		u.cause, u.since = cause, now
	} else if now.Sub(u.sentAt) < max(remindAfter, u.sentAt.Sub(u.since)) {
		return ""
	}
	if stamp := fmt.Sprint(cause, now.Unix()/60); stamp != u.stamp {
		u.stamp, u.repeats = stamp, 0
	}
	u.sentAt, u.repeats = now, u.repeats+1
	return wire.Digest(fmt.Append(nil, u.stamp, " ", u.repeats))
}

func (w *Watcher) wake(ctx context.Context, d *deployment, plan *wire.Watch, news difference) (err error) {
	var requestID string
	w.locked(func() {
		requestID = d.wakeUpFor(news.part).next(fmt.Sprint(plan.At.UnixNano(), " ", news.found, " "), w.Now())
	})
	switch {
	case requestID == "":
	case len(news.loads) > 0:
		err = w.Workflows.ReportLoads(ctx, d.name, news.loads)
	default:
		err = w.Workflows.Wake(ctx, d.name, requestID)
	}
	if err != nil {
		w.locked(func() { d.wakeUpFor(news.part).settle() })
	}
	return err
}

// Package notify sends the lines of the history that the webhook should hear of. The history
// is its own outbox, so a dead endpoint makes the state no larger. No rollout waits for it.
package notify

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// atOnce is how many notifications one job sends.
const atOnce = 10

// Notifier knows how far the history has been sent.
type Notifier struct {
	fx    *effects.Effects
	state wire.Webhook
}

// Load returns the notifier of a state.
func Load(s *wire.State, fx *effects.Effects) *Notifier { return &Notifier{fx: fx, state: s.Webhook} }

// Store writes the notifier into a state.
func (n *Notifier) Store(s *wire.State) { s.Webhook = n.state }

// Unsent returns the next events to send.
func Unsent(events []api.Event, hook wire.Webhook, now time.Time) (unsent []api.Event) {
	for _, e := range events {
		if e.Seq > hook.Done && e.Notify != "" && now.Sub(e.Time) < wire.NotifyTime && len(unsent) < atOnce {
			unsent = append(unsent, e)
		}
	}
	return unsent
}

// HasUnsent reports whether a notification is still to be sent.
func (n *Notifier) HasUnsent() bool { return len(Unsent(n.fx.Log.Events(), n.state, n.fx.Now)) > 0 }

// IsSending is HasUnsent for a webhook that works.
func (n *Notifier) IsSending() bool { return n.HasUnsent() && !n.state.Retry.Lasts() }

// Advance starts a job if there is something to send.
func (n *Notifier) Advance() {
	switch {
	case n.fx.Busy(wire.LaneNotify):
	case n.HasUnsent():
		n.fx.StartAt(n.state.Retry.Next, wire.LaneNotify, wire.Job{Kind: wire.Notify})
	default:
		n.state.Retry = wire.Backoff{}
	}
}

// Take takes in the end of that job.
func (n *Notifier) Take(result wire.Result) {
	delivery := result.Delivery
	n.state.Done = max(n.state.Done, delivery.Done)
	if delivery.Rejected != "" {
		n.fx.Log.Add(report.WebhookRejected(delivery.Rejected))
	}
	if fault := result.Error + delivery.Error; fault != "" {
		effects.BackOff(&n.state.Retry, n.fx.Now, fault)
	} else {
		n.state.Retry = wire.Backoff{}
	}
}

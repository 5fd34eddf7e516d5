package activities

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/httpurl"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/terminal"
)

const webhookTimeout = 5 * time.Second

// slackText keeps a message from making a mention or a link.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// notify posts the events in order, and stops at the first that may go through later.
func (a *activities) notify(ctx context.Context, req wire.NotifyRequest) (delivery wire.Delivery, _ error) {
	if a.webhookURL == "" {
		return wire.Delivery{Error: "this replica of the control plane has no --webhook-url"}, nil
	}
	for _, event := range req.Events {
		status, err := a.post(ctx, notification(namespace(ctx), req.Deployment, event))
		switch answer := fmt.Sprintf("it answered %d %s", status, http.StatusText(status)); {
		case err != nil:
			delivery.Error = httpurl.Redact(err).Error()
			return delivery, nil
		case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
			delivery.Error = answer
			return delivery, nil
		case status >= http.StatusMultipleChoices:
			delivery.Rejected = answer
		}
		delivery.Done = event.Seq
	}
	return delivery, nil
}

func notification(namespace, deployment string, event api.Event) api.Notification {
	// The time tells a deployment from an earlier one of the same name.
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", namespace, deployment, event.Seq, event.Time.UnixMicro()))
	return api.Notification{
		ID: fmt.Sprintf("%x", id[:16]), Type: event.Notify, Time: event.Time, Namespace: namespace, Deployment: deployment,
		BuildID: event.BuildID, Revision: event.Revision, Message: terminal.Printable(event.Message),
		Text: slackText.Replace(terminal.OneLine(fmt.Sprintf("%s in %s: %s: %s", deployment, namespace, event.Notify, event.Message))),
	}
}

func (a *activities) post(ctx context.Context, n api.Notification) (status int, _ error) {
	body, err := json.Marshal(n)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.webhookURL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	// The operator chose one URL, so no redirect is followed.
	client := http.Client{Timeout: webhookTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

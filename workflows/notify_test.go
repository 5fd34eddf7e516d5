package workflows_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

type webhook struct {
	sync.Mutex
	status int
	got    []api.Notification
}

func notified(t *testing.T) (*sim, *webhook) {
	t.Helper()
	hook := &webhook{status: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hook.Lock()
		defer hook.Unlock()
		var n api.Notification
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&n))
		hook.got = append(hook.got, n)
		w.WriteHeader(hook.status)
	}))
	t.Cleanup(server.Close)
	return newSim(t, func(w *world) { w.webhookURL = server.URL + "/T0/hunter2" }), hook
}

// take returns what has arrived, and sets the answer from now on.
func (h *webhook) take(status int) (got []api.Notification, kinds []string) {
	h.Lock()
	defer h.Unlock()
	for _, n := range h.got {
		kinds = append(kinds, string(n.Type)+" "+n.BuildID)
	}
	got, h.got, h.status = h.got, nil, status
	return got, kinds
}

func TestEachKindOfNotificationIsSentOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s, hook := notified(t)
	s.release("v1")
	s.apply("v2", manual)
	s.reach(api.PhaseAwaitingPromotion)
	s.setManager("them", "them")
	s.reach(api.PhaseBlocked)
	s.do(api.CommandTakeover, nil)
	s.do(api.CommandAbort, `{"request": {"reason": "<!channel> & co"}}`)
	s.untilGone(time.Hour, "v2")
	s.compute["v1"].Invalid = "the role is gone"
	s.continueAsNew()
	s.run(time.Hour)

	got, kinds := hook.take(http.StatusOK)
	require.Equal(t, []string{
		"RolloutStarted v1", "Ready v1", "RolloutStarted v2", "AwaitingPromotion v2", "Blocked v2", "Failed v2", "VersionRetired v2", "ValidationFailed v1",
	}, kinds)
	require.Equal(t, "orders in default-test-namespace: Failed: v2 was aborted: &lt;!channel&gt; &amp; co", got[5].Text)
	require.Len(t, slices.CompactFunc(got, func(a, b api.Notification) bool { return a.ID == b.ID }), len(kinds))
}

func TestWebhookThatFailsDelaysNothingAndGetsItsNotificationsLater(t *testing.T) {
	t.Parallel()
	s, hook := notified(t)
	hook.take(http.StatusServiceUnavailable)
	s.once("Notify", mishap{hang: true})
	s.apply("v1")
	s.untilWritten(3*time.Second, "SetCurrent v1")
	s.run(10 * time.Minute)
	require.Contains(t, s.status().Warnings[0], "503")

	tried, _ := hook.take(http.StatusOK)
	s.run(10 * time.Minute)
	got, kinds := hook.take(http.StatusNotFound)
	require.Equal(t, []string{"RolloutStarted v1", "Ready v1"}, kinds)
	require.Equal(t, tried[0].ID, got[0].ID)
	require.Empty(t, s.status().Warnings)

	s.release("v2", noBake)
	s.run(time.Hour)
	_, kinds = hook.take(http.StatusOK)
	require.Equal(t, []string{"RolloutStarted v2", "Ready v2"}, kinds, "one that is rejected is not sent again")
	require.NotContains(t, s.transcript(), "hunter2")
}

func TestDeletedDeploymentKeepsItsLastNotificationsForAWebhookThatIsDown(t *testing.T) {
	t.Parallel()
	s, hook := notified(t)
	s.release("v1")
	s.run(time.Minute)
	hook.take(http.StatusServiceUnavailable)
	s.forced = true
	s.do(api.CommandDelete, `{"force": true}`)
	s.until(time.Hour, "it is deleted", func() bool { return !s.exists })
	s.run(10 * time.Minute)
	require.False(t, s.done)

	hook.take(http.StatusOK)
	s.until(time.Hour, "the workflow ends", func() bool { return s.done })
	_, kinds := hook.take(http.StatusOK)
	require.Equal(t, []string{"VersionRetired v1"}, kinds)
}

func TestNotificationIsPlainTextWhateverAWorkerPrints(t *testing.T) {
	t.Parallel()
	s, hook := notified(t)
	s.apply("v1", runs(settings{Crash: "\x1b[31mno\x1b[0m\a \u202edatabase\r\norders: Ready"}))
	s.run(time.Hour)
	got, kinds := hook.take(http.StatusOK)
	failed := got[slices.Index(kinds, "Failed v1")]
	require.Contains(t, failed.Text, "no database orders: Ready")
	require.Contains(t, failed.Message, "no database\norders: Ready")
}

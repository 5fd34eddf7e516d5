package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
)

// fake is a namespace whose deployments all have one status.
type fake struct {
	Client
	mu       sync.Mutex
	fleet    []api.Summary
	progress api.Progress
	// Each read takes delay, and ends with err. silence is what is said of the control plane.
	delay        time.Duration
	err, silence error
	reads        int
	sent         []api.Request
}

func (f *fake) read() error {
	f.mu.Lock()
	f.reads++
	delay, err := f.delay, f.err
	f.mu.Unlock()
	time.Sleep(delay)
	return err
}

func (f *fake) WatchList() func(context.Context) ([]api.Summary, error) {
	return func(context.Context) ([]api.Summary, error) { return f.fleet, f.read() }
}

func (f *fake) WatchProgress(string) func(context.Context) (api.Progress, error) {
	return func(context.Context) (api.Progress, error) { return f.progress, f.read() }
}

func (f *fake) CheckControlPlane(context.Context) error { return f.silence }

func (f *fake) Abort(_ context.Context, _ string, req api.Request) (api.Receipt, error) {
	f.sent = append(f.sent, req)
	return api.Receipt{}, f.err
}

func open(f *fake) *Dashboard {
	return New(Options{Client: f, Sender: "ada", Links: Links{Base: "http://ui", Site: protocol.Site{Namespace: "shop"}}})
}

func ask(d *Dashboard, path string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, path, nil)
	if form != nil {
		r = httptest.NewRequest(http.MethodPost, path, strings.NewReader(form.Encode()))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w
}

var abort = url.Values{"name": {"orders"}, "command": {"abort"}, "revision": {"7"}, "reason": {" it is slow "}, "id": {"once"}}

func TestNobodyReadsOrCommandsWithoutTheAddressOrFromAnotherSite(t *testing.T) {
	f := &fake{}
	d := open(f)
	for _, path := range []string{"/", "/deployment?name=orders", "/assets/style.css", open(f).Path(), d.Path()[:20] + "/", "//" + d.Path()} {
		require.Equal(t, http.StatusForbidden, ask(d, path, nil).Code, path)
	}
	require.Equal(t, http.StatusForbidden, ask(d, "/command", abort).Code)
	require.Equal(t, http.StatusForbidden, ask(d, d.Path()+"command", abort, "Sec-Fetch-Site", "same-site").Code)
	require.Equal(t, http.StatusNotFound, ask(d, d.Path()+"templates/parts.html", nil).Code)
	require.Zero(t, f.reads)
	require.Equal(t, http.StatusOK, ask(d, d.Path()+"command?"+abort.Encode(), nil).Code, "a link only asks")
	require.Empty(t, f.sent)

	done := ask(d, d.Path()+"command", abort, "Sec-Fetch-Site", "same-origin")
	require.Equal(t, d.Path()+"deployment?name=orders", done.Header().Get("Location"))
	require.Equal(t, []api.Request{{ID: "once", By: "ada", Reason: "it is slow", IfRevision: new(int64(7))}}, f.sent)
	require.Equal(t, []string{"same-origin", ""}, []string{done.Header().Get("Referrer-Policy"), done.Header().Get("Set-Cookie")})
}

func TestCommandWithNoRevisionIsNotSentAndSilenceIsNoRefusal(t *testing.T) {
	f := &fake{err: &starter.UnavailableError{Cause: starter.NoControlPlane}}
	d := open(f)
	require.Equal(t, http.StatusBadRequest, ask(d, d.Path()+"command", url.Values{"name": {"orders"}, "command": {"abort"}}).Code)
	require.Empty(t, f.sent)
	require.Contains(t, ask(d, d.Path()+"command", abort).Body.String(), "may or may not have been applied")
}

func TestUsersTextStaysText(t *testing.T) {
	const text = `"'><script>alert(1)</script>&name=x`
	status := api.Status{
		Name: text, Phase: api.PhaseRamping, Message: text, Warnings: []string{text}, Target: text, Current: text, Owner: api.Owner{Name: text},
		Versions: []api.VersionStatus{{BuildID: text, WaitingFor: text, Marked: text, Pinned: new(int64(3)), Pools: []api.PoolStatus{{Name: text}}}},
		Health:   &api.HealthStatus{Examples: []string{text}, Types: []api.TypeStatus{{Type: text, Message: text}}}, Gate: &api.GateStatus{WorkflowID: text},
		Replay: &api.ReplayStatus{Breaks: []api.ReplayBreak{{WorkflowID: text, Type: text}}}, Rescue: &api.RescueStatus{From: text},
	}
	d := open(&fake{fleet: []api.Summary{status.Summary()}, progress: api.Progress{Status: status, Events: []api.Event{{Message: text, By: text, Reason: text}}}})
	for _, path := range []string{"", "?filter=" + url.QueryEscape(text), "deployment?name=" + url.QueryEscape(text), "command?command=abort&revision=0&name=" + url.QueryEscape(text)} {
		page := ask(d, d.Path()+path, nil)
		require.Equal(t, http.StatusOK, page.Code, page.Body.String())
		require.Contains(t, page.Body.String(), "&lt;script&gt;")
		require.NotContains(t, page.Body.String(), "<script>")
		require.NotContains(t, page.Body.String(), "&name=x")
	}
}

func TestPageSaysWhenItIsStaleAndManyPagesShareOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{progress: api.Progress{Status: api.Status{Name: "orders", Message: "v1 is current"}}}
		d := open(f)
		show := func() string { return ask(d, d.Path()+"deployment?name=orders", nil).Body.String() }
		tag := ask(d, d.Path()+"deployment?name=orders", nil).Header().Get("ETag")
		require.NotContains(t, show(), `id="stale"`)
		require.Equal(t, 1, f.reads)
		time.Sleep(time.Minute)
		require.Equal(t, http.StatusNotModified, ask(d, d.Path()+"deployment?name=orders", nil, "If-None-Match", tag).Code)

		f.silence = errors.New("no control plane answers")
		time.Sleep(time.Minute)
		require.Regexp(t, `may be stale\.</b> no control plane answers`, show())
		f.silence, f.delay, f.err = nil, 30*time.Second, errors.New("no answer from Temporal")
		time.Sleep(time.Minute)
		require.Regexp(t, `(?s)it was last right.*has not answered yet.*v1 is current`, show())
		time.Sleep(time.Minute)
		require.Regexp(t, `(?s)it was last right.*no answer from Temporal.*v1 is current`, show())
		time.Sleep(time.Minute)
	})
}

func TestWhatNeedsAPersonComesFirst(t *testing.T) {
	var fleet []api.Summary
	for _, phase := range []api.Phase{api.PhaseReady, api.PhasePaused, api.PhaseRamping, api.PhaseFailed, api.PhaseDegraded} {
		fleet = append(fleet, api.Summary{Name: string(phase), Phase: phase})
	}
	fleet = append(fleet, api.Summary{Name: "Warned", Phase: api.PhaseReady, WarningCount: 1}, api.Summary{Name: "Silent"})
	names := func(filter string) (list []string) {
		for _, group := range groupFleet(fleet, filter).Groups {
			for _, s := range group.Deployments {
				list = append(list, group.ID+" "+s.Name)
			}
		}
		return list
	}
	require.Equal(t, []string{"needy Degraded", "needy Silent", "needy Failed", "needy Paused", "needy Warned", "moving Ramping", "quiet Ready"}, names(""))
	require.Equal(t, []string{"moving Ramping"}, names("rAMP"))
}

func TestTimelineHasWhatHappenedAndWhatIsPlanned(t *testing.T) {
	steps := []api.Step{{Percent: 10}, {Percent: 50, Approve: true}}
	started, earlier := api.Event{Rollout: 2, Kind: api.EventStarted}, api.Event{Rollout: 1, BuildID: "v2", Percent: new(float32(100))}
	routed := func(build string, share float32) api.Event {
		return api.Event{Rollout: 2, BuildID: build, Percent: &share}
	}
	for want, p := range map[string]api.Progress{
		"Started now, 10% planned, 50% planned, Current planned": {Status: api.Status{Phase: api.PhaseVerifying, Current: "v1"}, Events: []api.Event{earlier, started}},
		"Started now, Current planned":                           {Status: api.Status{Phase: api.PhaseStarting}, Events: []api.Event{started}},
		"Started done, 10% now, 50% planned, Current planned": {
			Status: api.Status{Phase: api.PhaseRamping, Current: "v1", Ramping: "v2", Percent: 10, Step: 1}, Events: []api.Event{started, routed("v2", 10)},
		},
		"Started done, 10% done, Withdrawn done, Failed failed": {Status: api.Status{Phase: api.PhaseFailed, Current: "v1"}, Events: []api.Event{started, routed("v2", 10), routed("", 0)}},
		"Started done, All traffic now":                         {Status: api.Status{Phase: api.PhaseBaking, Current: "v2"}, Events: []api.Event{started, routed("v2", 100)}},
		"All traffic done":                                      {Status: api.Status{Phase: api.PhaseReady, Current: "v2"}},
	} {
		p.Status.Target, p.Status.Rollout, p.Status.Steps = "v2", 2, steps
		var got []string
		for _, s := range timelineOf(p) {
			got = append(got, fmt.Sprint(s.Title, " ", s.State))
		}
		require.Equal(t, want, strings.Join(got, ", "))
	}
}

func TestBarNeverHoldsMoreThanItsWorkflows(t *testing.T) {
	require.Equal(t, []segment{{"failed", 2, 0, 20}, {"late", 3, 20, 30}, {"finished", 5, 50, 50}}, segmentsOf(api.TypeCounts{Total: 10, Failed: 2, Late: 3, Finished: 8}))
	require.Empty(t, segmentsOf(api.TypeCounts{}))
}

func BenchmarkFleetOfAThousand(b *testing.B) {
	f := &fake{}
	for i := range 1000 {
		f.fleet = append(f.fleet, api.Summary{Name: fmt.Sprint("orders-", i), Phase: api.PhaseReady, Target: "v1", Current: "v1"})
	}
	for d := open(f); b.Loop(); {
		ask(d, d.Path(), nil)
	}
}

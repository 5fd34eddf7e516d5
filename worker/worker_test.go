package worker

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/external"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/watch"
)

func TestBadOptions(t *testing.T) {
	one := []provider.Provider{external.Provider{}}
	for message, opts := range map[string]Options{
		"no provider is on":          {},
		"the same name":              {Providers: append(one, one...)},
		"needs at least 2":           {Providers: one, MaxVersions: 1},
		"the rate factor is -1":      {Providers: one, RateFactor: -1},
		"WebhookURL is not a URL":    {Providers: one, WebhookURL: "hooks.example/hunter2"},
		"PrometheusURL is not a URL": {Providers: one, PrometheusURL: "http://me:hunter2@host:port"},
	} {
		_, err := Plugin(nil, opts)
		require.ErrorContains(t, err, message)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

// wakeRecorder is a namespace whose workflows have told the watcher nothing yet, so that every report of a provider wakes one.
type wakeRecorder struct{ woken chan string }

func (wakeRecorder) List(context.Context) (map[string]watch.Memo, error) {
	return nil, errors.New("down")
}
func (wakeRecorder) Read(context.Context, string) (watch.Memo, error) { return watch.Memo{}, nil }
func (wakeRecorder) Announce(context.Context, string)                 {}
func (wakeRecorder) Present(context.Context) ([]string, error)        { return nil, nil }

func (r wakeRecorder) Wake(_ context.Context, deployment, _ string) error {
	r.woken <- deployment
	return nil
}

func (r wakeRecorder) ReportLoads(ctx context.Context, deployment string, _ []wire.Load) error {
	return r.Wake(ctx, deployment, "")
}

type burstyProvider struct{ external.Provider }

func (burstyProvider) Watch(ctx context.Context, changed func(provider.Owner)) error {
	time.Sleep(time.Second)
	for range 100 {
		changed(provider.Owner{Namespace: "shop", Deployment: "orders"})
		changed(provider.Owner{Namespace: "another", Deployment: "billing"})
		time.Sleep(time.Millisecond)
	}
	<-ctx.Done()
	return nil
}

func TestWatchGathersABurstAndKeepsToItsNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := wakeRecorder{woken: make(chan string, 200)}
		plane, err := Plugin(nil, Options{Namespace: "shop", Logger: quiet, Providers: []provider.Provider{burstyProvider{}}})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		plane.(*plugin).watch(ctx, watch.Sources{Workflows: c, Roster: c})

		require.Len(t, c.woken, 2, "one for the first change, and one for the rest")
		require.Equal(t, []string{"orders", "orders"}, []string{<-c.woken, <-c.woken})
	})
}

func TestEmbeddersLinkNoServerAndNoProvider(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../starter").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "tenure/workflows")
	for pkg := range strings.Lines(string(out)) {
		require.NotContains(t, pkg, "go.temporal.io/server")
		require.NotContains(t, strings.TrimSuffix(pkg, "/secrets\n"), "tenure/activities/provider/")
	}
}

//go:build benchmark

package stories

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// TestBenchDashboard times the fleet's page. Each sample has a new dashboard, so nothing is cached.
func TestBenchDashboard(t *testing.T) {
	size := *fleetSize
	f := newFleet(t, fleetServer(t, []string{"large"}, fmt.Sprint("matching.maxDeployments=", 2*size), fmt.Sprint("frontend.namespaceCount=", 1200+size)), "large")
	f.serve()
	require.NoError(t, f.rollOut(0, size, bringUpAtOnce, "v1", `"rollout": {}`, api.PhaseReady))

	var took []time.Duration
	for range 5 {
		dashboard, url, _ := f.startDashboard()
		began := time.Now()
		response, err := http.Get(url)
		require.NoError(t, err)
		page, err := io.ReadAll(response.Body)
		took = append(took, time.Since(began))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Contains(t, string(page), f.member(0))
		dashboard.kill()
		// Lists are limited to ten a second.
		time.Sleep(time.Second)
	}
	measure{name: fmt.Sprintf("the dashboard's first page for %d deployments", size), unit: "s", samples: seconds(took...), targets: []target{atMost(3)}}.report(t)
}

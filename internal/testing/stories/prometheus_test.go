//go:build prometheus

package stories

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

func TestPrometheusCheckAgainstARealPrometheus(t *testing.T) {
	s := prepare(t)
	var ratio atomic.Value
	ratio.Store("NaN")
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		// A dot that matched any character would find the second series.
		fmt.Fprintf(w, "error_ratio{build=\"2.0\"} %s\nerror_ratio{build=\"2x0\"} 1\n", ratio.Load())
	}))
	t.Cleanup(target.Close)
	port, err := freePort()
	require.NoError(t, err)
	config := s.write("prometheus.yml", fmt.Sprintf(
		"scrape_configs: [{job_name: orders, scrape_interval: 1s, static_configs: [{targets: ['%s']}]}]", strings.TrimPrefix(target.URL, "http://")), 0o600)
	s.serveFlags = []string{"--prometheus-url", "http://127.0.0.1:" + port}
	s.serve()
	s.apply(spec{build: "1.0"})

	s.submit(spec{build: "2.0", rollout: `steps: [{percent: 10}, {percent: 50, hold: 1h}], health: {checks: [{prometheus: 'error_ratio{build=~"{{buildId}}"}', max: 0.01}]}`})
	s.awaitMessage("check 1 cannot be made")
	s.requireRouting("1.0, 10% to 2.0")

	prometheus, err := startProgram(s.dir, nil, "prometheus", "--config.file", config, "--storage.tsdb.path", s.dir+"/data", "--web.listen-address", "127.0.0.1:"+port)
	require.NoError(t, err, "this story needs prometheus on the PATH")
	t.Cleanup(prometheus.kill)
	awaitFinding := func(verdict api.Verdict, message string) {
		s.awaitStatus(message, func(status api.Status) bool {
			last := status.Health.Findings[len(status.Health.Findings)-1]
			return status.Percent == 50 && last.Verdict == verdict && strings.Contains(last.Message, message)
		})
	}
	s.awaitMessage("has had no answer")
	s.requireRouting("1.0, 10% to 2.0")
	ratio.Store("0.004")
	awaitFinding(api.VerdictPass, "gives 0.004")
	ratio.Store("NaN")
	awaitFinding(api.VerdictNotEnoughEvidence, "empty or NaN")
	ratio.Store("0.2")
	require.Contains(t, s.awaitReason(api.ReasonUnhealthy).Message, "Prometheus gives 0.2, above the max of 0.01")
	s.requireRouting("1.0")
}

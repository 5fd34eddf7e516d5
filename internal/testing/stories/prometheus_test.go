//go:build prometheus

package stories

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

func (s *story) startPrometheus(port, target string) {
	config := s.write("prometheus.yml", fmt.Sprintf("scrape_configs: [{job_name: orders, scrape_interval: 1s, static_configs: [{targets: ['%s']}]}]", target), 0o600)
	prometheus, err := startProgram(s.dir, nil, "prometheus", "--config.file", config, "--storage.tsdb.path", s.dir+"/data", "--web.listen-address", "127.0.0.1:"+port)
	require.NoError(s.t, err, "this story needs prometheus on the PATH")
	s.t.Cleanup(prometheus.kill)
}

func TestPrometheusAnswersEveryQueryOfTheGrafanaDashboard(t *testing.T) {
	s := prepare(t)
	s.serveFlags = []string{"--http-address", "127.0.0.1:0"}
	s.serve()
	port, err := freePort()
	require.NoError(t, err)
	s.startPrometheus(port, regexp.MustCompile(` http=(\S+)`).FindStringSubmatch(s.plane.stdout.String())[1])
	awaitNumber := func(query string) {
		s.await(query, func() error {
			resp, err := http.PostForm("http://127.0.0.1:"+port+"/api/v1/query", url.Values{"query": {strings.ReplaceAll(query, "$deployment", s.name)}})
			if err != nil {
				return err
			}
			defer resp.Body.Close() //nolint:errcheck // It was only read.
			answer, err := io.ReadAll(resp.Body)
			return errors.Join(err, expect(regexp.MustCompile(`"value":\[[\d.]+,"\d`).Match(answer), "Prometheus says %s", answer))
		})
	}
	// A counter's increase shows only once an earlier value has been scraped.
	s.apply(spec{build: "v1"})
	awaitNumber(`tenure_rollout_duration_seconds_count{outcome="ready"}`)
	s.apply(spec{build: "v2"})
	s.apply(spec{build: "v3", rollout: halfAndWait})

	text, err := os.ReadFile("../../../deploy/grafana.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		// Without its fallback, a query that names no real series has no answer.
		awaitNumber(strings.TrimSuffix(panel.Targets[0].Expr, " or vector(0)"))
	}
}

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
	s.serveFlags = []string{"--prometheus-url", "http://127.0.0.1:" + port}
	s.serve()
	s.apply(spec{build: "1.0"})

	s.submit(spec{build: "2.0", rollout: `steps: [{percent: 10}, {percent: 50, hold: 1h}], health: {checks: [{prometheus: 'error_ratio{build=~"{{buildId}}"}', max: 0.01}]}`})
	s.awaitMessage("check 1 cannot be made")
	s.requireRouting("1.0, 10% to 2.0")

	s.startPrometheus(port, strings.TrimPrefix(target.URL, "http://"))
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

package stories

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/external"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
	tenure "github.com/tenure/tenure/worker"
)

const modulePath = "github.com/tenure/tenure"

func (s *story) shell(dir string, env []string, name string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(cmd.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(s.t, err, "%s\n%s", cmd, &stderr)
	return strings.TrimSpace(string(out))
}

// buildOutside builds examples/embedded as a module of its own, which fetches
// Tenure with git. It uses no network and leaves the module cache as it is: that
// is the proxy for an empty one. With -trimpath the build cache still applies.
func (s *story) buildOutside() (binary string, packages []string) {
	root, err := filepath.Abs("../../..")
	require.NoError(s.t, err)
	repo, module := filepath.Join(s.dir, "tenure.git"), filepath.Join(s.dir, "platform")
	env := []string{
		"GIT_CONFIG_GLOBAL=" + s.write("gitconfig", fmt.Sprintf(
			"[user]\nname = test\nemail = test@example.com\n[url \"file://%s\"]\ninsteadOf = https://%s\n", repo, modulePath), 0o600),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPROXY=file://" + s.shell(root, nil, "go", "env", "GOMODCACHE") + "/cache/download",
		"GOMODCACHE=" + filepath.Join(s.dir, "modules"), "GONOPROXY=" + modulePath, "GOSUMDB=off", "GOWORK=off",
		"GOFLAGS=" + s.shell(root, nil, "go", "env", "GOFLAGS") + " -modcacherw -mod=mod",
	}
	s.shell(s.dir, env, "git", "init", "--bare", repo)
	for _, args := range [][]string{{"add", "."}, {"commit", "-m", "The checkout as it is"}, {"tag", "v0.0.1"}} {
		s.shell(root, env, "git", append([]string{"--git-dir", repo, "--work-tree", root}, args...)...)
	}

	require.NoError(s.t, os.CopyFS(module, os.DirFS(filepath.Join(root, "examples", "embedded"))))
	s.shell(module, env, "go", "mod", "init", "example.com/platform")
	// With Tenure's own requirements listed, go reads no go.mod that building the checkout did not fetch.
	var own struct {
		Require []struct{ Path, Version string }
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.shell(root, nil, "go", "mod", "edit", "-json")), &own))
	edit := []string{"mod", "edit", "-require=" + modulePath + "@v0.0.1"}
	for _, needed := range own.Require {
		edit = append(edit, "-require="+needed.Path+"@"+needed.Version)
	}
	s.shell(module, env, "go", edit...)
	s.shell(module, env, "go", "build", "-ldflags=-s -w", "-o", "platform")
	return filepath.Join(module, "platform"), strings.Fields(s.shell(module, env, "go", "list", "-deps"))
}

// startExample starts a program that embeds Tenure, in place of a control plane.
func (s *story) startExample(binary string, env []string, args ...string) {
	p, err := startProgram(s.dir, append(env, "TEMPORAL_ADDRESS="+s.address, "TEMPORAL_NAMESPACE="+s.namespace), binary, args...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("log of %s:\n%s", binary, &p.stderr)
		}
		p.kill()
	})
}

func (s *story) greet(queue string) string {
	run, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{TaskQueue: queue}, "Greet", "world")
	require.NoError(s.t, err)
	return s.result(run)
}

func TestModuleOutsideTheCheckoutRollsOutFromItsOwnVersionedWorker(t *testing.T) {
	s := prepare(t)
	binary, packages := s.buildOutside()
	require.Contains(t, packages, modulePath+"/workflows")
	for _, name := range packages {
		require.NotRegexp(t, `^(go\.temporal\.io/server|k8s\.io|github\.com/aws|cloud\.google\.com)`, name)
		if kind, ok := strings.CutPrefix(name, modulePath+"/activities/provider/"); ok {
			require.Contains(t, []string{"process", "secrets", "internal"}, strings.Split(kind, "/")[0])
		}
	}
	info, err := buildinfo.ReadFile(binary)
	require.NoError(t, err)
	require.Contains(t, info.String(), "dep\t"+modulePath+"\tv0.0.1")

	host := s.name + "-platform"
	deployHost := func(build string) {
		s.startExample(binary, []string{"TEMPORAL_DEPLOYMENT_NAME=" + host, "TEMPORAL_WORKER_BUILD_ID=" + build},
			"-task-queue", s.planeQueue(), "-state-dir", s.stateDir)
		s.ask("the host's promotion", func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
			_, err := service.SetWorkerDeploymentCurrentVersion(ctx, &currentRequest{Namespace: s.namespace, DeploymentName: host, BuildId: build, Identity: person})
			return err
		})
	}
	deployHost("p1")
	s.apply(spec{build: "v1"})
	s.apply(spec{build: "v2", rollout: halfAndWait, retire: noDelays})

	// Tenure's workflow follows its host to a new build, in the middle of a rollout.
	deployHost("p2")
	require.Equal(t, "v2", s.steer("promote").Current)
	require.Equal(t, "v2", s.order())
	s.awaitRetired("v1")
	require.Equal(t, "p2", s.execution(protocol.WorkflowID(s.name)).GetVersioningInfo().GetDeploymentVersion().GetBuildId())
	require.Equal(t, "Hello, world", s.greet(s.planeQueue()))
}

func TestExampleProviderRollsOutAndRetires(t *testing.T) {
	s := prepare(t)
	binary := filepath.Join(s.dir, "provider")
	s.shell(".", nil, "go", "build", "-ldflags=-s -w", "-o", binary, "../../../examples/provider")
	s.startExample(binary, []string{"TENURE_TASK_QUEUE=" + s.planeQueue()})
	example, err := os.ReadFile("../../../examples/provider/greeter.yaml")
	require.NoError(t, err)
	for _, build := range [][2]string{{"v1", "Hello"}, {"v2", "Ahoy"}} {
		text := strings.NewReplacer("greeter", s.name, "greetings", s.queue, "v1", build[0], "Hello", build[1]).Replace(string(example))
		s.tenure(exitDone, "apply", "--wait", "-f", s.write("greeter.yaml", text, 0o600))
		require.Equal(t, build[1]+", world", s.greet(s.queue))
	}
	s.awaitRetired("v1")
}

// ownMetrics is a team's metrics handler. It keeps the last value above 0 of
// each name, with a phase or an outcome.
type ownMetrics struct {
	values *sync.Map
	tags   map[string]string
	name   string
}

func (m ownMetrics) WithTags(tags map[string]string) client.MetricsHandler {
	m.tags = maps.Collect(maps.All(m.tags))
	maps.Copy(m.tags, tags)
	return m
}

func (m ownMetrics) named(name string) ownMetrics {
	m.name = name + " " + m.tags["phase"] + m.tags["outcome"]
	return m
}

func (m ownMetrics) Counter(name string) client.MetricsCounter { return m.named(name) }
func (m ownMetrics) Gauge(name string) client.MetricsGauge     { return m.named(name) }
func (m ownMetrics) Timer(name string) client.MetricsTimer     { return m.named(name) }
func (m ownMetrics) Inc(n int64)                               { m.Update(float64(n)) }
func (m ownMetrics) Record(d time.Duration)                    { m.Update(d.Seconds()) }

func (m ownMetrics) Update(value float64) {
	if value > 0 {
		m.values.Store(m.name, value)
	}
}

func TestPluginOnAnUnversionedWorkerUsesItsCodecLoggerAndMetrics(t *testing.T) {
	s := prepare(t)
	var logged transcript
	metrics := ownMetrics{values: &sync.Map{}}
	sealing := converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), newAESCodec(t))
	c, err := client.Dial(client.Options{
		HostPort: s.address, Namespace: s.namespace, MetricsHandler: metrics,
		Logger:           log.NewStructuredLogger(slog.New(slog.NewTextHandler(&logged, nil))),
		DataConverter:    sealing,
		FailureConverter: temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{DataConverter: sealing, EncodeCommonAttributes: true}),
	})
	require.NoError(t, err)
	defer c.Close()
	plugin, err := tenure.Plugin(c, tenure.Options{Namespace: s.namespace, Providers: []provider.Provider{external.Provider{}}, Metrics: metrics})
	require.NoError(t, err)
	w := worker.New(c, s.planeQueue(), worker.Options{Plugins: []worker.Plugin{plugin}})
	require.NoError(t, w.Start())
	defer w.Stop()

	s.startOwnWorker("v1")
	deployments := starter.New(c, starter.Options{Namespace: s.namespace, TaskQueue: s.planeQueue(), Timeout: patience})
	first, err := api.Decode[api.Spec](s.specJSON(spec{build: "v1", external: true}))
	require.NoError(t, err)
	first.Request.Reason = planted
	_, err = deployments.Apply(t.Context(), first)
	require.NoError(t, err)
	for _, name := range []string{"tenure_phase Ready", "tenure_rollouts ready", "tenure_rollout_duration ready"} {
		s.await(name, func() error {
			_, ok := metrics.values.Load(name)
			return expect(ok, "the handler has not had it")
		})
	}
	require.Contains(t, logged.String(), "event=Ready")

	_, err = deployments.Rollback(t.Context(), s.name, api.Rollback{To: planted})
	require.ErrorContains(t, err, planted)
	s.requireEncrypted()
}

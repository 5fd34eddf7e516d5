package stories

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// The exit codes of the CLI.
const (
	exitDone       = 0
	exitFailed     = 1
	exitBadCall    = 2
	exitSuperseded = 3
	exitSilent     = 5
)

// Policies that many stories use.
const (
	manual      = "strategy: manual"
	halfAndWait = "steps: [{percent: 50, approve: true}], bake: 0s"
	noDelays    = "scaleDownAfter: 0s, deleteAfter: 0s"
	// stopAtOnce scales a drained version down, and keeps its record.
	stopAtOnce = "scaleDownAfter: 0s, deleteAfter: 1h"
)

// spec is what differs between the stories' specs. With nothing but a build, one
// worker starts, takes all the traffic with no bake, and retires after the
// default delays, which no story outlasts.
type spec struct {
	build string
	// rollout, retire and scale are the insides of YAML mappings, as is process, which
	// has any settings beside the command.
	rollout, retire, scale, process string
	// program defaults to the test worker, which gets the flags. An interpreter gets a script before them.
	program, script string
	flags           []string
	// queues defaults to the story's one queue.
	queues    []string
	external  bool
	exclusive bool
}

func (s *story) specFile(sp spec) string {
	s.t.Helper()
	if sp.queues == nil {
		sp.queues = []string{s.queue}
	}
	command, err := json.Marshal(slices.Concat([]string{cmp.Or(sp.program, workerBinary)}, strings.Fields(sp.script), s.workerFlags(sp.queues...), sp.flags))
	require.NoError(s.t, err)
	compute := fmt.Sprintf("process: {command: %s, %s}", command, sp.process)
	if sp.external {
		compute = "external: {}"
	}
	return s.write(sp.build+".yaml", fmt.Sprintf(
		"name: %s\nbuildId: %s\ntaskQueues: [%s]\ncompute: {%s}\nrollout: {%s}\nretire: {%s}\nexclusive: %t\n",
		s.name, sp.build, strings.Join(sp.queues, ", "), compute, cmp.Or(sp.rollout, "bake: 0s"), sp.retire, sp.exclusive)+scaleLine(sp.scale), 0o600)
}

// scaleLine is empty unless a story sets a policy, so that an earlier release can read the spec too.
func scaleLine(scale string) string {
	if scale == "" {
		return ""
	}
	return "scale: {" + scale + "}\n"
}

// specJSON is the spec as Temporal's own tools would send it.
func (s *story) specJSON(sp spec) json.RawMessage {
	s.t.Helper()
	return decode[json.RawMessage](s, s.tenure(exitDone, "validate", "-f", s.specFile(sp)))
}

func (s *story) startTenure(args ...string) *program {
	s.t.Helper()
	fmt.Fprintf(&s.diary, "%s tenure %s\n", time.Now().UTC().Format(clockFormat), strings.Join(args, " "))
	p, err := startProgram(s.dir, nil, tenureBinary, slices.Concat(args, []string{"--namespace", s.namespace, "--task-queue", s.planeQueue()}, s.commonFlags)...)
	require.NoError(s.t, err)
	return p
}

// launch starts a command that answers in JSON.
func (s *story) launch(args ...string) *program {
	s.t.Helper()
	// Of two flags the later one wins, so a story can set a timeout of its own.
	p := s.startTenure(slices.Concat(args[:1], []string{"--address", s.address, "-o", "json", "--command-timeout", "1m"}, args[1:])...)
	s.t.Cleanup(p.kill)
	return p
}

func (s *story) exitCode(p *program) int {
	s.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		require.FailNow(s.t, "the command does not end", "%s\n%s", p.cmd, &p.stderr)
	}
	return p.cmd.ProcessState.ExitCode()
}

func (s *story) awaitExit(want int, p *program) *program {
	s.t.Helper()
	require.Equal(s.t, want, s.exitCode(p), "exit code of %s\n%s%s", p.cmd, &p.stderr, &p.stdout)
	return p
}

// tenure runs a command, which must exit with the given code.
func (s *story) tenure(want int, args ...string) *program {
	s.t.Helper()
	return s.awaitExit(want, s.launch(args...))
}

func decode[T any](s *story, p *program) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(p.stdout.String()), &value), "output of %s", p.cmd)
	return value
}

// submit applies a spec and does not wait.
func (s *story) submit(sp spec) {
	s.t.Helper()
	s.tenure(exitDone, "apply", "-f", s.specFile(sp))
}

// apply applies a spec and waits until it is Ready or AwaitingPromotion.
func (s *story) apply(sp spec) api.Status {
	s.t.Helper()
	return decode[api.Status](s, s.tenure(exitDone, "apply", "--wait", "-f", s.specFile(sp)))
}

// command runs a command on the story's deployment, which must succeed.
func (s *story) command(name string, args ...string) *program {
	s.t.Helper()
	return s.tenure(exitDone, append([]string{name, s.name}, args...)...)
}

// steer is command with --wait.
func (s *story) steer(name string, args ...string) api.Status {
	s.t.Helper()
	return decode[api.Status](s, s.command(name, append(args, "--wait")...))
}

func (s *story) status() api.Status {
	s.t.Helper()
	return decode[api.Status](s, s.command("status"))
}

// events returns the history's events of the given kinds.
func (s *story) events(kinds ...api.EventKind) []api.Event {
	s.t.Helper()
	return slices.DeleteFunc(decode[[]api.Event](s, s.command("history")), func(e api.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

// probe has Tenure look at everything now, rather than when the watcher or the next probe would.
func (s *story) probe() {
	s.t.Helper()
	p := s.launch("probe", s.name)
	require.Contains(s.t, []int{exitDone, exitFailed}, s.exitCode(p), "%s", &p.stderr)
	require.False(s.t, decode[api.Status](s, p).Probing)
}

// tempt gives Tenure its chances to do what it must not. Each look can take a
// retirement one step on, and the next sees that step done.
func (s *story) tempt() {
	s.t.Helper()
	for range 3 {
		s.probe()
	}
}

// awaitStatus polls by query, which costs far less than a process each time.
func (s *story) awaitStatus(what string, ok func(api.Status) bool) (status api.Status) {
	s.t.Helper()
	s.await(what, func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), callTimeout)
		defer cancel()
		answer, err := s.temporal.QueryWorkflow(ctx, protocol.WorkflowID(s.name), "", protocol.QueryStatus)
		if err != nil {
			return err
		}
		status = api.Status{}
		if err := answer.Get(&status); err != nil {
			return err
		}
		return expect(ok(status), "the status is %+v", status)
	})
	return status
}

func (s *story) awaitReason(reason api.Reason) api.Status {
	s.t.Helper()
	return s.awaitStatus(string(reason), func(status api.Status) bool { return status.Reason == reason })
}

func (s *story) awaitMessage(text string) api.Status {
	s.t.Helper()
	return s.awaitStatus(fmt.Sprintf("a message with %q", text), func(status api.Status) bool { return strings.Contains(status.Message, text) })
}

// awaitWaitingFor waits until the status says that the version waits for this.
func (s *story) awaitWaitingFor(build, text string) api.VersionStatus {
	s.t.Helper()
	return versionIn(s.awaitStatus(fmt.Sprintf("%s to wait for %q", build, text), func(status api.Status) bool {
		return strings.Contains(versionIn(status, build).WaitingFor, text)
	}), build)
}

// versionIn returns the zero value if the status does not list the build.
func versionIn(status api.Status, build string) api.VersionStatus {
	for _, v := range status.Versions {
		if v.BuildID == build {
			return v
		}
	}
	return api.VersionStatus{}
}

package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/starter"
)

// whoIsSilent is the first line of an exit 5.
func (a *app) whoIsSilent(e *starter.UnavailableError) string {
	switch e.Cause {
	case starter.NoTemporal:
		return fmt.Sprintf("Temporal does not answer at %s: %v", a.conn.address(), e.Err)
	case starter.WorkflowFailing:
		return fmt.Sprintf("%s: Temporal answers, but the worker on task queue %q keeps failing the deployment's workflow task: %v", e.Name, e.TaskQueue, e.Err)
	}
	site := a.conn.site()
	message := fmt.Sprintf("%s: Temporal answers, but no control plane polls task queue %q in namespace %q", e.Name, e.TaskQueue, site.WorkflowNamespace())
	if a.wasPolled(e) {
		message = fmt.Sprintf("%s: Temporal answers, but the control plane on task queue %q in namespace %q did not answer in time", e.Name, e.TaskQueue, site.WorkflowNamespace())
	}
	if !e.LastPoll.IsZero() {
		message += fmt.Sprintf(" (the last poll was at %s)", stamp(e.LastPoll))
	}
	if site.GivenTaskQueue(e.TaskQueue) != a.conn.taskQueue {
		message += fmt.Sprintf("; the deployment runs on that task queue, not on %q", a.conn.taskQueue)
	}
	return message
}

// wasPolled reports whether a control plane polled while the command waited.
func (a *app) wasPolled(e *starter.UnavailableError) bool {
	return time.Since(e.LastPoll) < a.conn.answerLimit()
}

// advise says what to start, what became of the command, and what can be done
// without Tenure meanwhile. It says each thing once, however many were silent.
func (a *app) advise(silences []*starter.UnavailableError) {
	said := map[string]bool{}
	for _, e := range silences {
		for _, advice := range []string{a.whatToStart(e), a.fate(e)} {
			if advice != "" && !said[advice] {
				said[advice] = true
				a.stderr.blank()
				a.stderr.lines(advice)
			}
		}
	}
	a.stderr.blank()
	a.stderr.lines(a.emergency(silences))
}

// tlsFault goes by the words, since gRPC keeps nothing else of a failed handshake.
var tlsFault = regexp.MustCompile(`\b(tls|x509): `)

func (a *app) whatToStart(e *starter.UnavailableError) string {
	switch e.Cause {
	case starter.NoTemporal:
		if tlsFault.MatchString(fmt.Sprint(e.Err)) {
			return "Something listens there, but the TLS handshake fails. Check the CA, the server's name and\n" +
				"the client certificate, or whether it speaks TLS at all: see 'tenure help connection'."
		}
		return "Start Temporal there, or name another server with --address or --profile.\n" +
			"'tenure dev' starts a local one, with a control plane."
	case starter.WorkflowFailing:
		return "Read the control plane's log, and check that only Tenure polls the task queue.\nThe failure is in the workflow's history:\n" +
			a.conn.toWorkflows().commandLine("temporal workflow show", "--workflow-id", a.conn.site().WorkflowID(e.Name))
	default:
		start := "Start"
		if a.wasPolled(e) {
			start = "It may be busy, or catching up after a restart or the loss of a replica:\n" +
				"--command-timeout allows it longer. If it has just stopped,\nstart"
		}
		flags := []string{"--task-queue", a.conn.site().GivenTaskQueue(e.TaskQueue)}
		if a.conn.site().HasControl() {
			flags = append(flags, "--control-namespace", a.conn.controlNamespace)
		}
		return start + " a control plane, adding the --providers that your specs use:\n" + a.conn.commandLine("tenure serve", flags...)
	}
}

func (a *app) fate(e *starter.UnavailableError) string {
	switch {
	case !e.MayLandUntil.IsZero():
		return fmt.Sprintf("The command was sent and may still land until %s.\nAfter that it is refused. To see whether it landed: tenure history %s",
			stamp(e.MayLandUntil), shellWord(e.Name))
	case a.accepted[e.Name]:
		return "The command was accepted before the answers stopped, and stays in effect."
	case a.sends:
		return "The command was not sent, and will not land."
	default:
		return ""
	}
}

func (a *app) emergency(silences []*starter.UnavailableError) string {
	name := "NAME"
	if len(silences) == 1 {
		name = cmp.Or(silences[0].Name, name)
	}
	intro := "In an emergency, change routing through Temporal itself"
	if silences[0].Cause == starter.NoTemporal {
		intro += ", once it answers"
	}
	if a.conn.hasCredentialFlags() {
		intro += "\n(add your credentials' flags)"
	}
	const deployment = "temporal worker deployment "
	return strings.Join([]string{
		intro + ":",
		"  # see the routing and the versions",
		a.conn.commandLine(deployment+"describe", "--name", name),
		"  # only if the spec says exclusive",
		a.conn.commandLine(deployment+"manager-identity unset", "--deployment-name", name),
		"  # take the ramp away",
		a.conn.commandLine(deployment+"set-ramping-version", "--deployment-name", name, "--delete"),
		"  # send all new workflows to a build whose workers run",
		a.conn.commandLine(deployment+"set-current-version", "--deployment-name", name, "--build-id", "BUILD"),
	}, "\n")
}

// commandLine is an indented command that reaches the same server as this one.
func (c *connection) commandLine(program string, args ...string) string {
	words := []string{"  " + program}
	for _, arg := range append(args, c.sameServerFlags()...) {
		words = append(words, shellWord(arg))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-]+$`)

// shellWord quotes s so that a POSIX shell reads it as one word.
func shellWord(s string) string {
	if s = terminal.OneLine(s); plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

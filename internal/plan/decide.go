package plan

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/probe"
	"github.com/tenure/tenure/internal/plan/rescue"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// emptyLifetime is how long a workflow waits for its first spec.
const emptyLifetime = time.Hour

// Env is what the operator chose for this control plane.
type Env struct {
	// MaxVersions is the server's limit on the versions of one deployment.
	MaxVersions int
	// Admit says whether the compute is allowed here.
	Admit func(api.Compute) (version.Admission, error)
	// CheckSecrets says why the secrets that a JSON value names could never be read.
	CheckSecrets func(json.RawMessage) error
	// Prometheus is true if checks can query one, and Notify if there is a webhook.
	Prometheus bool
	Notify     bool
}

// Decide takes one turn. It leaves s as it is.
func Decide(s *wire.State, env Env, in wire.Input) wire.Decision {
	t := begin(s, env, in)
	if in.ResetRun != "" && in.ResetRun != t.reset.Run {
		takeReset(t, in)
	}
	excuseOutage(t, in)
	for _, result := range in.Results {
		takeResult(t, result)
	}
	var answers []wire.Answer
	for _, command := range in.Commands {
		answers = append(answers, obey(t, command))
	}

	if t.deletion.Phase() == deletion.Deleted {
		watchDeleted(t)
	}
	lost := slices.IndexFunc(in.Results, func(result wire.Result) bool { return result.IsRunElsewhere })
	switch {
	case lost >= 0 && yieldTo(t, in.Results[lost].Error):
	case t.deletion.Phase() == deletion.Deleted:
		retireVersions(t)
		lookAndTell(t)
	case t.reset.Holds:
		holdAfterReset(t, len(in.Commands) > 0)
		lookAndTell(t)
	case t.isEmpty():
		awaitSpec(t, len(s.Events) == 0, in.Commands)
	default:
		moveTraffic(t)
		watchHealth(t)
		runChecks(t)
		judgeTrials(t)
		version.WakeForWork(t.versions, t.reported, t.versionFacts())
		version.KeepNeededUp(t.versions, t.versionFacts())
		afterRescue(t, t.rescue.Advance(t.rescueFacts()))
		retireVersions(t)
		lookAndTell(t)
		version.DropUnusedSettings(t.versions)
		keepHoldExact(t)
	}
	if t.fx.IsWindingDown() {
		t.cancelReads()
	}
	return t.end(s, answers)
}

// awaitSpec ends a workflow that has no deployment to look after. One that was started for an update
// which changed nothing ends at once: the caller has the answer, and bad input must leave nothing behind.
func awaitSpec(t *turn, first bool, commands []wire.Command) {
	startedInVain := first && len(commands) > 0 && !slices.ContainsFunc(commands, func(c wire.Command) bool { return !c.Update })
	if end := t.fx.Log.Headline().Since.Add(emptyLifetime); t.deletion.IsAsked() || startedInVain || t.fx.Reached(end) {
		t.fx.End()
	} else {
		t.fx.WakeAt(end)
	}
}

func runChecks(t *turn) {
	if id := t.checks.Advance(t.checkFacts()); id != "" {
		t.rollout.NoteGate(api.GateStatus{WorkflowID: id, Verdict: api.VerdictUnknown})
	}
}

func judgeTrials(t *turn) {
	trials := version.JudgeTrials(t.versions, t.probe.LastAt(), t.versionFacts())
	for _, buildID := range trials.Reverted {
		t.followCompute(buildID)
	}
	for _, buildID := range trials.Dropped {
		t.builds.Forget(buildID)
	}
	if trials.WantProbe {
		t.probe.Request()
	}
}

// afterRescue has the retirements look again once a rescue has ended. end is nil if none has.
func afterRescue(t *turn, end *rescue.End) {
	if end == nil {
		return
	}
	if source := t.versions.Get(end.Source); source != nil {
		source.IgnoreEarlierLooks()
	}
	if !end.DryRun {
		t.lookAtAll()
	}
}

func retireVersions(t *turn) {
	if t.deletion.LetsGo() {
		return
	}
	due := version.Retire(t.versions, t.versionFacts())
	// A look that overlaps a routing write proves nothing, so none is started then.
	if wantsLook := len(due) > 0 || t.versions.AwaitsLoad(); wantsLook && !t.fx.Busy(wire.LaneRetire) && t.routing.Known.PendingWrite() == nil {
		t.fx.Start(wire.LaneRetire, wire.Job{Kind: wire.CountPinnedWorkflows, Count: due})
	}
}

// lookAndTell runs the replay, the monitor, the probe and the webhook, which go on whatever else the deployment does.
func lookAndTell(t *turn) {
	t.replays.Advance(t.replayFacts())
	if t.serving.Advance(t.servingFacts()) {
		t.probe.Request()
	}
	if !t.probe.IsPending() && wantsProbeForNote(t.store()) {
		t.probe.Request()
	}
	schedule := wire.ProbeSchedule{Name: t.name, Interval: wire.Policy(t.spec).Probe.Interval.Value()}
	if t.deletion.IsAsked() {
		// The watcher does not count the work of a whole deployment.
		schedule.Interval = effects.Unwatched(schedule.Interval)
	}
	counts := probe.Counts{All: t.versions.ToCount()}
	for _, buildID := range counts.All {
		if t.view() == nil || t.deletion.IsAsked() || !t.versions.Get(buildID).SleepsAndDrains(t.view()) {
			counts.Awake = append(counts.Awake, buildID)
		}
	}
	t.renew = t.probe.Advance(schedule, counts, t.historyEvents)
	t.notify.Advance()
}

// keepHoldExact puts off what falls due just before a hold ends. Temporal lets no
// timer be shorter than about a second, so the hold's own, set after that, would be late.
func keepHoldExact(t *turn) {
	if at, end := t.fx.NextWake(), t.rollout.Clocks().HoldEnd(); at.Before(end) && at.After(end.Add(-health.LookAhead)) {
		t.fx.ReplaceWake(end)
	}
}

// excuseOutage takes the time since the last turn off every deadline, if this
// turn is so late that the control plane or Temporal must have been down. No
// build, setting or rescue is to blame for time in which nobody worked on it.
func excuseOutage(t *turn, in wire.Input) {
	late := !in.Due.IsZero() && t.fx.Now.Sub(in.Due) > effects.Lateness
	for _, lane := range t.fx.Lanes() {
		job := t.fx.Job(lane)
		late = late || t.fx.Now.Sub(job.Started) > job.PollFor+effects.LongestJob+effects.Lateness
	}
	if late && !in.Last.IsZero() {
		t.outage = t.fx.Now.Sub(in.Last)
		t.rollout.Clocks().ExcuseOutage(t.outage)
		t.rescue.ExcuseOutage(t.outage)
		version.ExcuseTrials(t.versions, t.outage)
	}
}

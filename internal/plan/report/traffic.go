package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// The sentences here say how the work of a build turns out, beside that of its baseline.

// Builds names the two builds of a comparison.
type Builds struct{ Target, Baseline string }

func typeName(name string) string { return strconv.Quote(words.Example(name)) }

// whatWentWrong completes "3 of 4".
func whatWentWrong(c wire.Comparison, onlyActivities bool) string {
	workflows := "workflows"
	if c.Type != "" {
		workflows = typeName(c.Type) + " workflows"
	}
	if len(c.Types) > 0 {
		workflows += " of the types " + someTypes(c.Types, len(c.Types))
	}
	switch {
	case onlyActivities:
		return "activity tasks failed"
	case c.Measure == api.MeasureDuration && c.Type == "":
		return workflows + " did not finish in time"
	case c.Measure == api.MeasureDuration:
		return fmt.Sprintf("%s did not finish within %s", workflows, api.Duration(c.Limit))
	case c.Measure == api.MeasureUpgraded:
		return "auto-upgraded " + workflows + " failed or are stuck"
	case c.Measure == api.MeasureWorkflowTasks:
		return workflows + " have a workflow task that keeps failing"
	case c.Measure == api.MeasureActivities:
		return workflows + " have an activity that keeps failing"
	default:
		return workflows + " failed or timed out"
	}
}

// Compared gives the counts of a comparison. tooFew is true if the baseline had too few workflows to go by.
func Compared(c wire.Comparison, next, old api.Sample, b Builds, onlyActivities, tooFew bool) string {
	text := fmt.Sprintf("%d of %d %s on %s", next.Failed, next.Total, whatWentWrong(c, onlyActivities), b.Target)
	if c.IsNew {
		return fmt.Sprintf("%s; %s never ran that type", text, buildName(b.Baseline))
	}
	text += fmt.Sprintf(", against %d of %d on %s", old.Failed, old.Total, buildName(b.Baseline))
	switch {
	case c.Usual > 0:
		return text + ", where they usually take " + Roughly(c.Usual)
	case tooFew:
		return text + ", which is too few to compare with"
	default:
		return text
	}
}

// Roughly keeps two or three digits of a duration.
func Roughly(d time.Duration) string {
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second, 100 * time.Millisecond} {
		if d >= 10*unit {
			return api.Duration(d.Round(unit)).String()
		}
	}
	return api.Duration(max(time.Millisecond, d.Round(time.Millisecond))).String()
}

// TooFewClosed adds to a comparison how many closed workflows a pass takes.
func TooFewClosed(compared string, needed, closed int64) string {
	return fmt.Sprintf("%s; a verdict of Pass needs %d closed workflows, and it has %d", compared, needed, closed)
}

// FailsMost adds to a comparison why it is no pass, though the build is no worse than its baseline.
func FailsMost(compared string, closed int64) string {
	return fmt.Sprintf("%s; %d have closed, and a build that fails most of its work does not pass", compared, closed)
}

// Lagging is for a type with open workflows that are older than usual, and not late yet.
func Lagging(name string, b Builds) string {
	return fmt.Sprintf("%s workflows stay open for longer on %s than they did on %s", typeName(name), b.Target, buildName(b.Baseline))
}

// Slower says that a type takes clearly longer on the target, or returns "".
func Slower(t api.TypeStatus, b Builds) string {
	now, before := time.Duration(t.New.UsualTime), time.Duration(t.Baseline.UsualTime)
	if before == 0 || now < 2*before+time.Second {
		return ""
	}
	return fmt.Sprintf("%s workflows usually take %s on %s, against %s on %s", typeName(t.Type), Roughly(now), b.Target, Roughly(before), buildName(b.Baseline))
}

// Trial says what the baseline did with the work that went wrong on the target.
func Trial(baseline string, old api.Sample) string {
	if old.Total == 0 {
		return "no such work has come for " + buildName(baseline) + " since"
	}
	return fmt.Sprintf("with the traffic back on %s, %d of %d did", buildName(baseline), old.Failed, old.Total)
}

// BothFail is the message of an outage that shows in a comparison.
func BothFail(c wire.Comparison, next, old api.Sample, b Builds, onlyActivities bool) string {
	return Clip(fmt.Sprintf("%d of %d %s on %s, and %d of %d on %s too", next.Failed, next.Total, whatWentWrong(c, onlyActivities), b.Target, old.Failed, old.Total, buildName(b.Baseline)))
}

// NeitherHasWorkers is the message of an outage of the workers.
func NeitherHasWorkers(b Builds) string {
	return fmt.Sprintf("the workers of %s take no tasks, and nothing shows that those of %s take any", b.Target, buildName(b.Baseline))
}

// Outage shows a rollout that waits for an outage to end.
func Outage(deployment, target string, o *wire.Outage) Headline {
	return headline(api.PhaseBlocked, api.ReasonOutage,
		"this looks like an outage, and no fault of %s. The rollout goes on by itself when it is over, or now with %s", target, cli(deployment, "promote")).causedBy(o.Message)
}

// Comparing shows a rollout whose traffic is on the baseline until a doubt is settled.
func Comparing(b Builds, d *wire.Doubt) Headline {
	return headline(api.PhaseVerifying, api.ReasonComparing, "the traffic goes back to %s, to find out whether this is an outage or the fault of %s: %s",
		buildName(b.Baseline), b.Target, withExamples(d.Finding.Message, d.Comparison.Examples))
}

// WeighingReturn shows a build that looks bad on probation, until it is known whether its traffic can go back.
func WeighingReturn(b Builds, d *wire.Doubt) Headline {
	return headline(api.PhaseVerifying, api.ReasonCheckingHealth, "finding out whether the traffic of %s can go back to %s: %s", b.Target, buildName(b.Baseline), d.Finding.Message)
}

func withExamples(message string, workflowIDs []string) string {
	if len(workflowIDs) == 0 {
		return message
	}
	return fmt.Sprintf("%s (such as %s)", message, strings.Join(workflowIDs[:min(len(workflowIDs), 3)], ", "))
}

// TroublePassed is the line for trouble that ended by itself on the target.
func TroublePassed(target string, f api.Finding) api.Event {
	return event(api.EventHealth, target, "%s. The work after that has gone well on %s, so it is judged again", f.Message, target)
}

// OutageEnded is the line for the end of an outage.
func OutageEnded(target string) api.Event {
	return event(api.EventHealth, target, "the outage is over, so %s is judged again", target)
}

// NoWorseAfterAll is the line for a baseline that turns out to do the same.
func NoWorseAfterAll(b Builds, old api.Sample) api.Event {
	return event(api.EventHealth, b.Target, "%s, so %s is no worse, and is judged again", Trial(b.Baseline, old), b.Target)
}

// Unproven names some of the types that a build has yet to prove, of which there are count.
func Unproven(some []string, count int) string {
	if count == 0 {
		return "any work"
	}
	return someTypes(some, count)
}

func someTypes(some []string, count int) string {
	const named = 5
	var names []string
	for _, name := range some[:min(len(some), named)] {
		names = append(names, typeName(name))
	}
	if more := count - len(names); more > 0 {
		names = append(names, words.Count(more, "more type"))
	}
	return strings.Join(names, ", ")
}

// ProbationBegins is the line for a rollout that ends with something left to prove.
func ProbationBegins(target string, proof wire.Proof, until, now time.Time) api.Event {
	return event(api.EventHealth, target, "%s has yet to prove itself with %s, and is judged on that until %s", target, Unproven(proof.Unproven, proof.UnprovenCount), timeOfDay(until, now))
}

// ProbationEnds is the line for the end of that.
func ProbationEnds(target string, proof wire.Proof) api.Event {
	if proof.IsWhole() {
		return event(api.EventHealth, target, "%s has now proven itself with every workflow type", target)
	}
	return event(api.EventHealth, target, "the probation of %s is over, though it has not proven itself with %s", target, Unproven(proof.Unproven, proof.UnprovenCount))
}

// UpgradedStay is why the traffic stays on a build that open auto-upgrade workflows have run on.
func UpgradedStay(open int64, baseline string) string {
	return fmt.Sprintf("it has run %s, which %s may be unable to replay", words.Count(open, "open auto-upgrade workflow"), buildName(baseline))
}

// StayedBefore is why the traffic stays on a build whose predecessor could not give it back either.
func StayedBefore(stayed, baseline string) string {
	return fmt.Sprintf("%s, which came before it, could not return the traffic to %s either", stayed, buildName(baseline))
}

// NothingCameBefore is why the traffic stays on a first build.
const NothingCameBefore = "no other build and no unversioned worker had it before"

// NoWayBack is why the traffic stays on a build whose baseline cannot take it.
func NoWayBack(baseline, cause string) string {
	return Because(buildName(baseline)+" cannot take it back", cause)
}

// FailedOnProbation is the fault of a current build that has failed on probation, and keeps its traffic.
func FailedOnProbation(deployment, target string, d *wire.Doubt) wire.Fault {
	what := fmt.Sprintf("%s is current, and unhealthy: %s. The traffic stays on it, since %s", target, withExamples(d.Finding.Message, d.Comparison.Examples), d.Stays)
	return fault(wire.PartOutcomes, api.ReasonUnhealthy, what,
		"Roll out a fixed build, or go back anyway with "+cli(deployment, "rollback")+onPurpose(d.Finding, d.Comparison.Types))
}

// onPurpose gives the line that allows slowness, or nothing for any other finding. types are those of a finding that is about several.
func onPurpose(f api.Finding, types []string) string {
	if f.Measure != api.MeasureDuration {
		return ""
	}
	if f.Type != "" {
		types = []string{f.Type}
	}
	const mostNamed = 5
	line := "slowdown: 0"
	if len(types) > 0 && len(types) <= mostNamed {
		var entries []string
		for _, name := range types {
			entries = append(entries, typeName(name)+": {slowdown: 0}")
		}
		line = "types: {" + strings.Join(entries, ", ") + "}"
	}
	return "; if that is on purpose, add `" + line + "` under rollout.health"
}

package report

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// JobSummary says in Markdown what a job is about. The Web UI shows it beside the activity's name.
func JobSummary(j *wire.Job) string {
	build := Label(j.BuildID)
	switch {
	case j.Kind == wire.SetRamp && j.BuildID == "" && j.Percent == 0:
		return "take the ramp away"
	case j.Kind == wire.SetRamp:
		return percent(j.Percent) + " to " + buildName(build)
	case j.Kind == wire.SetCurrent:
		return "all traffic to " + buildName(build)
	case j.Kind == wire.SetManager && j.Manager == "":
		return "clear the manager identity"
	case j.Kind == wire.SetManager:
		return "hold the manager identity"
	case j.Kind == wire.FenceRouting:
		return "shut out a write that may still land"
	case j.Kind == wire.ValidateProvider:
		return "probe all versions"
	case j.Kind == wire.ReadRouting && j.PollFor > 0:
		return "wait for the task queues to have the routing"
	case j.Kind == wire.ReadRouting:
		return "see whether anybody has changed it"
	case j.Kind == wire.Replay:
		return "open workflows on " + build
	case j.Kind == wire.EndReplay:
		return "remove the extra workers"
	case j.Kind == wire.StartCheck || j.Kind == wire.AwaitCheck || j.Kind == wire.EndCheck:
		if j.Slot == wire.GateSlot {
			return "the gate"
		}
		return checkName(j.Slot)
	case len(j.Count) == 1:
		return Label(j.Count[0])
	case len(j.Count) > 1:
		return Label(j.Count[0]) + " and " + words.Count(len(j.Count)-1, "other")
	default:
		return build
	}
}

// TimerSummary says in Markdown what is due at the workflow's next wake-up.
func TimerSummary(s *wire.State, at time.Time) string {
	if s.Spec == nil {
		return "wait for a spec"
	}
	if s.ProbeDue().Equal(at) || s.Probe.PutOffTo.Equal(at) || s.Probe.Retry.Next.Equal(at) {
		return "next probe"
	}
	if status := Status(s, nil); status.Until.Equal(at) && status.Step > 0 {
		return fmt.Sprintf("hold step %d at %s", status.Step, percent(status.Percent))
	} else if status.Until.Equal(at) {
		return "bake " + Label(status.Target)
	}
	for _, v := range s.SortedVersions() {
		switch {
		case v.Retry.Next.Equal(at):
			return "try again with " + Label(v.BuildID)
		case v.Retirement.LookAt.Equal(at):
			return "go on retiring " + Label(v.BuildID)
		}
	}
	switch {
	case s.Rescue.Retry.Next.Equal(at):
		return "go on with the rescue"
	case s.Webhook.Retry.Next.Equal(at):
		return "try the webhook again"
	case s.Router.Reads.Next.Equal(at) || s.Router.Writes.Next.Equal(at):
		return "try Temporal again"
	default:
		return fmt.Sprintf("look again: %s (%s)", s.Headline.Phase, s.Headline.Reason)
	}
}

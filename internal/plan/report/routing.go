package report

import (
	"cmp"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

func routing(r wire.Routing) string {
	if !r.HasRamp() {
		return "all traffic to " + buildName(r.Current)
	}
	return fmt.Sprintf("%s to %s, the rest to %s", percent(r.Percent), buildName(r.Ramping), buildName(r.Current))
}

// Routed is the line for a routing write that has landed.
func Routed(write *wire.Job, now wire.Routing, deleting bool) api.Event {
	message := "routed " + routing(now)
	if deleting && now.Current == "" {
		message = "cleared routing for the deletion: no build is current"
	}
	if len(write.Dropped) > 0 {
		message += fmt.Sprintf("; %s does not serve %s", buildName(write.BuildID), queueNames(write.Dropped))
	}
	line := event(api.EventRouted, write.BuildID, "%s", message)
	if line.Percent = new(write.Percent); write.Kind == wire.SetCurrent {
		line.Percent = new(float32(100))
	}
	return line
}

// ManagerSet is the line for a write of the manager identity. previous is another manager that had it.
func ManagerSet(manager, previous string) api.Event {
	switch {
	case previous != "":
		return event(api.EventRouted, "", "took over from manager %q", previous)
	case manager != "":
		return event(api.EventRouted, "", "took the manager identity")
	default:
		return event(api.EventRouted, "", "released the manager identity")
	}
}

// OtherManager blocks a deployment whose routing Temporal lets only somebody else change.
func OtherManager(deployment, manager string) Headline {
	return headline(api.PhaseBlocked, api.ReasonOtherManager,
		"%q holds the manager identity, so Tenure cannot change routing: have it let go, or use %s", manager, cli(deployment, "takeover"))
}

// Person returns the name to show for an identity, which may be empty.
func Person(identity string) string { return Clip(cmp.Or(identity, "somebody")) }

// RoutingChanged is the line for a change that somebody else made.
func RoutingChanged(now wire.Routing, who string) api.Event {
	return api.Event{Kind: api.EventRoutingChanged, By: who, Message: "routing was changed through Temporal: " + routing(now)}
}

// PropagationTimedOut tells that Tenure has stopped waiting for routing to reach every task queue.
func PropagationTimedOut(now wire.Routing) api.Event {
	return event(api.EventWarning, "", "Temporal routes %s, but after %s has not confirmed that every task queue has the change, so Tenure goes on without waiting longer",
		routing(now), api.Duration(wait.PropagationTime))
}

// PropagationMisreported tells that the task queues contradict Temporal's description.
func PropagationMisreported() api.Event {
	return event(api.EventWarning, "", "Temporal reports that routing is still propagating, but every task queue has it: going on")
}

// StaleAfterFence is the fault of a fence that returned an old view.
const StaleAfterFence = "Temporal still shows the routing from before the last change"

// CallFault is the stored text of a call's fault.
func CallFault(job *wire.Job, fault string) string { return fmt.Sprintf("%s: %s", job.Kind, fault) }

// KeepsFailing is the line for a call to Temporal that has failed for a while.
func KeepsFailing(job *wire.Job, fault string) api.Event {
	return event(api.EventWarning, job.BuildID, "%s keeps failing and will be tried again: %s", job.Kind, fault)
}

// LeftQueues tells of task queues that a return to an earlier build left with no current version.
func LeftQueues(buildID string, queues []string) api.Event {
	return api.Event{Kind: api.EventWarning, BuildID: buildID, Notify: api.NotifyBlocked, Message: Clip(fmt.Sprintf(
		"going back to %s left %s with no current version: new work there waits until a build that polls it is rolled out", buildName(buildID), queueNames(queues)))}
}

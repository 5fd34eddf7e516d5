package workflows

import (
	"time"

	"github.com/tenure/tenure/internal/plan"
	"github.com/tenure/tenure/internal/plan/wire"
)

// These are the jobs of a rollout, which brings the target up, verifies it, ramps,
// promotes or withdraws. Routing gets one write at a time:
//
//	SetComputeProvider -> AwaitWorkers -> (Replay) -> (gate)
//	                   -> AwaitWorkers -> SetRamp -> (hold) -> ...
//	                   -> AwaitWorkers -> SetCurrent -> (bake)
//
// CheckHealth and the user's checks run beside every hold, pause and bake. A
// rescue and the webhook have lanes of their own, and never touch routing.
//
// A write that sends traffic to a build starts only in the turn in which
// AwaitWorkers saw that build poll. Each carries the conflict token of the view
// that it was decided on, so it cannot overwrite a change that Tenure has not
// seen. After a write whose outcome is unknown, FenceRouting comes before all else.

const (
	routingTimeout = 20 * time.Second
	// awaitTimeout is on top of the time that the activity may poll for.
	awaitTimeout   = 40 * time.Second
	computeTimeout = time.Minute
	rescueTimeout  = 2 * time.Minute
	notifyTimeout  = time.Minute
)

func (d *deployment) startRolloutJob(c call) pending {
	s, job := d.state, c.job
	switch job.Kind {
	case wire.SetComputeProvider:
		return execute(c, computeTimeout, plan.VersionRequest(s, job), asWrite)
	case wire.AwaitWorkers:
		return execute(c, awaitTimeout, plan.AwaitRequest(s, job), func(r *wire.Result) *wire.Readiness { return &r.Readiness })
	case wire.SetRamp, wire.SetCurrent, wire.SetManager:
		return execute(c, routingTimeout, plan.RoutingRequest(s, job), asWrite)
	case wire.FenceRouting:
		return execute(c, routingTimeout, plan.RoutingRequest(s, job), asView)
	case wire.ReadRouting:
		return execute(c, routingTimeout, plan.DeploymentRequest(s, job), asView)
	case wire.CreateDeployment, wire.DeleteDeployment:
		return execute(c, routingTimeout, plan.DeploymentRequest(s, job), asWrite)
	case wire.Replay, wire.EndReplay:
		return execute(c, awaitTimeout, plan.ReplayRequest(s, job), func(r *wire.Result) *wire.Replayed { return &r.Replayed })
	case wire.CheckHealth:
		return execute(c, lookTimeout, plan.HealthRequest(s, job), func(r *wire.Result) *wire.Traffic { return &r.Traffic })
	case wire.StartCheck, wire.EndCheck:
		return execute(c, routingTimeout, plan.RunRequest(s, job), asWrite)
	case wire.AwaitCheck:
		return execute(c, routingTimeout, plan.RunRequest(s, job), func(r *wire.Result) *wire.Outcome { return &r.Outcome })
	case wire.CountStranded, wire.RescueWorkflows:
		return execute(c, rescueTimeout, plan.RescueRequest(s, job), func(r *wire.Result) *wire.Batch { return &r.Batch })
	case wire.Notify:
		return execute(c, notifyTimeout, plan.NotifyRequest(s, job), func(r *wire.Result) *wire.Delivery { return &r.Delivery })
	case wire.CountOpenWorkflows:
		return execute(c, routingTimeout, plan.DeploymentRequest(s, job), func(r *wire.Result) *int64 { return &r.Open })
	default:
		return nil
	}
}

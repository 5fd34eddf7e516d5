package api

import "encoding/json"

// APIVersion is the only value that [Spec.APIVersion] may have.
const APIVersion = "tenure/v1"

// Spec says which build a Worker Deployment should run, where, and how traffic
// gets to it. It is the argument of [CommandApply].
type Spec struct {
	// APIVersion is the version of this format.
	//
	//schema:default APIVersion
	//schema:only APIVersion
	APIVersion string `json:"apiVersion,omitempty"`
	// Name names the Worker Deployment. It may have ASCII letters, digits, _, - and /.
	//
	//schema:name
	Name string `json:"name"`
	// BuildID is the build to roll out. It may have ASCII letters, digits, ., _ and -. It is required,
	// unless it is derived from an image or given with --build-id.
	//
	//schema:buildId
	BuildID string `json:"buildId,omitempty"`
	// TaskQueues are the queues that the build must poll before it gets traffic. The default is the
	// current version's queues.
	//
	//schema:taskQueues
	TaskQueues []string `json:"taskQueues,omitempty"`
	// Compute names exactly one provider, which runs the workers, and holds its settings.
	Compute Compute `json:"compute"`
	// Rollout says how traffic moves to the build.
	Rollout Rollout `json:"rollout,omitzero"`
	// Probe says how live versions are checked.
	Probe Probe `json:"probe,omitzero"`
	// Retire says when old versions are removed. A version with open work always stays.
	Retire Retire `json:"retire,omitzero"`
	// Scale says how many workers a version has.
	Scale Scale `json:"scale,omitzero"`
	// Exclusive makes Tenure hold Temporal's manager identity, so that nobody else can change routing.
	//
	//schema:default false
	Exclusive bool `json:"exclusive,omitempty"`
	// Request applies to this one submission, and is not part of the live spec.
	Request Request `json:"request,omitzero"`
}

// Compute names one provider and holds its settings, which only that provider
// interprets. Its JSON form is an object with the provider's name as its one key.
type Compute struct {
	Provider string
	Settings json.RawMessage
}

// Strategy is how traffic moves to a new build.
type Strategy string

// The strategies.
const (
	// StrategyManual starts the workers and waits for a promote.
	StrategyManual Strategy = "manual"
	// StrategyAllAtOnce makes the build current as soon as its workers poll.
	StrategyAllAtOnce Strategy = "allAtOnce"
	// StrategyProgressive ramps through the steps first.
	StrategyProgressive Strategy = "progressive"
)

// Rollout is the policy for moving traffic to the build.
//
//schema:strategy
type Rollout struct {
	// Strategy is allAtOnce to make the build current once its workers poll, progressive to ramp through
	// the steps first, or manual to wait for 'tenure promote'. The default is progressive if there are
	// steps, otherwise allAtOnce.
	//
	//schema:choices strategies
	Strategy Strategy `json:"strategy,omitempty"`
	// Steps are the stages of a progressive rollout, in rising order.
	//
	//schema:maxItems maxSteps
	Steps []Step `json:"steps,omitempty"`
	// Deadline is how long the workers have to start, and the gate to pass, before the rollout fails.
	// Holds and pauses do not count.
	//
	//schema:default defaultDeadline
	//schema:positive
	Deadline *Duration `json:"deadline,omitempty"`
	// Bake is how long after promotion a failed check or an abort still returns the traffic to the
	// previous build.
	//
	//schema:default defaultBake
	Bake *Duration `json:"bake,omitempty"`
	// Probation is how long, at most, unproven workflow types are still judged after the rollout is Ready.
	// 0s turns it off, and is the default if bake is 0s.
	//
	//schema:default defaultProbation
	Probation *Duration `json:"probation,omitempty"`
	// DropTaskQueues are queues that this build stops serving on purpose. * matches any text.
	//
	//schema:taskQueues
	DropTaskQueues []string `json:"dropTaskQueues,omitempty"`
	// TakeTaskQueues are queues that this deployment takes from another on purpose. * matches any text.
	//
	//schema:taskQueues
	TakeTaskQueues []string `json:"takeTaskQueues,omitempty"`
	// Replay tests the build on the open workflows that it would inherit, before it gets traffic.
	Replay Replay `json:"replay,omitzero"`
	// Gate is a workflow that must pass on the new build before it gets traffic.
	Gate *Gate `json:"gate,omitempty"`
	// Health says how the build is judged by its traffic.
	Health Health `json:"health,omitzero"`
}

// Step is one stage of a progressive rollout.
type Step struct {
	// Percent is the share of new workflows that start on the build. 10 and 10% are the same. At 0 it gets
	// only workflows that are sent to it explicitly.
	//
	//schema:percent
	Percent float32 `json:"percent"`
	// Hold is how long the step lasts.
	//
	//schema:default Duration(0)
	Hold Duration `json:"hold,omitzero"`
	// Approve makes the step wait for 'tenure promote' after its hold.
	//
	//schema:default false
	Approve bool `json:"approve,omitempty"`
}

// Probe is the policy for checking live versions.
type Probe struct {
	// Interval is the longest time between two checks, and at least 1s.
	//
	//schema:default defaultProbeInterval
	//schema:positive
	Interval *Duration `json:"interval,omitempty"`
}

// Retire is the policy for taking superseded versions out. Both delays count
// from Drained, and neither applies to a build that never took traffic.
type Retire struct {
	// ScaleDownAfter is how long a drained version keeps its workers.
	//
	//schema:default defaultScaleDownAfter
	ScaleDownAfter *Duration `json:"scaleDownAfter,omitempty"`
	// DeleteAfter is how long a drained version keeps its record and its compute. It cannot be less than
	// scaleDownAfter.
	//
	//schema:default defaultDeleteAfter
	DeleteAfter *Duration `json:"deleteAfter,omitempty"`
	// Keep is how many previously current builds are kept, scaled down.
	//
	//schema:default 0
	//schema:minimum 0
	//schema:maximum maxKeep
	Keep int `json:"keep,omitempty"`
}

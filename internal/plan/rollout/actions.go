package rollout

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Facts is what a rollout needs to know of the rest of the deployment.
type Facts struct {
	Deployment string
	Spec       *api.Spec
	// View is fresh, and no earlier write can still land. SeenSinceStart is true if it was read after the rollout began.
	View           *wire.View
	SeenSinceStart bool
	// Propagated is true if the wait for the last change to reach every task queue is over.
	Propagated bool
	// Refusal is why the last routing write was turned down, if it was, and Retry says when the next may be tried.
	Refusal wire.Refusal
	Retry   wire.Backoff

	Target, Fallback Build
	// Current is nil unless Tenure manages the current build. CurrentQueues are the names of its queues, if those are known.
	Current       *wire.Version
	CurrentQueues []string
	// HasSlot is true if the target can start within the limit of MaxVersions.
	HasSlot     bool
	MaxVersions int
	// Freeze is set if one keeps the target from getting traffic.
	Freeze wire.Freeze
	// LastGood is the build to fall back to, if that is not the current one.
	LastGood string
	// Doubt and Outage are what health has found, or nil. OnProbation is true if it found the doubt after the rollout had
	// ended. OpenUpgraded then counts the open auto-upgrade workflows that have run on the target, once that is known.
	Doubt        *wire.Doubt
	Outage       *wire.Outage
	OnProbation  bool
	OpenUpgraded *int64
	// Stayed is a build since the baseline that failed on probation, and could not give the traffic back to it.
	Stayed string
	// HealthCleared is true if health does not stand in the way of ending the present step or the bake.
	HealthCleared bool
	// GateRunning is true while a job looks after the gate, and GateFault is an error that has kept it from running for a while.
	GateRunning bool
	GateFault   string
	// LookNow is true if a person or a provider has asked for a look at once.
	LookNow bool
}

// Build is what is known of a build that may be given traffic.
type Build struct {
	ID string
	// Version is nil if Tenure does not manage the build.
	Version *wire.Version
	// BeingWritten is true while a write to it is in flight, and Serves if it has traffic or may have at any moment.
	BeingWritten, Serves bool
	// Mark is why it is marked as bad, if it is.
	Mark string
	// Look is set only if a look at its workers has ended in this turn, and nothing has changed since that began.
	Look *Look
}

// Look is a look at a build's workers.
type Look struct {
	Job   *wire.Job
	Found wire.Readiness
}

// Action is something that a rollout asks of the other machines. They are carried out in order.
type Action interface{ isAction() }

type (
	// Again asks for another call of Advance with new facts, since the actions before it change them.
	Again struct{}
	// Read asks for a look in the rollout lane.
	Read struct{ Job wire.Job }
	// Write asks for a write in the rollout lane, in place of any look.
	Write struct{ Job wire.Job }
	// SlowDown keeps a read that brought no news from being repeated at once.
	SlowDown struct{ Read *wire.Job }
	// WatchRouting has routing read now and then, since a person may end the wait through Temporal.
	WatchRouting struct{}
	// AwaitPropagation waits for routing to reach every task queue, and shows a headline meanwhile if it has one.
	AwaitPropagation struct{ Meanwhile report.Headline }
	// StartWorkers brings the target up.
	StartWorkers struct{}
	// TakeOver asks for a pool of a build to keep its share of the workers whose traffic it gains.
	TakeOver struct {
		BuildID, Pool string
		Share, Of     int
	}
	// WorkersPoll says that the target's workers were seen to poll these queues, for the first time.
	WorkersPoll struct{ Queues []wire.QueueID }
	// NewStage has health judge the next step or the bake afresh.
	NewStage struct{}
	// JudgeHealth asks for the verdict on a step or a bake whose hold is over.
	JudgeHealth struct{ Stage report.Stage }
	// MarkReady records that the target's rollout has ended well.
	MarkReady struct{}
	// Stay says that the traffic stays on a target that has failed on probation, and why.
	Stay struct{ Why string }
	// MarkBad keeps the target from being rolled out again by accident.
	MarkBad struct{ Why string }
)

func (Again) isAction()            {}
func (Read) isAction()             {}
func (Write) isAction()            {}
func (SlowDown) isAction()         {}
func (WatchRouting) isAction()     {}
func (AwaitPropagation) isAction() {}
func (StartWorkers) isAction()     {}
func (TakeOver) isAction()         {}
func (WorkersPoll) isAction()      {}
func (NewStage) isAction()         {}
func (JudgeHealth) isAction()      {}
func (MarkReady) isAction()        {}
func (Stay) isAction()             {}
func (MarkBad) isAction()          {}

package api

import "time"

// Phase is where a deployment stands.
type Phase string

// The phases.
const (
	PhaseStarting          Phase = "Starting"
	PhaseVerifying         Phase = "Verifying"
	PhaseRamping           Phase = "Ramping"
	PhaseAwaitingPromotion Phase = "AwaitingPromotion"
	PhaseBaking            Phase = "Baking"
	PhasePaused            Phase = "Paused"
	PhaseBlocked           Phase = "Blocked"
	PhaseReady             Phase = "Ready"
	PhaseDegraded          Phase = "Degraded"
	PhaseFailed            Phase = "Failed"
	PhaseDeleting          Phase = "Deleting"
)

// Reason is one word for why a deployment is in its phase. Later releases may
// add more.
type Reason string

// The reasons.
const (
	ReasonNoSpec             Reason = "NoSpec"
	ReasonStartingWorkers    Reason = "StartingWorkers"
	ReasonWaitingForPollers  Reason = "WaitingForPollers"
	ReasonWaitingForCapacity Reason = "WaitingForCapacity"
	ReasonReplay             Reason = "Replay"
	ReasonGate               Reason = "Gate"
	ReasonCheckingHealth     Reason = "CheckingHealth"
	ReasonComparing          Reason = "Comparing"
	ReasonRouting            Reason = "Routing"
	ReasonHolding            Reason = "Holding"
	ReasonApproval           Reason = "Approval"
	ReasonManual             Reason = "Manual"
	ReasonBaking             Reason = "Baking"
	ReasonWithdrawing        Reason = "Withdrawing"
	ReasonCurrent            Reason = "Current"
	ReasonRolledBack         Reason = "RolledBack"

	ReasonPausedByCommand   Reason = "PausedByCommand"
	ReasonFrozen            Reason = "Frozen"
	ReasonRoutingChanged    Reason = "RoutingChanged"
	ReasonNotEnoughEvidence Reason = "NotEnoughEvidence"
	ReasonWorkflowReset     Reason = "WorkflowReset"

	ReasonOtherManager      Reason = "OtherManager"
	ReasonMissingTaskQueues Reason = "MissingTaskQueues"
	ReasonTaskQueueOwned    Reason = "TaskQueueOwned"
	ReasonVersionLimit      Reason = "VersionLimit"
	ReasonDeploymentLimit   Reason = "DeploymentLimit"
	ReasonHealthUnknown     Reason = "HealthUnknown"
	ReasonOutage            Reason = "Outage"
	ReasonNoFallback        Reason = "FallbackNotReady"

	ReasonNoWorkers            Reason = "NoWorkers"
	ReasonQueueNotPolled       Reason = "QueueNotPolled"
	ReasonQueueRoutedElsewhere Reason = "QueueRoutedElsewhere"
	ReasonWorkflowTasksFailing Reason = "WorkflowTasksFailing"

	ReasonAborted          Reason = "Aborted"
	ReasonDeadlineExceeded Reason = "DeadlineExceeded"
	ReasonComputeRejected  Reason = "ComputeRejected"
	ReasonValidationFailed Reason = "ValidationFailed"
	ReasonReplayFailed     Reason = "ReplayFailed"
	ReasonGateFailed       Reason = "GateFailed"
	ReasonUnhealthy        Reason = "Unhealthy"

	ReasonOpenWorkflows    Reason = "OpenWorkflows"
	ReasonRetiringVersions Reason = "RetiringVersions"
	ReasonDeleted          Reason = "Deleted"
	ReasonOrphaned         Reason = "Orphaned"
)

// Status is what a deployment is doing and why.
type Status struct {
	Name string `json:"name"`
	// Revision rises with each accepted change. It is the conflict token.
	Revision int64 `json:"revision"`
	// Rollout identifies the latest rollout: it is the revision that began it.
	Rollout int64     `json:"rollout"`
	Phase   Phase     `json:"phase"`
	Reason  Reason    `json:"reason"`
	Since   time.Time `json:"since"`
	// Message says what is awaited and what would move it on.
	Message string `json:"message"`
	// Warnings are faults that do not change the phase.
	Warnings []string `json:"warnings,omitempty"`
	// Suspected is a fault of the current build that Tenure has only just seen. Within
	// seconds it either ends or makes the deployment Degraded.
	Suspected string `json:"suspected,omitempty"`
	// Failure says why the latest rollout failed, while the phase is Degraded and not Failed.
	Failure string `json:"failure,omitempty"`

	Target string `json:"target"`
	// Current and Ramping are empty for unversioned workers.
	Current string  `json:"current"`
	Ramping string  `json:"ramping"`
	Percent float32 `json:"percent"`

	// Steps are those of the latest rollout, and Step counts from 1 the one that it
	// is at. Step is 0 before the first and after the last.
	Steps []Step `json:"steps,omitempty"`
	Step  int    `json:"step,omitempty"`
	// Until is when the hold or the bake ends, while its clock runs.
	Until  time.Time     `json:"until,omitzero"`
	Replay *ReplayStatus `json:"replay,omitempty"`
	Gate   *GateStatus   `json:"gate,omitempty"`
	Health *HealthStatus `json:"health,omitempty"`
	Rescue *RescueStatus `json:"rescue,omitempty"`

	// Frozen is true from a pause with no rollout under way until the next resume.
	Frozen bool `json:"frozen,omitempty"`
	// Owner is that of the last apply that named one. Differs is true if a rollback, or somebody else's
	// spec, has since replaced what it applied.
	Owner   Owner `json:"owner,omitzero"`
	Differs bool  `json:"differs,omitempty"`
	// Probing is true while a probe is asked for or under way.
	Probing bool `json:"probing,omitempty"`
	// Versions are the deployment's versions, oldest first.
	Versions []VersionStatus `json:"versions"`
}

// VersionState is Temporal's status of a version.
type VersionState string

// The states of a version.
const (
	// StateNotRegistered is a version of which Temporal has no record.
	StateNotRegistered VersionState = "NotRegistered"
	StateCreated       VersionState = "Created"
	StateInactive      VersionState = "Inactive"
	StateRamping       VersionState = "Ramping"
	StateCurrent       VersionState = "Current"
	StateDraining      VersionState = "Draining"
	StateDrained       VersionState = "Drained"
	// StateUnknown is a status that this release does not know.
	StateUnknown VersionState = "Unknown"
)

// VersionStatus is one version of a deployment.
type VersionStatus struct {
	BuildID string       `json:"buildId"`
	State   VersionState `json:"state"`
	// Managed is false for a version that Tenure leaves alone until a person
	// retires it.
	Managed  bool   `json:"managed"`
	Provider string `json:"provider,omitempty"`
	// OnDemand is true if Temporal starts the workers when there are tasks.
	OnDemand bool `json:"onDemand,omitempty"`
	// Marked says why the build cannot be rolled out until a retry.
	Marked string `json:"marked,omitempty"`
	// Pinned is the last count of open workflows pinned to the version. It is
	// absent if there is none: only superseded versions are counted.
	Pinned *int64 `json:"pinned,omitempty"`
	// Workers is absent if Tenure does not run the version's workers, or none stands by.
	Workers *Workers `json:"workers,omitempty"`
	// Pools has the workers by pool, if the version's settings name pools.
	Pools []PoolStatus `json:"pools,omitempty"`
	// Asleep is true if the version waits with no worker until it has work.
	Asleep bool `json:"asleep,omitempty"`
	// Saved is how many workers it has lost by shrinking. Sizing says why a version with no pools has its size,
	// unless that is simply what its settings give.
	Saved  int    `json:"saved,omitempty"`
	Sizing string `json:"sizing,omitempty"`
	// WaitingFor is what holds up the version's retirement, and Since from when.
	WaitingFor string     `json:"waitingFor,omitempty"`
	Since      time.Time  `json:"since,omitzero"`
	Validation Validation `json:"validation,omitzero"`
}

// PoolStatus is one pool of a version. Asleep, Saved and Sizing are as in [VersionStatus].
type PoolStatus struct {
	Name       string   `json:"name"`
	TaskQueues []string `json:"taskQueues,omitempty"`
	Workers    Workers  `json:"workers"`
	Asleep     bool     `json:"asleep,omitempty"`
	Saved      int      `json:"saved,omitempty"`
	Sizing     string   `json:"sizing,omitempty"`
}

// Workers counts a version's workers.
type Workers struct {
	Desired int `json:"desired"`
	Ready   int `json:"ready"`
}

// Validation is the result of the last probe of a version's provider.
type Validation struct {
	// ErrorMessage is empty if the probe passed.
	ErrorMessage  string    `json:"errorMessage"`
	LastCheckTime time.Time `json:"lastCheckTime"`
	// Inconclusive is true if the error is the probe's own, and says nothing about the version.
	Inconclusive bool `json:"inconclusive,omitempty"`
	// Note says what a weaker probe than the usual one left out.
	Note string `json:"note,omitempty"`
}

// EventKind says what an event is about. Later releases may add more.
type EventKind string

// The kinds of event.
const (
	// EventAccepted and EventRefused record commands.
	EventAccepted EventKind = "Accepted"
	EventRefused  EventKind = "Refused"
	// EventStarted begins the rollout that it names.
	EventStarted EventKind = "Started"
	// EventProgress is a change of phase, or of what the rollout waits for.
	EventProgress EventKind = "Progress"
	// EventRouted is a routing change that Tenure made.
	EventRouted EventKind = "Routed"
	// EventRoutingChanged is a routing change that somebody else made.
	EventRoutingChanged EventKind = "RoutingChanged"

	// EventReady, EventFailed and EventSuperseded end the rollout that the event names.
	EventReady      EventKind = "Ready"
	EventFailed     EventKind = "Failed"
	EventSuperseded EventKind = "Superseded"

	// EventResized is a version that shrinks, sleeps, wakes or grows. EventCannotWake is one that was woken and has no worker.
	EventResized    EventKind = "Resized"
	EventCannotWake EventKind = "CannotWake"

	// EventDegraded and EventRecovered say that the current build cannot do some of its work, and that it can again.
	EventDegraded  EventKind = "Degraded"
	EventRecovered EventKind = "Recovered"

	// EventHealth is a replay or a gate that passed, a step that ended on thin evidence, or a turn in the judging of a build.
	EventHealth EventKind = "Health"
	// EventComputeSet and EventComputeFailed end a set-compute-provider.
	EventComputeSet    EventKind = "ComputeSet"
	EventComputeFailed EventKind = "ComputeFailed"
	EventRescue        EventKind = "Rescue"

	EventScaledDown     EventKind = "ScaledDown"
	EventVersionDeleted EventKind = "VersionDeleted"
	EventRetired        EventKind = "Retired"
	EventRevived        EventKind = "Revived"
	EventRepaired       EventKind = "Repaired"
	EventValidation     EventKind = "Validation"
	EventWarning        EventKind = "Warning"
)

// Event is one line of a deployment's history.
type Event struct {
	// Seq counts a deployment's events from 1.
	Seq      int64     `json:"seq"`
	Time     time.Time `json:"time"`
	Kind     EventKind `json:"kind"`
	Revision int64     `json:"revision"`
	// Rollout is the value that [Status.Rollout] had.
	Rollout int64   `json:"rollout,omitempty"`
	Phase   Phase   `json:"phase,omitempty"`
	Command Command `json:"command,omitempty"`
	BuildID string  `json:"buildId,omitempty"`
	// Percent is set if Tenure has routed traffic. It is the share of new workflows that the build has from then on.
	Percent *float32 `json:"percent,omitempty"`
	Message string   `json:"message"`
	// By and Reason are as the sender reported them.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Notify is set if the event is for the control plane's webhook.
	Notify NotificationType `json:"notify,omitempty"`
}

// Progress is a status together with the events that led to it.
type Progress struct {
	Status Status  `json:"status"`
	Events []Event `json:"events"`
}

package api

import (
	"encoding/json"
	"time"
)

// Command is the name of a signal, and of the update that does the same. Each
// takes one JSON argument, which may be left out if it would be empty.
type Command string

// The commands, with the type of their argument where it is not [Plain].
const (
	CommandApply    Command = "apply"   // [Spec]
	CommandPromote  Command = "promote" // [Promote]
	CommandPause    Command = "pause"
	CommandResume   Command = "resume"
	CommandAbort    Command = "abort"
	CommandRetry    Command = "retry"    // [Retry]
	CommandRollback Command = "rollback" // [Rollback]
	CommandProbe    Command = "probe"
	CommandRestart  Command = "restart"
	CommandTakeover Command = "takeover"
	CommandRetire   Command = "retire" // [RetireVersion]
	CommandWake     Command = "wake"   // [Wake]
	CommandDelete   Command = "delete" // [Delete]

	CommandSetCompute Command = "set-compute-provider" // [SetCompute]
	CommandRescue     Command = "rescue"               // [Rescue]
	CommandAdopt      Command = "adopt"                // [Adopt]
)

// Request is the envelope that any command's argument may carry.
type Request struct {
	// ID identifies the command, so that a repeat is applied only once.
	//
	//schema:maxLength maxRequestIDBytes
	ID string `json:"id,omitempty"`
	// By names the sender in the history. Tenure does not verify it.
	//
	//schema:maxLength maxRequestByBytes
	By string `json:"by,omitempty"`
	// Reason is shown in the history.
	//
	//schema:maxLength maxReasonBytes
	Reason string `json:"reason,omitempty"`
	// IfRevision refuses the command unless the deployment is at this revision. Revision 0 is a
	// deployment that has had no spec.
	//
	//schema:minimum 0
	IfRevision *int64 `json:"ifRevision,omitempty"`
	// IfTarget refuses the command unless the latest rollout is for this build.
	//
	//schema:buildId
	IfTarget string `json:"ifTarget,omitempty"`
	// Sequence refuses the command if a higher one was accepted before.
	//
	//schema:minimum 0
	Sequence *int64 `json:"sequence,omitempty"`
	// ExpiresAt refuses the command if it is read after this time, as in 2026-01-05T10:00:00Z.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Owner refuses the command if the deployment has another owner. Otherwise an apply records this
	// owner.
	Owner Owner `json:"owner,omitzero"`
}

// Owner is what keeps a deployment's spec and applies each change to it, such as a WorkerRollout resource.
type Owner struct {
	// Name identifies the owner.
	//
	//schema:maxLength maxOwnerBytes
	Name string `json:"name"`
	// Digest is the owner's fingerprint of the spec.
	//
	//schema:maxLength maxOwnerBytes
	Digest string `json:"digest,omitempty"`
}

// Plain is the argument of a command that needs nothing but the envelope.
type Plain struct {
	Request Request `json:"request,omitzero"`
}

// Promote ends the present step, approval or bake.
type Promote struct {
	// Full skips all remaining steps and makes the target current.
	Full    bool    `json:"full,omitempty"`
	Request Request `json:"request,omitzero"`
}

// Retry clears the mark on a build that failed, was aborted or was rolled back.
type Retry struct {
	// BuildID defaults to the build that last failed or was rolled back from,
	// which is then rolled out again. Any other build only loses its mark.
	BuildID string  `json:"buildId,omitempty"`
	Request Request `json:"request,omitzero"`
}

// Rollback returns traffic to a build that was current before.
type Rollback struct {
	// To defaults to the build that was current before the target.
	To      string  `json:"to,omitempty"`
	Request Request `json:"request,omitzero"`
}

// RetireVersion retires one version without the delays and with every check.
type RetireVersion struct {
	BuildID string  `json:"buildId"`
	Request Request `json:"request,omitzero"`
}

// Delete ends a deployment: it waits for open workflows, unroutes, retires
// every version and deletes the Worker Deployment.
type Delete struct {
	// Orphan only lets go: routing, versions and workers stay as they are.
	Orphan bool `json:"orphan,omitempty"`
	// Force does not wait for open workflows, and so strands them.
	Force   bool    `json:"force,omitempty"`
	Request Request `json:"request,omitzero"`
}

// SetCompute creates or replaces the compute of one version. It changes no routing.
type SetCompute struct {
	BuildID string  `json:"buildId"`
	Compute Compute `json:"compute"`
	Request Request `json:"request,omitzero"`
}

// Adopt hands Tenure a deployment whose workers run already. It takes over from
// any other manager, and neither writes to the compute nor changes routing. The
// compute must carry Tenure's mark by then.
type Adopt struct {
	// Spec becomes the live spec. Its build must be the current one.
	Spec Spec `json:"spec"`
	// Versions are the other builds.
	Versions []AdoptedVersion `json:"versions,omitempty"`
	// Home is where the sender found the compute, as the provider names it.
	Home string `json:"home,omitempty"`
	// DryRun makes every check and changes nothing.
	DryRun  bool    `json:"dryRun,omitempty"`
	Request Request `json:"request,omitzero"`
}

// AdoptedVersion is a build with the settings from which its workers can be rebuilt.
type AdoptedVersion struct {
	BuildID string  `json:"buildId"`
	Compute Compute `json:"compute"`
	// Stopped is true if it has been scaled down.
	Stopped bool `json:"stopped,omitempty"`
}

// Receipt is an update's answer to a command that was accepted.
type Receipt struct {
	Name     string `json:"name"`
	Revision int64  `json:"revision"`
	// Changed is false if the deployment already was as the command asks.
	Changed bool `json:"changed"`
	// Rollout is the value of [Status.Rollout] after the command.
	Rollout int64 `json:"rollout"`
	// Event is the sequence number of the last event before the command.
	Event   int64  `json:"event"`
	Message string `json:"message"`
}

// RefusalCode says what kind of refusal it was.
type RefusalCode string

// The kinds of refusal.
const (
	// RefusedInvalid is a malformed argument, or a spec that this control
	// plane cannot run.
	RefusedInvalid RefusalCode = "Invalid"
	// RefusedCondition is a failed ifRevision or ifTarget.
	RefusedCondition RefusalCode = "ConditionFailed"
	// RefusedSequence is a sequence below the last one.
	RefusedSequence RefusalCode = "Superseded"
	// RefusedExpired is a command that was read after its expiresAt.
	RefusedExpired RefusalCode = "Expired"
	// RefusedState is a sound command that the deployment's state does not allow.
	RefusedState RefusalCode = "NotAllowed"
)

// Refusal says why a command changed nothing.
type Refusal struct {
	Code    RefusalCode `json:"code"`
	Message string      `json:"message"`
	// Field is the path of the field at fault, such as "compute.process", if
	// there is one.
	Field string `json:"field,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }

// Preview says what applying a spec would do.
type Preview struct {
	Name string `json:"name"`
	// Refusal is set if the spec would be refused.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Message is what the receipt would say.
	Message string        `json:"message,omitempty"`
	Changes []FieldChange `json:"changes"`
	// Warnings say what is known to block the rollout, though the spec would be accepted.
	Warnings []string `json:"warnings,omitempty"`
}

// FieldChange is one difference between two specs. From and To are empty
// where the field is absent.
type FieldChange struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from,omitempty"`
	To    json.RawMessage `json:"to,omitempty"`
}

package wire

import (
	"encoding/json"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// Priority is the part of a job's input that lets its calls skip the queue for the
// control plane's share of Temporal's rate limits.
type Priority struct {
	Urgent bool `json:"urgent,omitempty"`
}

// IsUrgent lets the activities ask any input that has a Priority.
func (h Priority) IsUrgent() bool { return h.Urgent }

// DeploymentRequest is the input of a job on the whole deployment.
type DeploymentRequest struct {
	Priority
	Deployment string        `json:"deployment"`
	PollFor    time.Duration `json:"patience,omitempty"`
	// Scope is for CountOpenWorkflows.
	Scope Scope `json:"scope,omitzero"`
}

// RoutingRequest is the input of a write that Temporal's conflict token guards.
type RoutingRequest struct {
	Priority
	Deployment          string  `json:"deployment"`
	BuildID             string  `json:"buildId,omitempty"`
	Percent             float32 `json:"percent,omitempty"`
	Manager             string  `json:"manager,omitempty"`
	IgnoreMissingQueues bool    `json:"ignoreMissingQueues,omitempty"`
	Token               []byte  `json:"token"`
	Identity            string  `json:"identity"`
}

// FencePrefix begins the identity under which FenceRouting writes.
const FencePrefix = protocol.Identity + "/fence-"

// AwaitRequest is the input of AwaitWorkers.
type AwaitRequest struct {
	Priority
	Deployment string     `json:"deployment"`
	Version    VersionRef `json:"version"`
	Needs      Needs      `json:"needs,omitzero"`
	// Known is the message of the last verdict. The activity returns as soon as
	// it has another, and at the latest after PollFor.
	Known   string        `json:"known,omitempty"`
	PollFor time.Duration `json:"patience,omitempty"`
	// View, if set, may stand in for a new description of the deployment. The write
	// that follows carries its token, so Temporal refuses that if it is out of date.
	View *View `json:"view,omitempty"`
}

// LookRequest is the input of a look.
type LookRequest struct {
	Deployment string   `json:"deployment"`
	Places     []Place  `json:"places,omitempty"`
	Count      []string `json:"count,omitempty"`
	// Confirm names the builds whose absence from the view takes a second call.
	Confirm  []string     `json:"confirm,omitempty"`
	Validate []Validation `json:"validate,omitempty"`
	// Inspect names the builds that get a closer look if nothing is pinned to them.
	Inspect []string `json:"inspect,omitempty"`
	// Marker asks whether the visibility store shows the workflow's marker.
	Marker bool `json:"marker,omitempty"`
	// Deletion, if set, asks for the open work of the whole deployment. It is the last
	// scope that a look found, which stands in once no version is current.
	Deletion *Scope `json:"deletion,omitempty"`
	// Serving, if set, asks whether the current build can do its work.
	Serving *ServingRequest `json:"serving,omitempty"`
	// Probation, if set, asks for [Traffic.Digest].
	Probation *HealthRequest `json:"probation,omitempty"`
	// Loads asks for the work on the pools that Tenure sizes.
	Loads []LoadRequest `json:"loads,omitempty"`
	// ReadNote and WriteNote are only for the workflow's own probe.
	ReadNote  bool         `json:"readNote,omitempty"`
	WriteNote *NoteRequest `json:"writeNote,omitempty"`
	// Only limits the look to some of its parts. Zero is all of them.
	Only Parts `json:"only,omitempty"`
}

// Place is where a provider that cannot search everywhere has put compute.
type Place struct {
	Provider string `json:"provider"`
	Name     string `json:"name"`
}

// Validation asks whether a live version can run workers. For workers that
// Tenure does not run, the answer is whether they poll their queues.
type Validation struct {
	Version VersionRef `json:"version"`
	Queues  []QueueID  `json:"queues,omitempty"`
}

// VersionRequest is the input of a write to one version.
type VersionRequest struct {
	Deployment string     `json:"deployment"`
	Version    VersionRef `json:"version"`
	Serial     int64      `json:"serial"`
	// Settings, Warm and Fresh are for SetComputeProvider.
	Settings json.RawMessage `json:"settings,omitempty"`
	Warm     bool            `json:"warm,omitempty"`
	Fresh    bool            `json:"fresh,omitempty"`
	Restarts int             `json:"restarts,omitempty"`
	// Sizes are for it too, by pool. One that is left out has the size of its settings.
	Sizes map[string]Resize `json:"sizes,omitempty"`
	// Previous are the settings that on-demand compute has had so far, for
	// ScaleDown and for a SetComputeProvider that replaces them.
	Previous json.RawMessage `json:"previous,omitempty"`
	// Unconfirmed forbids a SetComputeProvider to replace another build.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// OnTrial extends that to any other settings, which the workflow may have to put back.
	OnTrial bool `json:"onTrial,omitempty"`
	// SkipDrainage is for the DeleteVersion of a forced deletion.
	SkipDrainage bool `json:"skipDrainage,omitempty"`
}

// NotifyRequest is the input of Notify.
type NotifyRequest struct {
	Deployment string      `json:"deployment"`
	Events     []api.Event `json:"events"`
}

// Delivery is how far Notify got.
type Delivery struct {
	Done int64 `json:"done,omitempty"`
	// Error is why the rest is left, and Rejected why one was given up.
	Error    string `json:"error,omitempty"`
	Rejected string `json:"rejected,omitempty"`
}

// HandOverRequest is the input of HandOver.
type HandOverRequest struct {
	Spec api.Spec `json:"spec"`
}

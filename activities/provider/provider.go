package provider

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tenure/tenure/api"
)

// Provider is one value that a spec's compute may have.
type Provider interface {
	// Name is the provider's key under compute.
	Name() string
	// Check says whether the settings are sound and the operator allows them.
	// It decides whether an apply is accepted and runs inside a workflow task,
	// so it must do no I/O and must not block.
	Check(settings json.RawMessage) error
}

// Runner is a provider that starts and stops workers. It marks all that it
// creates with the [Owner] and the build id, and touches nothing else.
type Runner interface {
	Provider
	// Home identifies the place where this provider's compute lives, such as a
	// cluster. It stays the same across restarts. Tenure calls no other method
	// for a version that lives in another home.
	Home(ctx context.Context) (string, error)
	// Ensure makes a version's compute what the workload says, without waiting
	// for workers to start or stop. It returns the version's artifact. If its
	// error is [Permanent], compute that existed is as it was.
	Ensure(ctx context.Context, w Workload) (artifact string, err error)
	// Observe lists all compute that carries the owner's mark. If it cannot be
	// sure that the list is whole, it fails. Only a [Placer] is given places,
	// out of those of the versions that Tenure remembers.
	Observe(ctx context.Context, owner Owner, places ...string) ([]Compute, error)
	// Validate says whether the version's compute, as it exists, can run workers.
	// An error means that it cannot, unless it is [Inconclusive]. The note, which
	// status shows, says what a weaker check than the usual one left out.
	Validate(ctx context.Context, v Version) (note string, err error)
	// Remove deletes a version's compute, after which Observe no longer lists
	// it. Compute that does not exist is no error. Compute that still has
	// workers is: Remove then changes nothing.
	Remove(ctx context.Context, v Version) error
}

// Watcher is a runner that sees changes as they happen.
type Watcher interface {
	// Watch calls changed whenever a worker becomes ready, crashes or vanishes,
	// until ctx ends. changed does not block.
	Watch(ctx context.Context, changed func(Owner)) error
}

// Archiver is a runner whose Remove leaves behind what it would need to bring
// the same code back, for a rollback or for a workflow that turns up late.
type Archiver interface {
	// Discard deletes that too. Tenure calls it after Remove, when it forgets
	// the build. A build of which nothing is left is no error.
	Discard(ctx context.Context, v Version) error
}

// Placer is a runner whose settings choose where a version's compute goes, such
// as a region, out of more places than it could search. A version never moves.
type Placer interface {
	// Place names the place for settings that have passed Check, under the same
	// rules as Check. The name is stored, and people read it.
	Place(settings json.RawMessage) string
}

// Recaller is a runner that keeps a version's settings with its compute. Tenure asks
// for them before it first writes a version, and writes nothing if they are another
// build's. That protects the versions of a control workflow that was terminated.
type Recaller interface {
	// Recall returns what the last Ensure asked of the version's compute, in whichever
	// place that is. It returns nil if there is no compute, or its settings are lost.
	Recall(ctx context.Context, v Version) (*Recalled, error)
}

// Pooler is a runner whose versions may have several pools, and that takes a [Resize] for each.
//
// Ensure, Validate and Remove are called for one pool at a time, which [Version.Pool] names, and Observe lists each
// pool by itself. The settings are always those of the whole version. Discard is given no pool, and covers all.
// If Recall is given none, it answers for any one of them.
type Pooler interface {
	// Pools returns those of settings that have passed Check, in the order of their names, and under the
	// same rules as Check. Settings that name none have one, with no name.
	Pools(settings json.RawMessage) []api.Pool
}

// Recalled is the part of a [Workload] that a [Recaller] keeps.
type Recalled struct {
	Settings json.RawMessage
	Place    string
	Restarts int
	// Artifact is the code that the version runs, if the provider can name it.
	Artifact string
}

// Owner is one Worker Deployment.
type Owner struct {
	// Namespace is the Temporal namespace.
	Namespace  string
	Deployment string
}

// Version is one build of a deployment.
type Version struct {
	Owner
	BuildID string
	// Pool is empty unless a [Pooler] has named one.
	Pool string
	// Place is what a [Placer] named for this version.
	Place string
	// Artifact is what the last Ensure returned, or else [Compute.Artifact]: the
	// provider's own name for the exact code of this version, such as a digest.
	// Ensure never runs other code under it, unless [Workload.Fresh] is set. It is
	// empty again when a person replaces the settings; if the new ones fail, the
	// next Ensure carries the old settings and the old artifact.
	Artifact string
	// Serial rises with each write to this version. A write can land after its
	// caller gave up and sent the next one, so Ensure and Remove fail, changing
	// nothing, if [Version.IsOvertakenBy] the serial of compute that still exists.
	Serial int64
}

// IsOvertakenBy reports whether the write comes too late for compute that has the given serial. Tenure's serials
// are never far ahead of the time in microseconds. One that is came from elsewhere, and must not lock the version.
func (v Version) IsOvertakenBy(applied int64) bool {
	return applied > v.Serial && applied < time.Now().Add(time.Hour).UnixMicro()
}

// Size is how many workers a version should have.
type Size int

// The sizes.
const (
	// Zero stops the workers gracefully and keeps the rest of the compute. It
	// creates nothing.
	Zero Size = iota
	// Full is as many workers as the settings ask for.
	Full
)

// Workload is the compute that a version should have.
type Workload struct {
	Version
	Size Size
	// Settings have passed Check, or are those that a [Recaller] has shown the version to have. If nil, the existing compute keeps its own.
	Settings json.RawMessage
	// Previous is set only for [Compute.OnDemand]: the settings that the compute has
	// had so far, when Settings replace them or the size is Zero.
	Previous json.RawMessage
	// Restarts rises each time that a person asks for the workers to be
	// replaced. A change replaces them, keeping some up meanwhile if it can.
	Restarts int
	// Warm asks for at least one worker, even if an autoscaler would allow none.
	// It is set while the version is about to take traffic, or may take it back.
	Warm bool
	// AtLeast keeps an autoscaler from going below that count. It is at most [Compute.Most].
	AtLeast int
	// Resize, if set, takes the place of the count in the settings.
	Resize *Resize
	// Fresh asks for the code to be taken from its source again. It is set only
	// for a build that has never polled, so no workflow depends on the old code.
	Fresh bool
}

// Compute is what exists for one version, or for one pool of it.
type Compute struct {
	BuildID string
	Pool    string
	// Place is where a [Placer] found it.
	Place string
	// OnDemand says that Temporal starts the workers when there are tasks, so
	// that none stands by. Desired is then 1 at [Full] and 0 at [Zero], Running
	// and Ready are 0, and Validate decides whether the version can take traffic.
	// Deleting the version's record in Temporal may take such compute with it.
	OnDemand bool
	// Elastic says that the compute is at [Full] and an autoscaler owns the count,
	// so that a Desired of 0 is no fault.
	Elastic bool
	// Incomplete says that a part without which workers cannot start is missing,
	// and that Ensure would put it back.
	Incomplete bool
	// Artifact is for a provider that learns which code a version has only from its
	// running workers. Tenure keeps it if Ensure returned none. Unpinned says that
	// new workers could get other code until Ensure is called with this artifact.
	Artifact string
	Unpinned bool
	// Full is the count in the settings, for compute that can take a [Resize]. Resized says that the last Ensure had one.
	Full    int
	Resized bool
	// Most is the maximum of an autoscaler, for compute that can take [Workload.AtLeast].
	Most int
	// Desired is how many workers there should be.
	Desired int
	// Running counts every worker that exists, those starting or stopping too.
	// Zero confirms that none is left.
	Running int
	// Ready counts the workers that have started and stayed up.
	Ready int
	// ReadySince is when the oldest ready worker started. Temporal lists a
	// poller for minutes after it died; an older poll than this proves nothing.
	ReadySince time.Time
	// Problem is why a desired worker is not ready, if the cause is known: an
	// exit status and the last output, say. It holds no counter or clock, so it
	// changes only when the cause does.
	Problem string
}

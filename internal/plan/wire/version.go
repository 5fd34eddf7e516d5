package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

// Stage is how far a version is on its way out.
type Stage int

// The stages, in the order of retirement. Package version says which may follow which.
const (
	// StageUp: the workers should run.
	StageUp Stage = 1
	// StageStopped: the workers were told to stop, or were never started.
	StageStopped Stage = 2
	// StageDeleted: Temporal's record is gone, and the compute is still there.
	StageDeleted Stage = 3
	// StageRemoved: the compute is gone too. This is the tombstone.
	StageRemoved Stage = 4
	// StageArchived: only the settings are kept, for a rollback or a retry.
	StageArchived Stage = 5
)

// stageNames are how stages are stored. Unlike numbers they leave room for a stage
// between two others, and a release that does not know one cannot take it for the last.
var stageNames = []string{StageUp: "up", StageStopped: "stopped", StageDeleted: "deleted", StageRemoved: "removed", StageArchived: "archived"}

// MarshalText implements [encoding.TextMarshaler].
func (s Stage) MarshalText() ([]byte, error) { return []byte(stageNames[s]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Stage) UnmarshalText(text []byte) error {
	i := slices.Index(stageNames, string(text))
	if i < 0 {
		return fmt.Errorf("this release of Tenure does not know the stage %q: run the release that wrote it, or a later one", text)
	}
	*s = Stage(i)
	return nil
}

// Setup is what a version runs on.
type Setup struct {
	// Provider is empty for a record that a person handed over. Runs is true if
	// the provider starts and stops the workers.
	Provider string `json:"provider,omitempty"`
	Runs     bool   `json:"runs,omitempty"`
	Place    string `json:"place,omitempty"`
	Artifact string `json:"artifact,omitempty"`
	// Settings is a key of [State.Settings]. It and Fingerprint are empty for a
	// version that was found and never applied.
	Settings    string `json:"settings,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// PoolSettings are what the settings say of each pool. They are nil for a provider that has no pools.
	PoolSettings []api.Pool `json:"poolSettings,omitempty"`
	// Unconfirmed is true from a version's first settings until its provider has taken
	// them. An earlier control workflow may have left another build under the same id.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// Version is a version that Tenure manages.
type Version struct {
	BuildID string    `json:"buildId"`
	Added   time.Time `json:"added"`
	Stage   Stage     `json:"stage"`
	StageAt time.Time `json:"stageAt"`

	Setup
	Home           string   `json:"home,omitempty"`
	TaskQueues     []string `json:"taskQueues,omitempty"`
	DropTaskQueues []string `json:"dropTaskQueues,omitempty"`
	Restarts       int      `json:"restarts,omitempty"`
	Fresh          bool     `json:"fresh,omitempty"`
	// Warm is true if the last write asked for a worker whatever an autoscaler says.
	Warm bool `json:"warm,omitempty"`
	// Pools are those that its settings name, and any other that its provider has shown.
	Pools []Pool `json:"pools,omitempty"`
	// Range is from its spec, and holds for each pool that has neither a count nor a range of its own.
	Range Range `json:"range,omitzero"`
	// KnownQueues are the names of its task queues, as a look at its load last found them.
	KnownQueues []string `json:"knownQueues,omitempty"`
	// AwakeUntil keeps a worker up in each pool, whatever else says so.
	AwakeUntil time.Time `json:"awakeUntil,omitzero"`
	// FoundAt is when its compute was found, or the workflow was reset.
	FoundAt time.Time `json:"foundAt,omitzero"`
	// Standby keeps a version that set-compute-provider brought up, until it gets
	// traffic, another build is applied, or a person retires it.
	Standby bool   `json:"standby,omitempty"`
	Trial   *Trial `json:"trial,omitempty"`

	// NeedsWrite is true if the compute may not be at full size with these settings.
	NeedsWrite bool `json:"dirty,omitempty"`
	// Barrier is the lowest id of a job that can have seen the last write.
	Barrier int64   `json:"barrier,omitempty"`
	Retry   Backoff `json:"trouble,omitzero"`
	// Rejected is true if the provider says that trying again cannot help.
	Rejected bool `json:"rejected,omitempty"`
	// NoRoomAt is when the provider refused the last SetComputeProvider, if that was for a limit.
	NoRoomAt time.Time `json:"noRoomAt,omitzero"`
	// MayExist is true once compute may have been made. NeverCreated is true if none has, and
	// its place cannot be observed either: a mistyped one would otherwise be in doubt for ever.
	MayExist     bool `json:"touched,omitempty"`
	NeverCreated bool `json:"void,omitempty"`

	Workers    api.Workers    `json:"workers,omitzero"`
	OnDemand   bool           `json:"onDemand,omitempty"`
	Elastic    bool           `json:"elastic,omitempty"`
	Problem    string         `json:"problem,omitempty"`
	Queues     []QueueID      `json:"queues,omitempty"`
	Validation api.Validation `json:"validation,omitzero"`
	Pinned     *int64         `json:"pinned,omitempty"`
	// Registered is true from seeing a record until knowing that it is gone.
	// EverRegistered stays true.
	Registered     bool `json:"registered,omitempty"`
	EverRegistered bool `json:"everRegistered,omitempty"`
	// RoutedAt is when its present record was first seen with traffic.
	RoutedAt time.Time `json:"routedAt,omitzero"`
	WasReady bool      `json:"wasReady,omitempty"`

	// Inherited is true for a tombstone of a deleted deployment that had this name.
	// Leftover is such a tombstone of the same build id, whose code must be discarded.
	Inherited bool        `json:"inherited,omitempty"`
	Leftover  *VersionRef `json:"leftover,omitempty"`

	// SkipDelays skips the delays and the keep policy, and no check.
	SkipDelays bool       `json:"hurry,omitempty"`
	Retirement Retirement `json:"retirement,omitzero"`
}

// HasCompute reports whether the provider may have something of this version.
func (v *Version) HasCompute() bool { return v.Runs && !v.NeverCreated }

// LacksRoom reports whether a provider's limit keeps the version from starting.
func (v *Version) LacksRoom() bool {
	return v.Stage == StageUp && !v.NoRoomAt.IsZero() && v.Retry.Error != ""
}

// Trial is a set-compute-provider whose settings have yet to prove themselves.
type Trial struct {
	Since time.Time `json:"since"`
	// Excused is the time since then in which the control plane was down.
	Excused time.Duration `json:"excused,omitempty"`
	// WrittenAt is when the provider took the settings.
	WrittenAt time.Time `json:"writtenAt,omitzero"`
	// Old is what comes back into force if they fail.
	Old Setup `json:"old,omitzero"`
	// Woke is true if the version was not up, and was started for these settings.
	Woke bool `json:"woke,omitempty"`
}

// Retirement is where a version that is no longer needed stands.
type Retirement struct {
	Begun bool `json:"begun,omitempty"`
	// KeepUp is true if the last look found a reason to keep the workers up.
	KeepUp     bool      `json:"held,omitempty"`
	WaitingFor string    `json:"waitingFor,omitempty"`
	Kind       WaitKind  `json:"kind,omitempty"`
	Since      time.Time `json:"since,omitzero"`
	// LookAt is when the version is next looked at, unless a probe comes first. Zero
	// leaves it to the probe. A time here would change with every probe, and every
	// change of the state is recorded and billed.
	LookAt time.Time `json:"lookAt,omitzero"`
	// IdleSince is when it was first seen drained with nothing pinned to it.
	IdleSince    time.Time `json:"idleSince,omitzero"`
	MissingSince time.Time `json:"missingSince,omitzero"`
	// Quiet follows its workers from their last possible task. HadWork is true if
	// workflows were seen pinned to it, which Temporal's record need not show.
	Quiet   Quiet `json:"quiet,omitzero"`
	HadWork bool  `json:"hadWork,omitempty"`
	// NoHeartbeats is true if its workers may run activities and send no heartbeats.
	NoHeartbeats bool `json:"unheard,omitempty"`
}

// WaitKind says what a retirement waits for. A wait lasts for as long as its kind
// stays the same, whatever numbers or errors its text has.
type WaitKind string

// The kinds of wait.
const (
	WaitPinned     WaitKind = "pinned"
	WaitActivities WaitKind = "activities"
	WaitSchedule   WaitKind = "schedule"
	WaitDrainage   WaitKind = "drainage"
	WaitManager    WaitKind = "manager"
	WaitRescue     WaitKind = "rescue"
	// WaitPolicy is one that the spec asks for.
	WaitPolicy WaitKind = "policy"
	// WaitAnswer is for a clear answer from Temporal or the provider, to a read or
	// to a write that has failed before.
	WaitAnswer WaitKind = "answer"
	// WaitWrite is for the first try at a write, and WaitWorkers for workers to stop.
	WaitWrite   WaitKind = "write"
	WaitWorkers WaitKind = "workers"
)

// Quiet follows workers from the last moment at which they can have been given a
// task. Only evidence from after that moment shows that they have none.
type Quiet struct {
	// Since is that moment. It is zero while tasks may still arrive.
	Since time.Time `json:"since,omitzero"`
	// Heard is true once any of the workers has sent a heartbeat.
	Heard bool `json:"heard,omitempty"`
	// SilentSince is when Temporal first listed fewer workers than are ready. It keeps
	// its list in memory, so after a restart live workers are missing for a while.
	SilentSince time.Time `json:"silentSince,omitzero"`
}

// VersionRef tells an activity which version it is about and who runs it.
type VersionRef struct {
	BuildID string `json:"buildId"`
	// Provider is empty if Tenure does not run the version's workers.
	Provider string `json:"provider,omitempty"`
	Home     string `json:"home,omitempty"`
	Place    string `json:"place,omitempty"`
	Artifact string `json:"artifact,omitempty"`
	// Pools is nil if its one pool has no name.
	Pools []string `json:"pools,omitempty"`
}

// RefTo returns the reference to a build. v is nil if Tenure does not manage it.
func RefTo(buildID string, v *Version) VersionRef {
	if v == nil || !v.Runs {
		return VersionRef{BuildID: buildID}
	}
	return VersionRef{BuildID: buildID, Provider: v.Provider, Home: v.Home, Place: v.Place, Artifact: v.Artifact, Pools: v.PoolNames()}
}

func (s Stage) String() string { return stageNames[s] }

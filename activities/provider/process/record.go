package process

import (
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

const (
	recordFile = "state.json"
	// mostWorkers is the most that a spec can ask for.
	mostWorkers = 100
	// fallbackStopTimeout is for workers whose settings were lost with their record.
	fallbackStopTimeout = 30 * time.Second
)

// state is what was last asked of a version.
type state string

const (
	stateFull state = "full"
	stateZero state = "zero"
	// stateRemoved keeps only the program and the logs, for a revival.
	stateRemoved state = "removed"
	// stateLost is a version whose workers outlived their record. It is never
	// stored, and its workers are left alone until Ensure says what they should do.
	stateLost state = "lost"
)

// identity is a version's exact name, and the state folder that it belongs to.
type identity struct {
	Format     int    `json:"format"`
	Home       string `json:"home"`
	Namespace  string `json:"namespace"`
	Deployment string `json:"deployment"`
	BuildID    string `json:"buildId"`
	Pool       string `json:"pool,omitempty"`
}

func (id identity) owner() provider.Owner {
	return provider.Owner{Namespace: id.Namespace, Deployment: id.Deployment}
}

func (id identity) folder() string {
	return folderName(provider.Version{Owner: id.owner(), BuildID: id.BuildID, Pool: id.Pool})
}

// record is the content of recordFile: all that is known of one version, or of one pool of it.
type record struct {
	identity
	State    state        `json:"state"`
	Serial   int64        `json:"serial"`
	Restarts int          `json:"restarts"`
	Settings *api.Process `json:"settings,omitempty"`
	// AllPools are the settings of the whole version, if Settings are those of one pool.
	AllPools *api.Process `json:"allPools,omitempty"`
	Program  *program     `json:"program,omitempty"`
	// ResizedTo takes the place of the settings' count, if it is set.
	ResizedTo *int `json:"resizedTo,omitempty"`
	// Events rises with each thing that Watch reports, so that every control
	// plane on the folder reports it, whichever of them saw it first.
	Events   int64      `json:"events"`
	Replicas []*replica `json:"replicas,omitempty"`
	// runs is the artifact that the marks of a lost version's workers name. It is never saved.
	runs string
}

// replica is the place of one worker. It lasts across that worker's crashes.
type replica struct {
	// Number names the log.
	Number int `json:"number"`
	// Revision is the record's revision when the replica was added.
	Revision string `json:"revision"`
	// Leaving says that the replica ends with its present worker.
	Leaving bool    `json:"leaving,omitempty"`
	Worker  *worker `json:"worker,omitempty"`
	// Crashes counts the failures since the last stable run.
	Crashes int       `json:"crashes,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Failure lasts until a worker is ready again.
	Failure *failure `json:"failure,omitempty"`
}

// worker is one run of the program: a process and its process group.
type worker struct {
	// ID is random, and is in the worker's mark.
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	Boot    string    `json:"boot"`
	// PID is zero from just before the process starts until just after.
	PID int `json:"pid,omitempty"`
	// Birth is the process's start time on the kernel's own clock.
	Birth uint64 `json:"birth,omitempty"`
	// Youngest is the latest birth seen in the group while it was known to be ours.
	Youngest uint64 `json:"youngest,omitempty"`
	Ready    bool   `json:"ready,omitempty"`
	// KillAt is set once the worker has been told to end, or has crashed.
	KillAt time.Time `json:"killAt,omitzero"`
	Killed bool      `json:"killed,omitempty"`
	// LogOffset is where this run's output begins.
	LogOffset int64 `json:"logOffset,omitempty"`
	// Secrets stamps the files that the worker's secrets came from.
	Secrets string `json:"secrets,omitempty"`
}

func (r *replica) ready() bool {
	return !r.Leaving && r.Worker != nil && r.Worker.Ready
}

// exists reports whether there is compute, as Observe means it.
func (r *record) exists() bool { return r != nil && r.State != stateRemoved }

func (r *record) desired() int {
	if r.State != stateFull {
		return 0
	}
	if r.ResizedTo != nil {
		return min(max(*r.ResizedTo, 0), mostWorkers)
	}
	return r.Settings.Replicas
}

func (r *record) stopTimeout() time.Duration {
	if r.Settings == nil {
		return fallbackStopTimeout
	}
	return r.Settings.StopTimeout.Value()
}

// revision sums up what a worker is started with. Workers of another revision
// are replaced, so a change to this function restarts every user's workers.
func (r *record) revision() string {
	if r.State != stateFull {
		return ""
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(r.Settings.Env)) {
		env = append(env, name, r.Settings.Env[name].Literal, r.Settings.Env[name].Secret)
	}
	return hash(r.Program.Artifact, strconv.Itoa(r.Restarts), r.Settings.Dir, hash(r.Settings.Command...), hash(env...))
}

// sound reports whether the record can be acted on. A pid of 1 matters most:
// to signal its group would be to signal every process.
func (r *record) sound(folder string) bool {
	if r.Home == "" || r.folder() != folder || r.Program != nil && !r.Program.sound() {
		return false
	}
	for _, each := range r.Replicas {
		if each == nil || each.Worker != nil && (each.Worker.PID < 0 || each.Worker.PID == 1) {
			return false
		}
	}
	if r.State == stateFull {
		return r.Program != nil && r.Settings != nil && len(r.Settings.Command) > 0
	}
	return r.State == stateZero || r.State == stateRemoved
}

// readRecord also returns the file's bytes, to tell later whether to write it.
func (s *store) readRecord(folder string) (*record, []byte, error) {
	var rec record
	data, err := readStored(s.path(folder, recordFile), &rec, func() bool { return rec.sound(folder) })
	if err != nil {
		return nil, nil, err
	}
	return &rec, data, nil
}

// records yields the records that can be read, without their locks. It is for
// callers to whom a record that is left out is no loss.
func (s *store) records() iter.Seq2[string, *record] {
	return func(yield func(string, *record) bool) {
		folders, _ := s.folders()
		for _, folder := range folders {
			if rec, _, err := s.readRecord(folder); err == nil && !yield(folder, rec) {
				return
			}
		}
	}
}

func (s *store) lacksRecord(folder string) bool {
	_, err := os.Stat(s.path(folder, recordFile))
	return errors.Is(err, fs.ErrNotExist)
}

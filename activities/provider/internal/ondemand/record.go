package ondemand

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	// markKey and the JSON of mark are stored in Temporal. Any change but a new optional field needs a new format.
	markKey    = "tenure.compute"
	markFormat = 1
	// madeKey holds the ids of the groups that Tenure made, as a JSON list.
	madeKey = "tenure.compute.groups"

	// stallTime is how long a task may wait, with none being taken, before it is worth a word.
	stallTime = time.Minute

	// A config counts as gone once configTries descriptions, configPause apart, have all lacked it.
	configTries = 3
	configPause = 300 * time.Millisecond
)

// mark says that a version's compute config is Tenure's. Where it is stored
// says for which namespace, deployment and build.
type mark struct {
	Format   int    `json:"format"`
	Provider string `json:"provider"`
	Place    string `json:"place,omitempty"`
	Serial   int64  `json:"serial"`
	Full     bool   `json:"full"`
	Restarts int    `json:"restarts,omitempty"`
	// Floors are the least counts that scalers had before they were lowered, by group.
	Floors map[string]int64 `json:"floors,omitempty"`
	// Public are digests of the strings in the details that are no secrets.
	Public []string `json:"public,omitempty"`
	// Settings are those that the groups were made from, with secrets by their names.
	Settings json.RawMessage `json:"settings,omitempty"`
}

// Record is what Temporal has of one version.
type Record struct {
	BuildID string
	// Groups are the scaling groups that Tenure made, and Foreign all others.
	Groups, Foreign Groups
	// Registered is true once a worker has polled.
	Registered bool
	// Ours is true if the version carries the mark of the client's provider.
	Ours bool

	exists bool
	mark   mark
	// listed are the ids of Tenure's groups as stored, or nil if there is no list.
	// made is the same, unless [Record.assume] has supplied one.
	listed, made []string
	// stalled is a task queue whose tasks nobody takes, if the read looked for one.
	stalled string
}

// Place is the one that was given when the version was marked.
func (r Record) Place() string { return r.mark.Place }

// HasCompute reports whether the version has a group of ours.
func (r Record) HasCompute() bool { return r.Ours && len(r.Groups) > 0 }

// IsFull reports whether the version has compute and was last set to [provider.Full].
func (r Record) IsFull() bool { return r.HasCompute() && r.mark.Full }

func (r Record) checkSerial(v provider.Version) error {
	if r.Ours && v.IsOvertakenBy(r.mark.Serial) {
		return fmt.Errorf("a later write to the compute of %s has been applied, so this one is dropped", v.BuildID)
	}
	return nil
}

// lacksItsConfig reports whether the mark says that a config was set, and the description has none.
func (r Record) lacksItsConfig() bool {
	return r.Ours && (r.mark.Full || len(r.mark.Public) > 0) && len(r.Groups)+len(r.Foreign) == 0
}

// read returns an empty record for a version that Temporal does not have.
//
// Temporal gets the config from a workflow of its own, and describes a version with no config if that
// query finds nothing, which can happen for a moment after an update. Believing it at once would fail
// a good build, or leave a config behind. So a config that should be there is asked for again.
func (c *Client) read(ctx context.Context, v provider.Version, withStats bool) (Record, error) {
	for tries := 1; ; tries++ {
		r, err := c.describe(ctx, v, withStats)
		if err != nil || !r.lacksItsConfig() || tries == configTries {
			return r, err
		}
		if err := sleep.For(ctx, configPause); err != nil {
			return r, err
		}
	}
}

func (c *Client) describe(ctx context.Context, v provider.Version, withStats bool) (Record, error) {
	r := Record{BuildID: v.BuildID}
	resp, err := call(ctx, c, c.service.DescribeWorkerDeploymentVersion, &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: v.Namespace, DeploymentVersion: version(v), ReportTaskQueueStats: withStats,
	})
	if errchain.Has[*serviceerror.NotFound](err) {
		return r, nil
	}
	info := resp.GetWorkerDeploymentVersionInfo()
	if err == nil && info == nil {
		err = errors.New("the answer from Temporal is empty")
	}
	if err != nil {
		return r, fmt.Errorf("describe version %s: %w", v.BuildID, err)
	}
	r.exists, r.Foreign = true, info.GetComputeConfig().GetScalingGroups()
	for _, queue := range resp.GetVersionTaskQueues() {
		r.Registered = true
		stats := queue.GetStats()
		if stats.GetApproximateBacklogCount() > 0 && stats.GetApproximateBacklogAge().AsDuration() > stallTime && stats.GetTasksDispatchRate() == 0 {
			r.stalled = max(r.stalled, queue.GetName())
		}
	}
	entries := info.GetMetadata().GetEntries()
	stored := entries[markKey]
	if stored == nil {
		return r, nil
	}
	if json.Unmarshal(stored.GetData(), &r.mark) != nil || r.mark.Format != markFormat {
		return r, fmt.Errorf("the metadata entry %s of version %s cannot be read: run the release of Tenure that wrote it, or a later one", markKey, v.BuildID)
	}
	if r.Ours = r.mark.Provider == c.provider; !r.Ours {
		return r, nil
	}
	if list := entries[madeKey]; list != nil && json.Unmarshal(list.GetData(), &r.listed) != nil {
		return r, fmt.Errorf("the metadata entry %s of version %s is not a list of group ids: correct it in Temporal", madeKey, v.BuildID)
	}
	r.Groups, r.Foreign = r.Foreign, nil
	r.assume(r.listed)
	r.assume(c.GroupIDs)
	return r, nil
}

// writeMark replaces the record's mark and its list of groups, unless they are the same.
func (c *Client) writeMark(ctx context.Context, v provider.Version, r *Record, m mark, made []string) error {
	m.Format, m.Provider, m.Place, m.Serial = markFormat, c.provider, v.Place, v.Serial
	// A mark always has a JSON form.
	data, _ := json.Marshal(m)
	if old, _ := json.Marshal(r.mark); string(old) == string(data) && slices.Equal(r.listed, made) {
		return nil
	}
	entries := map[string]*commonpb.Payload{markKey: Payload(data)}
	if made != nil {
		list, _ := json.Marshal(made)
		entries[madeKey] = Payload(list)
	}
	defer c.seen.forget(v)
	_, err := call(ctx, c, c.service.UpdateWorkerDeploymentVersionMetadata, &workflowservice.UpdateWorkerDeploymentVersionMetadataRequest{
		Namespace: v.Namespace, DeploymentVersion: version(v), Identity: protocol.Identity,
		UpsertEntries: entries,
	})
	if err != nil {
		return fmt.Errorf("mark version %s: %w", v.BuildID, err)
	}
	r.mark, r.listed, r.made, r.Ours = m, made, made, true
	return nil
}

func (c *Client) removeMark(ctx context.Context, v provider.Version) error {
	defer c.seen.forget(v)
	_, err := call(ctx, c, c.service.UpdateWorkerDeploymentVersionMetadata, &workflowservice.UpdateWorkerDeploymentVersionMetadataRequest{
		Namespace: v.Namespace, DeploymentVersion: version(v), Identity: protocol.Identity, RemoveEntries: []string{markKey, madeKey},
	})
	if err != nil {
		return fmt.Errorf("unmark version %s: %w", v.BuildID, err)
	}
	return nil
}

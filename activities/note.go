package activities

import (
	"context"
	"encoding/json"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// keepNote reads or writes the [wire.Note], if a probe asks for that. To write it twice does no harm.
func (a *activities) keepNote(ctx context.Context, req wire.LookRequest) (result wire.NoteResult) {
	ctx, cancel := context.WithTimeout(ctx, validateTime)
	defer cancel()
	var err error
	switch {
	case req.ReadNote:
		result.Found, err = a.readNote(ctx, req.Deployment)
	case req.WriteNote != nil:
		err = a.temporal.writeNote(ctx, req.Deployment, req.WriteNote)
		result.Written = &wire.Noted{Digest: req.WriteNote.Note.Digest(), On: req.WriteNote.On, Failed: err != nil}
	}
	if err != nil {
		result.Error = err.Error()
	}
	return result
}

func (t *temporalAPI) writeNote(ctx context.Context, deployment string, req *wire.NoteRequest) error {
	payload, err := converter.GetDefaultDataConverter().ToPayload(req.Note)
	if err != nil {
		return err
	}
	_, err = call(ctx, t.describes, t.UpdateWorkerDeploymentVersionMetadata, &workflowservice.UpdateWorkerDeploymentVersionMetadataRequest{
		Namespace: namespace(ctx), DeploymentVersion: versionOf(deployment, req.On), Identity: protocol.Identity,
		UpsertEntries: map[string]*commonpb.Payload{wire.NoteKey: payload},
	})
	return err
}

// readNote returns the latest note on any of the deployment's versions, with what the providers have of its good builds.
func (a *activities) readNote(ctx context.Context, deployment string) (*wire.Note, error) {
	view, err := a.temporal.view(ctx, deployment)
	if err != nil {
		return nil, err
	}
	notes := make([]wire.Note, len(view.Records))
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i, record := range view.Records {
		group.Go(func() (err error) {
			notes[i], err = a.temporal.noteOn(ctx, deployment, record.BuildID)
			return ignoreMissing(err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	latest := &wire.Note{}
	for i := range notes {
		if notes[i].Serial > latest.Serial {
			latest = &notes[i]
		}
	}
	for i, good := range latest.Good {
		latest.Good[i].Existing = nil
		if runner := a.runner(good.Provider); runner != nil {
			// A build that its provider cannot tell of is left out, so that a provider which is down holds up no rollout.
			latest.Good[i].Existing, _ = bounded(ctx, func(ctx context.Context) (*wire.Existing, error) {
				return recall(ctx, runner, provider.Version{Owner: owner(ctx, deployment), BuildID: good.BuildID, Place: good.Place})
			})
		}
	}
	return latest, nil
}

// noteOn returns an empty note if the version has none, or has something else under its key.
func (t *temporalAPI) noteOn(ctx context.Context, deployment, buildID string) (note wire.Note, _ error) {
	resp, err := call(ctx, t.describes, t.DescribeWorkerDeploymentVersion,
		&workflowservice.DescribeWorkerDeploymentVersionRequest{Namespace: namespace(ctx), DeploymentVersion: versionOf(deployment, buildID)})
	if err != nil {
		return note, fmt.Errorf("cannot describe version %s: %w", buildID, err)
	}
	if json.Unmarshal(resp.GetWorkerDeploymentVersionInfo().GetMetadata().GetEntries()[wire.NoteKey].GetData(), &note) != nil {
		note = wire.Note{}
	}
	return note, nil
}

package cloudrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strconv"

	"cloud.google.com/go/run/apiv2/runpb"
	googleapi "google.golang.org/genproto/googleapis/api"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/secrets"
)

// Ensure implements [provider.Runner]. The artifact is the image by its digest.
func (p *Provider) Ensure(ctx context.Context, w provider.Workload) (artifact string, err error) {
	e := &ensuring{Provider: p, w: w}
	if e.owner, err = p.identify(ctx, w.Owner); err != nil {
		return "", err
	}
	err = p.change(ctx, e.owner, w.Version, func(found *pool) (err error) {
		e.read = append(e.read, found.secrets()...)
		artifact, err = e.ensure(ctx, found)
		return err
	})
	if err != nil {
		return "", e.read.RedactError(err)
	}
	return artifact, nil
}

// ensuring is one call of Ensure.
type ensuring struct {
	*Provider
	w     provider.Workload
	owner identity
	// read are the secrets that Cloud Run has or is sent, and so might repeat.
	read secrets.Values
}

func (e *ensuring) ensure(ctx context.Context, found *pool) (artifact string, err error) {
	w := e.w
	foreign := found != nil && !found.belongsTo(e.owner, w.BuildID)
	leaving := found != nil && found.DeleteTime != nil
	switch {
	case w.Size == provider.Zero && (found == nil || foreign || leaving):
		return w.Artifact, nil
	case w.Size == provider.Zero:
		return w.Artifact, e.write(ctx, found, edit{count: 0})
	case foreign:
		return "", provider.Permanent(notOurs(w.Version))
	case leaving:
		return "", fmt.Errorf("worker pool %s is being deleted, and can be created again after that", poolID(w.Owner, w.BuildID))
	}

	s, err := e.settings(found)
	if err != nil {
		return "", provider.Permanent(err)
	}
	template, err := e.template(w, s, &e.read)
	if err != nil {
		return "", err
	}
	if artifact = e.knownArtifact(found, s); artifact != "" {
		return artifact, e.deploy(ctx, found, s, withImage(template, artifact))
	}
	found, artifact, err = e.resolve(ctx, found, s, withImage(template, s.Image))
	if err == nil {
		err = e.deploy(ctx, found, s, withImage(template, artifact))
	}
	if provider.IsPermanent(err) {
		if failure := e.restore(ctx); failure != nil {
			// The pool is not as it was, so this is no longer a plain refusal.
			return "", errors.New(err.Error() + "; and the attempt is not undone yet: " + failure.Error())
		}
	}
	return artifact, err
}

// settings are the workload's, or else the pool's own.
func (e *ensuring) settings(found *pool) (settings, error) {
	raw := e.w.Settings
	if raw == nil {
		if found == nil {
			return settings{}, fmt.Errorf("worker pool %s does not exist, and its settings are not known: apply the build again", poolName(e.w.Version))
		}
		raw = json.RawMessage(found.Annotations[markSettings])
	}
	s, err := e.admit(raw)
	if err == nil && s.place() != e.w.Place {
		err = fmt.Errorf("build %s lives in %s and cannot move to %s: give it another build id", e.w.BuildID, e.w.Place, s.place())
	}
	return s, err
}

// knownArtifact is empty if the image's tag must be looked up.
func (e *ensuring) knownArtifact(found *pool, s settings) string {
	switch {
	case e.w.Artifact != "" && !e.w.Fresh:
		return e.w.Artifact
	case hasDigest(s.Image):
		return s.Image
	case found == nil:
		return ""
	}
	// The answer to an earlier call may have been lost.
	artifact := found.Annotations[markArtifact]
	stored, err := parseSettings(json.RawMessage(found.Annotations[markSettings]))
	repeated := found.serial() == e.w.Serial && found.image() == artifact
	if err == nil && stored.Image == s.Image && (!e.w.Fresh || repeated) {
		return artifact
	}
	return ""
}

// resolve has Cloud Run turn a tag into a digest, which it does only for a new
// revision. That revision is given no instances, so workers only ever run a
// digest. It returns the pool as it is afterwards.
func (e *ensuring) resolve(ctx context.Context, found *pool, s settings, tagged *runpb.WorkerPoolRevisionTemplate) (_ *pool, artifact string, err error) {
	switch {
	case found == nil:
		err = e.write(ctx, nil, edit{template: tagged, marks: map[string]string{markSettings: s.json()}})
	case sameWorkers(found.Template, tagged) && !found.failed():
		// An earlier call got this far, and then ran out of time.
	default:
		err = e.write(ctx, found, idle(found, tagged))
	}
	if err != nil {
		return nil, "", err
	}
	found, err = e.cloud.await(ctx, e.w.Version, func(now *pool) bool { return now.ready() || now.failed() })
	switch {
	case err != nil:
		return nil, "", err
	case found == nil || !found.belongsTo(e.owner, e.w.BuildID) || e.w.IsOvertakenBy(found.serial()) || found.image() != s.Image:
		return nil, "", errConflict
	case found.failed():
		return nil, "", found.failure("cannot run image " + s.Image)
	}
	artifact, err = e.cloud.revisionImage(ctx, e.w.Version, path.Base(found.LatestCreatedRevision))
	if err == nil && !hasDigest(artifact) {
		err = provider.Permanent(fmt.Errorf("revision %s does not give the digest of %s: write the image as NAME@sha256:DIGEST", found.LatestCreatedRevision, s.Image))
	}
	return found, artifact, err
}

// idle is the edit that makes a revision and gives it no instances.
func idle(found *pool, template *runpb.WorkerPoolRevisionTemplate) edit {
	switch {
	case found.held():
		return edit{count: found.count(), template: template, splits: found.InstanceSplits}
	case found.LatestReadyRevision == "" || found.count() == 0 || found.down():
		return edit{template: template}
	}
	return edit{count: found.count(), template: template, splits: []*runpb.InstanceSplit{{
		Type: runpb.InstanceSplitAllocationType_INSTANCE_SPLIT_ALLOCATION_TYPE_REVISION, Revision: path.Base(found.LatestReadyRevision), Percent: 100,
	}}}
}

// restore takes back what resolve did. A pool that never had workers goes whole.
func (e *ensuring) restore(ctx context.Context) error {
	return e.change(ctx, e.owner, e.w.Version, func(found *pool) error {
		if found == nil || !found.belongsTo(e.owner, e.w.BuildID) {
			return nil
		}
		artifact := found.Annotations[markArtifact]
		switch {
		case artifact == "" && found.report().Running == 0:
			return e.cloud.delete(ctx, e.w.Version, found.Etag)
		case artifact == "" || found.image() == artifact:
			return nil
		}
		s, err := parseSettings(json.RawMessage(found.Annotations[markSettings]))
		if err != nil {
			return err
		}
		template, err := e.template(e.w, s, &e.read)
		if err != nil {
			return err
		}
		if err := e.write(ctx, found, idle(found, withImage(template, artifact))); err != nil {
			return err
		}
		_, err = e.cloud.await(ctx, e.w.Version, func(now *pool) bool { return now.ready() || now.failed() })
		return err
	})
}

// deploy gives the template its instances. Cloud Run starts them before it
// stops those of an earlier revision.
func (e *ensuring) deploy(ctx context.Context, found *pool, s settings, template *runpb.WorkerPoolRevisionTemplate) error {
	change := edit{count: s.replicas(), marks: map[string]string{markSettings: s.json(), markArtifact: template.Containers[0].Image}}
	if e.w.Restarts > 0 || found != nil && found.Annotations[markRestarts] != "" {
		change.marks[markRestarts] = strconv.Itoa(e.w.Restarts)
	}
	if found == nil || !sameWorkers(found.Template, template) || found.held() || found.failedToDeploy() {
		change.template = template
	}
	return e.write(ctx, found, change)
}

// edit is one write to a pool.
type edit struct {
	count int32
	// template, if set, becomes a new revision. That gets the instances, unless
	// splits keeps them elsewhere.
	template *runpb.WorkerPoolRevisionTemplate
	splits   []*runpb.InstanceSplit
	marks    map[string]string
}

// write creates the pool, or changes it if it still is as it was found. It does
// not wait for the operation, whose outcome the pool itself shows.
func (e *ensuring) write(ctx context.Context, found *pool, change edit) error {
	v := e.w.Version
	next := &runpb.WorkerPool{
		Annotations:    map[string]string{},
		Scaling:        &runpb.WorkerPoolScaling{ManualInstanceCount: &change.count},
		Template:       change.template,
		InstanceSplits: change.splits,
	}
	if change.template != nil && change.splits == nil {
		next.InstanceSplits = []*runpb.InstanceSplit{{Type: runpb.InstanceSplitAllocationType_INSTANCE_SPLIT_ALLOCATION_TYPE_LATEST, Percent: 100}}
	}
	before := baseline{Generation: 1}
	if found != nil {
		// A mask replaces a map whole, and other tools keep annotations too.
		maps.Copy(next.Annotations, found.Annotations)
		before = found.nextBaseline(change.count > 0 && (change.template == nil || change.splits != nil))
	}
	maps.Copy(next.Annotations, change.marks)
	maps.Copy(next.Annotations, map[string]string{
		markNamespace: v.Namespace, markDeployment: v.Deployment, markBuildID: v.BuildID,
		markSerial: strconv.FormatInt(v.Serial, 10), markBaseline: before.json(),
	})
	if e.owner.namespaceID != "" {
		next.Annotations[markNamespaceID] = e.owner.namespaceID
	}
	if found == nil {
		// The stage only permits: it is needed wherever worker pools are a preview.
		next.Labels, next.LaunchStage = labels(v), googleapi.LaunchStage_BETA
		return e.cloud.create(ctx, v, next)
	}
	// Over gRPC a path in camelCase is accepted and does nothing.
	mask := []string{"annotations", "scaling.manual_instance_count"}
	if change.template != nil {
		mask = append(mask, "template", "instance_splits")
	}
	next.Name, next.Etag = poolName(v), found.Etag
	return e.cloud.update(ctx, v, next, mask)
}

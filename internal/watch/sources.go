package watch

import (
	"context"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
)

// Sources are the watcher's ways to Temporal and to the providers. Each keeps within Tenure's share of the rate limits.
type Sources struct {
	Workflows   Workflows
	Namespace   Namespace
	Deployments Deployments
	Roster      Roster
}

// Memo is what a deployment's workflow has in its memo.
type Memo struct {
	Summary wire.Memo
	// Watch is nil until the workflow has seen Temporal under a release that has a watcher.
	Watch *wire.Watch
}

// Workflows are the deployments' own workflows.
type Workflows interface {
	// List returns the memos of those that this control plane runs, by deployment. It lags a little.
	List(ctx context.Context) (map[string]Memo, error)
	// Read returns one memo as it is now.
	Read(ctx context.Context, deployment string) (Memo, error)
	// Wake sends the signal. Temporal drops it if the run has had one with the same request id.
	Wake(ctx context.Context, deployment, requestID string) error
	// ReportLoads sends the signal with the loads that are news.
	ReportLoads(ctx context.Context, deployment string, loads []wire.Load) error
}

// Version is one build of a deployment.
type Version struct{ Deployment, BuildID string }

// Problems sums up the workflows on one task queue whose tasks keep failing.
type Problems struct {
	Digest string
	// Partial is true if there may be more than the digest covers.
	Partial bool
}

// Namespace has the reads that cover every deployment at once.
type Namespace interface {
	// Routings returns the routing of each Worker Deployment, whoever manages it.
	Routings(ctx context.Context) (map[string]wire.Routing, error)
	// Workers returns the task queues that fresh heartbeats show each version to serve.
	Workers(ctx context.Context) (map[Version][]wire.QueueID, error)
	// Problems returns those of each task queue that has any.
	Problems(ctx context.Context) (map[string]Problems, error)
	// Failures returns, by deployment, a digest of the last workflow that has failed since the given time and that its probation is about.
	Failures(ctx context.Context, probations []*wire.HealthRequest, since time.Time) (map[string]string, error)
	// WithPinnedWork returns those of the versions to which an open workflow is pinned.
	WithPinnedWork(ctx context.Context, versions []Version) ([]Version, error)
}

// Deployments has the reads of one deployment.
type Deployments interface {
	// Look is the very look that a probe takes.
	Look(ctx context.Context, req wire.LookRequest) (wire.Look, error)
	// IsPolled reports whether a version polls a queue that is routed to its deployment. It takes one call.
	IsPolled(ctx context.Context, v Version, q wire.QueueID) (bool, error)
	// Loads returns the work on each of the pools, in their order. It takes one call for each task queue.
	Loads(ctx context.Context, deployment string, requests []wire.LoadRequest) []wire.Load
	// Queues returns a version's task queues with their backlogs. It takes one call.
	Queues(ctx context.Context, v Version) ([]wire.Queue, error)
}

// Roster tells the watchers of one control plane's replicas of each other.
type Roster interface {
	// Announce counts a watcher as present for a minute or so. It may block for a part of that.
	Announce(ctx context.Context, id string)
	// Present returns the ids of those that count as present.
	Present(ctx context.Context) ([]string, error)
}

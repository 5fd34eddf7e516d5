package visibility

import (
	"slices"
	"strings"
	"time"
)

// The search attributes that say where a workflow last ran, or is pinned to.
const (
	DeploymentAttribute = "TemporalWorkerDeployment"
	VersionAttribute    = "TemporalWorkerDeploymentVersion"
	BehaviorAttribute   = "TemporalWorkflowVersioningBehavior"
	// UsedVersionsAttribute lists every version that has completed a task of the workflow.
	UsedVersionsAttribute = "TemporalUsedWorkerDeploymentVersions"
)

// Moment writes a time for a comparison.
func Moment(at time.Time) string { return literal(at.UTC().Format(time.RFC3339Nano)) }

// Spellings returns a version as workflows may have it. Today's servers write it with
// a colon and older ones wrote a dot, and a workflow keeps the spelling that it was given.
func Spellings(deployment, buildID string) []string {
	return []string{deployment + ":" + buildID, deployment + "." + buildID}
}

// IsVersion reports whether a value of [VersionAttribute] is one of the version's [Spellings].
func IsVersion(value, deployment, buildID string) bool {
	rest, isOwn := strings.CutPrefix(value, deployment)
	return isOwn && rest != "" && (rest[0] == ':' || rest[0] == '.') && rest[1:] == buildID
}

// OnVersions selects the workflows that last ran on any of the builds, or are pinned to one.
func OnVersions(deployment string, buildIDs ...string) string {
	var versions []string
	for _, buildID := range buildIDs {
		versions = append(versions, Spellings(deployment, buildID)...)
	}
	return In(VersionAttribute, versions)
}

// IsSearchable is false for a name that would match nothing in a query.
func IsSearchable(name string) bool { return !strings.ContainsAny(name, `\"`) }

// OnQueues selects the workflows on those of the task queues that a query can name.
func OnQueues(queues []string) string {
	names := slices.DeleteFunc(slices.Clone(queues), func(name string) bool { return !IsSearchable(name) })
	if len(names) == 0 {
		names = []string{""}
	}
	return In("TaskQueue", names)
}

// OfDeployment selects the workflows that have run on a deployment, and those on its queues that may yet.
func OfDeployment(deployment string, queues []string) string {
	return "(" + Is(DeploymentAttribute, deployment) + " OR " + OnQueues(queues) + ")"
}

package activities

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The functions here sum up the parts of a look, so that the watcher can tell whether
// a workflow knows already what it has found. See [wire.Seen].

func seenIn(req wire.LookRequest, parts wire.Parts, look *wire.Look) (seen wire.Seen) {
	if parts.Has(wire.PartProviders) {
		seen.Providers = providersDigest(req.Serving, look)
	}
	if parts.Has(wire.PartVersions) {
		seen.Versions = versionsDigest(look)
	}
	if q := look.Queues; q != nil {
		seen.Queues = queuesDigest(req.Serving, q, isCurrentDown(req.Serving, look))
	}
	if tasks := look.Tasks; tasks != nil && (tasks.Current.Count > 0 || !tasks.Unread) {
		seen.Tasks = wire.TasksDigest(tasks.Current.Count > 0, tasks.Earlier.Count > 0)
	}
	return seen
}

// queuesDigest leaves out what follows from a greater fault.
func queuesDigest(serving *wire.ServingRequest, q *wire.QueueFindings, isDown bool) string {
	lines := []string{fmt.Sprintf("%q has %q, lost %+v", serving.BuildID, q.Queues, q.Lost)}
	switch {
	case isDown:
	case q.NoWorkers:
		lines = append(lines, "no workers")
	default:
		for _, stuck := range q.Stuck {
			lines = append(lines, fmt.Sprintf("%q is stuck", stuck.QueueID))
		}
		if q.Unserved && serving.External {
			lines = append(lines, "fails validation")
		}
	}
	return wire.DigestOfLines(lines)
}

func isCurrentDown(serving *wire.ServingRequest, look *wire.Look) bool {
	return slices.ContainsFunc(look.Inventories, func(inventory wire.Inventory) bool {
		return slices.ContainsFunc(inventory.Compute, func(c wire.Compute) bool { return c.BuildID == serving.BuildID && isDown(c, serving, look.UpFor) })
	})
}

func providersDigest(serving *wire.ServingRequest, look *wire.Look) string {
	var lines, explained []string
	if serving != nil && serving.External {
		// The look at its queues covers that.
		explained = []string{serving.BuildID}
	}
	for _, inventory := range look.Inventories {
		if inventory.Error != "" || len(inventory.Compute) > 0 {
			lines = append(lines, fmt.Sprintf("%q %q %q fails: %t", inventory.Provider, inventory.Place, inventory.Home, inventory.Error != ""))
		}
		for _, c := range inventory.Compute {
			workers := fmt.Sprintf("%d ready, problem: %t, stopping: %t", c.Ready, c.Problem != "", c.Desired == 0 && c.Running > 0)
			if serving != nil && c.BuildID == serving.BuildID && isDown(c, serving, look.UpFor) {
				// A crash loop is one fault, however its workers come and go.
				workers, explained = "down", append(explained, c.BuildID)
			}
			lines = append(lines, fmt.Sprintf("%q %q wants %d: %s %t %t %q %t", inventory.Provider, c.BuildID, c.Desired, workers, c.Elastic, c.Incomplete, c.Artifact, c.Unpinned))
		}
	}
	for _, check := range look.Checks {
		if check.Drift || check.Error != "" && !slices.Contains(explained, check.BuildID) {
			lines = append(lines, fmt.Sprintf("%q fails: %t %t", check.BuildID, check.Inconclusive, check.Drift))
		}
		if check.Note != "" && !slices.Contains(explained, check.BuildID) {
			lines = append(lines, fmt.Sprintf("%q has a note", check.BuildID))
		}
	}
	return wire.DigestOfLines(lines)
}

func isDown(c wire.Compute, serving *wire.ServingRequest, upFor time.Duration) bool {
	return c.IsDown(serving.MayBeZero) || c.Ready > 0 && upFor > 0 && upFor < serving.SteadyAfter
}

// versionsDigest is empty unless the view and every count could be read.
func versionsDigest(look *wire.Look) string {
	var held []string
	for _, count := range look.Counts {
		switch {
		case count.Pinned == nil && openwork.Countable(count.BuildID), count.Work != nil && count.Work.Error != "":
			return ""
		case count.Pinned != nil && *count.Pinned > 0, count.Work != nil && len(count.Work.Schedules) > 0:
			held = append(held, count.BuildID)
		}
	}
	if look.View == nil {
		return ""
	}
	return wire.VersionsDigest(look.View, held)
}

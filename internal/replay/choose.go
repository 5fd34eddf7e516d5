package replay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/tenure/tenure/internal/visibility"
)

const (
	pageSize = 1000
	// maxSearches bounds the calls of each search for what the first pages lack.
	maxSearches = 16
)

// Workflow is an open workflow whose history may be replayed. Type and Queue may be left to its history to tell.
type Workflow struct {
	ID, RunID, Type, Queue string

	started time.Time
	// version is the last one that it ran on, and versions are all of them.
	version  string
	versions []string
}

// Choose returns at most limit of the workflows that a query selects, and how many there are in all.
// As far as the limit allows they cover every type, every build that wrote a history, and the oldest.
func Choose(ctx context.Context, source Source, query string, limit int) (chosen []Workflow, open int64, err error) {
	c := candidates{source: source, query: query, found: map[string]Workflow{}}
	hasMore, err := c.read(ctx, query, limit)
	if open = int64(len(c.found)); err == nil && hasMore {
		if open, err = source.Count(ctx, query); err == nil {
			err = c.findOldest(ctx)
		}
		if err == nil {
			err = c.findOthers(ctx, "WorkflowType", func(w Workflow) string { return w.Type })
		}
		if err == nil {
			err = c.findOthers(ctx, visibility.VersionAttribute, func(w Workflow) string { return w.version })
		}
	}
	return pick(slices.Collect(maps.Values(c.found)), limit), max(open, int64(len(c.found))), err
}

// candidates are the workflows to choose from, by run id. Temporal lists only newest first, so where there are too
// many to read, the oldest and the rare ones are searched for.
type candidates struct {
	source Source
	query  string
	found  map[string]Workflow
}

// read takes in whole pages until it has at least so many rows.
func (c *candidates) read(ctx context.Context, query string, least int) (hasMore bool, _ error) {
	var page []byte
	for rows := 0; ; {
		infos, next, err := c.source.List(ctx, query, pageSize, page)
		for _, info := range infos {
			c.found[info.GetExecution().GetRunId()] = workflowOf(info)
		}
		if rows, page = rows+len(infos), next; err != nil || len(page) == 0 || rows >= least {
			return len(page) > 0, err
		}
	}
}

// findOthers reads workflows with another value of the attribute than any that it has, until there are none.
func (c *candidates) findOthers(ctx context.Context, attribute string, valueOf func(Workflow) string) error {
	for range maxSearches {
		seen := map[string]bool{}
		for _, w := range c.found {
			seen[valueOf(w)] = true
		}
		hasMore, err := c.read(ctx, c.query+" AND "+visibility.NotIn(attribute, slices.Sorted(maps.Keys(seen))), 1)
		if err != nil || !hasMore {
			return err
		}
	}
	return nil
}

// findOldest looks for an age beyond which the workflows fit on one page, and reads those.
func (c *candidates) findOldest(ctx context.Context) error {
	now := time.Now()
	olderThan := func(seconds float64) string {
		return c.query + " AND StartTime < " + visibility.Moment(now.Add(-time.Duration(seconds*float64(time.Second))))
	}
	tooYoung, tooOld := 0.001, (20 * 365 * 24 * time.Hour).Seconds()
	for range maxSearches {
		age := math.Sqrt(tooYoung * tooOld)
		switch n, err := c.source.Count(ctx, olderThan(age)); {
		case err != nil:
			return err
		case n == 0:
			tooOld = age
		case n > pageSize:
			tooYoung = age
		default:
			_, err := c.read(ctx, olderThan(age), 1)
			return err
		}
	}
	// More than a page of them began at nearly the same moment.
	_, err := c.read(ctx, olderThan(tooYoung), 1)
	return err
}

func workflowOf(info *workflowpb.WorkflowExecutionInfo) Workflow {
	w := Workflow{
		ID: info.GetExecution().GetWorkflowId(), RunID: info.GetExecution().GetRunId(), Type: info.GetType().GetName(),
		Queue: info.GetTaskQueue(), started: info.GetStartTime().AsTime(),
	}
	fields := info.GetSearchAttributes().GetIndexedFields()
	w.version, w.versions = decoded[string](fields[visibility.VersionAttribute]), decoded[[]string](fields[visibility.UsedVersionsAttribute])
	return w
}

// decoded returns the zero value for an attribute that a workflow lacks.
func decoded[T any](attribute *commonpb.Payload) (value T) {
	_ = converter.GetDefaultDataConverter().FromPayload(attribute, &value)
	return value
}

// pick takes the oldest workflow of each type, and then of each build. After those, each pair of
// a type and a build gives one in turn, in an order that has nothing to do with age.
func pick(all []Workflow, limit int) []Workflow {
	slices.SortFunc(all, func(a, b Workflow) int { return cmp.Or(a.started.Compare(b.started), cmp.Compare(a.RunID, b.RunID)) })
	var first, second, rest []Workflow
	types, versions := map[string]bool{}, map[string]bool{}
	for _, w := range all {
		hasNewVersion := false
		for _, version := range append(w.versions, w.version) {
			hasNewVersion, versions[version] = hasNewVersion || !versions[version], true
		}
		switch {
		case !types[w.Type]:
			first, types[w.Type] = append(first, w), true
		case hasNewVersion:
			second = append(second, w)
		default:
			rest = append(rest, w)
		}
	}
	slices.SortFunc(rest, func(a, b Workflow) int {
		x, y := sha256.Sum256([]byte(a.RunID)), sha256.Sum256([]byte(b.RunID))
		return slices.Compare(x[:], y[:])
	})
	chosen := slices.Concat(first, second, inTurns(rest, func(w Workflow) string { return w.Type + "\x00" + w.version }))
	return chosen[:min(len(chosen), limit)]
}

// inTurns reorders a list so that no group has a second item before each has had its first, and so on.
func inTurns[T any](list []T, groupOf func(T) string) []T {
	var turns [][]T
	had := map[string]int{}
	for _, item := range list {
		turn := had[groupOf(item)]
		if had[groupOf(item)]++; turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], item)
	}
	return slices.Concat(turns...)
}

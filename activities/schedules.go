package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	deploymentpb "go.temporal.io/api/deployment/v1"
	schedulepb "go.temporal.io/api/schedule/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/words"
)

// Temporal's list of Schedules does not show which version each pins its workflows
// to, so every one takes a call. A look reads only so many, and relies on what this
// replica remembers of the others.
const (
	schedulesInPage  = 1000
	schedulesPerLook = 100
)

// scheduleMemory remembers where each Schedule was last seen to start its workflows.
type scheduleMemory struct {
	mu sync.Mutex
	// byNamespace has maps that are replaced, and never changed in place.
	byNamespace map[string]map[string]schedule
}

// schedule says where a Schedule starts its workflows.
type schedule struct {
	id string
	// version is the one to which it pins them, if any.
	version *deploymentpb.WorkerDeploymentVersion
	// queue is empty if it is paused, has run for the last time, or starts Tenure's own workflows.
	queue  string
	readAt time.Time
}

func (p *scheduleMemory) recall(namespace string, ids []string) []schedule {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make([]schedule, len(ids))
	for i, id := range ids {
		all[i] = p.byNamespace[namespace][id]
		all[i].id = id
	}
	return all
}

// keep forgets every Schedule that is not among the given ones.
func (p *scheduleMemory) keep(namespace string, all []schedule) {
	byID := make(map[string]schedule, len(all))
	for _, s := range all {
		byID[s.id] = s
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byNamespace == nil {
		p.byNamespace = map[string]map[string]schedule{}
	}
	p.byNamespace[namespace] = byID
}

// schedulesByBuild returns the ids of some Schedules that pin workflows to each of a deployment's builds.
func (t *temporalAPI) schedulesByBuild(ctx context.Context, deployment string) (map[string][]string, error) {
	found, err := t.findSchedules(ctx, func(s schedule) bool { return s.version.GetDeploymentName() == deployment })
	byBuild := map[string][]string{}
	for _, s := range found {
		if buildID := s.version.GetBuildId(); len(byBuild[buildID]) < maxExamples {
			byBuild[buildID] = append(byBuild[buildID], words.Example(s.id))
		}
	}
	return byBuild, err
}

// schedulesThatNeed returns the ids of some Schedules that pin workflows to the deployment, or will start some on its queues.
func (t *temporalAPI) schedulesThatNeed(ctx context.Context, deployment string, queues []string) (ids []string, _ error) {
	found, err := t.findSchedules(ctx, func(s schedule) bool {
		return s.version.GetDeploymentName() == deployment || s.version == nil && slices.Contains(queues, s.queue)
	})
	for _, s := range found[:min(len(found), maxExamples)] {
		ids = append(ids, words.Example(s.id))
	}
	return ids, err
}

// findSchedules returns those that match, by id. Each that matched before is read again.
func (t *temporalAPI) findSchedules(ctx context.Context, matches func(schedule) bool) ([]schedule, error) {
	ids, err := t.listSchedules(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the Schedules, which may start workflows on it: %w", err)
	}
	all := t.schedules.recall(namespace(ctx), ids)
	slices.SortFunc(all, func(a, b schedule) int { return a.readAt.Compare(b.readAt) })
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i, old := range all {
		if i >= schedulesPerLook && !matches(old) {
			continue
		}
		group.Go(func() error {
			read, err := t.readSchedule(ctx, old.id)
			if err != nil {
				return fmt.Errorf("cannot read Schedule %q, which may start workflows on it: %w", words.Example(old.id), err)
			}
			all[i] = read
			return nil
		})
	}
	err = group.Wait()
	t.schedules.keep(namespace(ctx), all)
	if err == nil && slices.ContainsFunc(all, func(s schedule) bool { return s.readAt.IsZero() }) {
		err = fmt.Errorf("the namespace has %d Schedules, and not all have been read yet", len(all))
	}
	slices.SortFunc(all, func(a, b schedule) int { return cmp.Compare(a.id, b.id) })
	return slices.DeleteFunc(all, func(s schedule) bool { return !matches(s) }), err
}

func (t *temporalAPI) listSchedules(ctx context.Context) (ids []string, _ error) {
	req := &workflowservice.ListSchedulesRequest{Namespace: namespace(ctx), MaximumPageSize: schedulesInPage}
	for {
		resp, err := call(ctx, t.counts, t.ListSchedules, req)
		if errchain.Has[*serviceerror.Unimplemented](err) {
			return nil, nil
		}
		for _, entry := range resp.GetSchedules() {
			ids = append(ids, entry.GetScheduleId())
		}
		if req.NextPageToken = resp.GetNextPageToken(); err != nil || len(req.NextPageToken) == 0 {
			return ids, err
		}
	}
}

func (t *temporalAPI) readSchedule(ctx context.Context, id string) (schedule, error) {
	resp, err := call(ctx, t.others, t.DescribeSchedule, &workflowservice.DescribeScheduleRequest{Namespace: namespace(ctx), ScheduleId: id})
	if err != nil && !errchain.Has[*serviceerror.NotFound](err) {
		return schedule{}, err
	}
	start := resp.GetSchedule().GetAction().GetStartWorkflow()
	override := start.GetVersioningOverride()
	s := schedule{id: id, readAt: time.Now(), version: cmp.Or(override.GetPinned().GetVersion(), override.GetOneTime().GetTargetDeploymentVersion())}
	if s.version != nil && t.ignoredOverride(ctx, resp.GetInfo()) {
		s.version = nil
	}
	willRun := !resp.GetSchedule().GetState().GetPaused() && len(resp.GetInfo().GetFutureActionTimes()) > 0
	if willRun && !slices.Contains(tenuresWorkflows, start.GetWorkflowType().GetName()) {
		s.queue = start.GetTaskQueue().GetName()
	}
	return s, nil
}

// ignoredOverride reports whether a Schedule's last workflow shows that this server is
// one of those that store a Schedule's override and never apply it.
func (t *temporalAPI) ignoredOverride(ctx context.Context, info *schedulepb.ScheduleInfo) bool {
	actions := info.GetRecentActions()
	if len(actions) == 0 {
		return false
	}
	last := actions[len(actions)-1]
	if last.GetStartWorkflowResult() == nil || last.GetActualTime().AsTime().Before(info.GetUpdateTime().AsTime()) {
		return false
	}
	history, err := call(ctx, t.others, t.GetWorkflowExecutionHistory, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: namespace(ctx), Execution: last.GetStartWorkflowResult(), MaximumPageSize: 1,
	})
	events := history.GetHistory().GetEvents()
	return err == nil && len(events) > 0 && events[0].GetWorkflowExecutionStartedEventAttributes().GetVersioningOverride() == nil
}

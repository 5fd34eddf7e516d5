package activities

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/survey"
	"github.com/tenure/tenure/internal/visibility"
)

// admissionTime leaves a survey that waited for its place the time to end.
const admissionTime = 25 * time.Second

// These keep a shared query well inside the limits of every visibility store.
const (
	maxSharers     = 25
	maxSharedBytes = 24 << 10
)

// workflowSource is the [survey.Source] that calls Temporal.
type workflowSource struct {
	temporal *temporalAPI
	// isAdmitted is true once it has a place among the surveys that make calls of their own.
	isAdmitted bool
}

// admit takes that place. A busy build's survey makes many calls, and if a crowd of them shared the budget at once, none would end in time.
func (s *workflowSource) admit(ctx context.Context) error {
	if s.isAdmitted {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, admissionTime)
	defer cancel()
	err := s.temporal.surveys.take(ctx)
	s.isAdmitted = err == nil
	return err
}

func (s *workflowSource) close() {
	if s.isAdmitted {
		s.temporal.surveys.free()
	}
}

// List implements [survey.Source].
func (s *workflowSource) List(ctx context.Context, f survey.Filter, limit int) ([]survey.Workflow, bool, error) {
	if err := s.admit(ctx); err != nil {
		return nil, false, err
	}
	page, next, err := s.temporal.list(ctx, f.Query(), int32(min(limit, survey.PageSize)), nil) //nolint:gosec // It is at most a page.
	return listed(page, f.HasProblem), len(next) > 0, err
}

// Count implements [survey.Source].
func (s *workflowSource) Count(ctx context.Context, f survey.Filter) (survey.Tally, error) {
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	return s.temporal.tally(ctx, f.Query())
}

// CheckIndex implements [survey.Source].
func (s *workflowSource) CheckIndex(ctx context.Context, f survey.Filter) error {
	return s.temporal.checkIndex(ctx, f.Query())
}

// ListAll implements [survey.Source]. Either all of the filters ask for workflows with a problem, or none does.
func (s *workflowSource) ListAll(ctx context.Context, filters ...survey.Filter) ([]survey.Workflow, bool, error) {
	queries, wantsProblems, lists := make([]string, len(filters)), filters[0].HasProblem, &s.temporal.workflowLists
	for i := range filters {
		queries[i] = "(" + filters[i].Query() + ")"
	}
	if wantsProblems {
		lists = &s.temporal.problemLists
	}
	page, fits, err := lists.list(ctx, s.temporal, strings.Join(queries, " OR "))
	if wantsProblems && errchain.Has[*serviceerror.InvalidArgument](err) {
		// The server is too old to report problems.
		return nil, true, nil
	}
	return slices.DeleteFunc(listed(page, wantsProblems), func(w survey.Workflow) bool {
		return !slices.ContainsFunc(filters, func(f survey.Filter) bool { return f.Matches(&w) })
	}), fits, err
}

func listed(page []*workflowpb.WorkflowExecutionInfo, haveProblems bool) []survey.Workflow {
	workflows := make([]survey.Workflow, len(page))
	for i, info := range page {
		attribute := func(name string) (value string) {
			// It stays empty if the workflow lacks the attribute.
			_ = converter.GetDefaultDataConverter().FromPayload(info.GetSearchAttributes().GetIndexedFields()[name], &value)
			return value
		}
		var used []string
		_ = converter.GetDefaultDataConverter().FromPayload(info.GetSearchAttributes().GetIndexedFields()[visibility.UsedVersionsAttribute], &used) // Likewise.
		workflows[i] = survey.Workflow{
			ID: info.GetExecution().GetWorkflowId(), RunID: info.GetExecution().GetRunId(), Type: info.GetType().GetName(), Queue: info.GetTaskQueue(),
			Deployment: attribute(visibility.DeploymentAttribute), Version: attribute(visibility.VersionAttribute),
			AutoUpgrade: attribute(visibility.BehaviorAttribute) == "AutoUpgrade", HasProblem: haveProblems,
			WasMoved: attribute(visibility.BehaviorAttribute) == "Pinned" && len(used) > 1,
			Status:   survey.StatusNamed(info.GetStatus().String()), Began: info.GetExecutionTime().AsTime(), Ended: info.GetCloseTime().AsTime(),
		}
	}
	return workflows
}

// sharedLists lets those who want a list while another waits for its turn under the rate limit join that
// call. So rollouts that run together cost little more than one, and a lone one waits for nobody.
type sharedLists struct {
	mu sync.Mutex
	// open is the call that has not been sent yet, if there is one.
	open *sharedList
}

// sharedList is one call. Its answer is set once done is closed.
type sharedList struct {
	queries []string
	bytes   int
	done    chan struct{}
	page    []*workflowpb.WorkflowExecutionInfo
	fits    bool
	err     error
}

// list returns what the query selects, among what the others' do.
func (l *sharedLists) list(ctx context.Context, t *temporalAPI, query string) (_ []*workflowpb.WorkflowExecutionInfo, fits bool, _ error) {
	shared, isFirst := l.join(query)
	if isFirst {
		l.send(ctx, t, shared)
	}
	select {
	case <-shared.done:
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	if len(shared.queries) == 1 || shared.fits {
		return shared.page, shared.fits, shared.err
	}
	// It may have been another's query that gave too much, or its sender who gave up.
	page, next, err := t.list(ctx, query, survey.PageSize, nil)
	return page, len(next) == 0 && err == nil, err
}

func (l *sharedLists) join(query string) (_ *sharedList, isFirst bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isFirst = l.open == nil || len(l.open.queries) == maxSharers || l.open.bytes+len(query) > maxSharedBytes; isFirst {
		l.open = &sharedList{done: make(chan struct{})}
	}
	l.open.queries, l.open.bytes = append(l.open.queries, query), l.open.bytes+len(query)
	return l.open, isFirst
}

// seal lets nobody else join a call, and returns its query.
func (l *sharedLists) seal(shared *sharedList) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == shared {
		l.open = nil
	}
	return strings.Join(shared.queries, " OR ")
}

func (l *sharedLists) send(ctx context.Context, t *temporalAPI, shared *sharedList) {
	type request = workflowservice.ListWorkflowExecutionsRequest
	resp, err := call(ctx, t.counts, func(ctx context.Context, req *request, opts ...grpc.CallOption) (*workflowservice.ListWorkflowExecutionsResponse, error) {
		req.Query = l.seal(shared)
		return t.ListWorkflowExecutions(ctx, req, opts...)
	}, &request{Namespace: namespace(ctx), PageSize: survey.PageSize})
	l.seal(shared)
	shared.page, shared.fits, shared.err = resp.GetExecutions(), err == nil && len(resp.GetNextPageToken()) == 0, err
	close(shared.done)
}

package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	ws "go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tenure/tenure/internal/protocol"
)

// bug is what a build does wrong with a workflow.
type bug string

const (
	fails         bug = "fails"
	panics        bug = "panics"
	panicsLater   bug = "panicsLater"
	activityFails bug = "activityFails"
	hangs         bug = "hangs"
	cancels       bug = "cancels"
	loops         bug = "loops"
)

// flow is a workflow type of the traffic.
type flow struct {
	name string
	// One in every workflows is of this type, and takes that long on a good build.
	every int
	takes time.Duration
	// fails is true for a type that no build can run.
	fails, upgrades bool
}

// startFlow starts a workflow of the traffic on the build that routing gives it to.
func (w *world) startFlow(f flow) {
	e := &execution{id: fmt.Sprint("order-", len(w.workflows)), flow: f.name, build: w.current, started: w.now, closedAt: w.now}
	if w.toRamp[f.name] += float64(w.percent) / 100; w.toRamp[f.name] >= 1 {
		e.build, w.toRamp[f.name] = w.ramping, w.toRamp[f.name]-1
	}
	if c := w.compute[e.build]; c != nil && cmp.Or(c.Only, f.name) == f.name {
		if c.served++; c.served%cmp.Or(c.Every, 1) == 0 {
			e.bug, f.takes = c.Bug, f.takes+c.Slower
		}
	}
	if f.fails {
		e.bug = fails
	}
	if e.bug == "" && w.outageBug != "" {
		e.bug, e.awaitsOutage = w.outageBug, w.outageBug != fails
	}
	e.unattributed, e.pinned = e.bug == panics, e.bug != panics && !f.upgrades
	switch outcome, ends := endings[e.bug]; {
	case ends && f.takes > 0:
		e.outcome, e.endsAt = outcome, w.now.Add(f.takes)
	case ends:
		e.end(w.now, outcome)
	}
	w.workflows = append(w.workflows, e)
}

var endings = map[bug]enumspb.WorkflowExecutionStatus{
	"": enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED, fails: enumspb.WORKFLOW_EXECUTION_STATUS_FAILED,
	cancels: enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED, loops: enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW,
}

// nextFlow returns the first type of the mix whose turn it is, and else an order.
func (w *world) nextFlow() flow {
	w.flows++
	if i := slices.IndexFunc(w.mix, func(f flow) bool { return w.flows%f.every == 0 }); i >= 0 {
		return w.mix[i]
	}
	return flow{name: "Order"}
}

func (e *execution) workflowType() string { return cmp.Or(e.kind, e.flow, "Waiter") }

// runWorkflows starts the traffic that is due by now, and ends gates and checks.
func (w *world) runWorkflows(now time.Time) {
	for w.due += w.traffic * now.Sub(w.now).Seconds(); w.due >= 1 && w.current != ""; w.due-- {
		w.startFlow(w.nextFlow())
	}
	for _, e := range w.workflows {
		switch result := w.checks[e.kind]; {
		case !e.closed && !e.endsAt.IsZero() && !now.Before(e.endsAt):
			e.end(e.endsAt, e.outcome)
		case !e.closed && e.awaitsOutage && w.outageBug == "":
			e.end(w.now, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		case e.closed || e.kind == "" || now.Sub(e.started) < time.Second:
		case result == "ok":
			e.end(now, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		case result == string(panics):
			e.bug = panics
		case result != "":
			e.end(now, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
		case now.Sub(e.started) >= e.timeout:
			e.end(e.started.Add(e.timeout), enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT)
		}
	}
}

func (e *execution) end(at time.Time, outcome enumspb.WorkflowExecutionStatus) {
	e.closed, e.closedAt, e.outcome = true, at, outcome
}

func (e *execution) status() enumspb.WorkflowExecutionStatus {
	switch {
	case e.closed:
		return cmp.Or(e.outcome, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	case e.paused:
		return enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED
	default:
		return enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	}
}

func quotedIn(text string) (values []string) {
	for i, part := range strings.Split(text, "'") {
		if i%2 == 1 {
			values = append(values, part)
		}
	}
	return values
}

// splitOutside splits a query at the operator, outside all parentheses.
func splitOutside(text, operator string) (parts []string) {
	for part := range strings.SplitSeq(text, operator) {
		if last := len(parts) - 1; last >= 0 && strings.Count(parts[last], "(") > strings.Count(parts[last], ")") {
			parts[last] += operator + part
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// condition reads the visibility queries that Tenure makes.
func condition(text string) (func(*execution) bool, error) {
	for _, operator := range []string{" OR ", " AND "} {
		parts := splitOutside(text, operator)
		if len(parts) == 1 {
			continue
		}
		first, firstErr := condition(parts[0])
		rest, restErr := condition(strings.Join(parts[1:], operator))
		if operator == " OR " {
			return func(e *execution) bool { return first(e) || rest(e) }, cmp.Or(firstErr, restErr)
		}
		return func(e *execution) bool { return first(e) && rest(e) }, cmp.Or(firstErr, restErr)
	}
	if inner, ok := strings.CutPrefix(text, "("); ok {
		return condition(strings.TrimSuffix(inner, ")"))
	}
	return clause(text)
}

func clause(text string) (func(*execution) bool, error) {
	values := quotedIn(text)
	at, _ := time.Parse(time.RFC3339Nano, strings.Join(values, ""))
	has := func(value string) bool { return slices.Contains(values, value) }
	if strings.HasPrefix(text, "StartTime <=") {
		// That time is the wall clock's, and only chooses a sample.
		return func(*execution) bool { return true }, nil
	}
	limit, _ := strconv.Atoi(text[strings.LastIndex(text, " ")+1:])
	for prefix, match := range map[string]func(*execution) bool{
		"TemporalWorkerDeploymentVersion IN": func(e *execution) bool {
			return !e.unattributed && (e.dotted && has(name+"."+e.build) || !e.dotted && has(name+":"+e.build))
		},
		"TemporalWorkerDeploymentVersion IS NULL":    func(e *execution) bool { return e.unattributed },
		"TemporalWorkerDeployment IS NULL":           func(e *execution) bool { return e.unattributed },
		"TemporalWorkflowVersioningBehavior IS NULL": func(e *execution) bool { return e.unattributed },
		"TaskQueue NOT IN":                           func(e *execution) bool { return !has(cmp.Or(e.queue, "orders")) },
		"WorkflowType NOT IN":                        func(e *execution) bool { return !has(e.workflowType()) },
		"WorkflowType IN":                            func(e *execution) bool { return has(e.workflowType()) },
		"ExecutionTime >=":                           func(e *execution) bool { return !e.started.Before(at) },
		"ExecutionTime <":                            func(e *execution) bool { return e.started.Before(at) },
		"ExecutionDuration >":                        func(e *execution) bool { return e.closed && e.closedAt.Sub(e.started) > time.Duration(limit) },
		"ExecutionDuration <=":                       func(e *execution) bool { return e.closed && e.closedAt.Sub(e.started) <= time.Duration(limit) },
		"CloseTime <=":                               func(e *execution) bool { return e.closed && !e.closedAt.After(at) },
		"TemporalWorkerDeployment =":                 func(e *execution) bool { return !e.unattributed && has(name) },
		"TemporalWorkflowVersioningBehavior =":       func(e *execution) bool { return e.pinned == has("Pinned") },
		"TemporalReportedProblems IS NOT NULL":       func(e *execution) bool { return e.bug == panicsLater },
		"ExecutionStatus":                            func(e *execution) bool { return has(e.status().String()) },
		"TaskQueue IN":                               func(e *execution) bool { return has(cmp.Or(e.queue, "orders")) },
		"StartTime >=":                               func(e *execution) bool { return !e.started.Before(at) },
		"StartTime <":                                func(e *execution) bool { return e.started.Before(at) },
		"CloseTime >=":                               func(e *execution) bool { return !e.closed || !e.closedAt.Before(at) }, // As with older SQL stores.
		"CloseTime IS NOT NULL":                      func(e *execution) bool { return e.closed },
		"CloseTime IS NULL":                          func(e *execution) bool { return !e.closed },
		"BuildIds =":                                 func(e *execution) bool { return e.unversioned },
		"WorkflowId =":                               func(e *execution) bool { return has(e.id) },
		"WorkflowId NOT STARTS_WITH":                 func(e *execution) bool { return !strings.HasPrefix(e.id, values[0]) },
		"TemporalWorkerDeploymentVersion NOT IN":     func(e *execution) bool { return !e.unattributed && !has(name+":"+e.build) },
		"TemporalUsedWorkerDeploymentVersions IN":    func(e *execution) bool { return e.used(has) },
	} {
		if strings.HasPrefix(text, prefix) {
			return match, nil
		}
	}
	return nil, serviceerror.NewInvalidArgument("invalid query: " + text)
}

// search returns the visible workflows that a query selects, newest first, by their index.
func (w *world) search(query string) ([]int, error) {
	match, err := condition(strings.TrimSuffix(query, " GROUP BY ExecutionStatus"))
	if err != nil {
		return nil, err
	}
	var found []int
	for i, e := range slices.Backward(w.workflows) {
		e, ok := w.shown(e)
		if w.blindIndex {
			e = new(*e)
			e.unattributed = true
		}
		if ok && match(e) {
			found = append(found, i)
		}
	}
	return found, nil
}

func (f fakeTemporal) CountWorkflowExecutions(_ context.Context, req *ws.CountWorkflowExecutionsRequest, _ ...grpc.CallOption) (*ws.CountWorkflowExecutionsResponse, error) {
	leave, err := f.enter("Count")
	defer leave()
	if err == errNoAnswer { //nolint:errorlint // It is a sentinel of the test.
		return nil, nil
	}
	found, badQuery := f.search(req.GetQuery())
	if f.lostShard {
		if found = nil; strings.Contains(req.GetQuery(), "GROUP BY") {
			return nil, errLostShard
		}
	}
	resp, groups := &ws.CountWorkflowExecutionsResponse{Count: int64(len(found))}, map[string]int64{}
	for _, i := range found {
		e, _ := f.shown(f.workflows[i])
		groups[e.status().String()]++
	}
	if err == nil && !f.lostShard {
		f.tellsOfCount(req.GetQuery())
	}
	for status, n := range groups {
		value, _ := converter.GetDefaultDataConverter().ToPayload(status)
		resp.Groups = append(resp.Groups, &ws.CountWorkflowExecutionsResponse_AggregationGroup{GroupValues: []*commonpb.Payload{value}, Count: n})
	}
	return resp, cmp.Or(err, badQuery)
}

func (f fakeTemporal) ListWorkflowExecutions(_ context.Context, req *ws.ListWorkflowExecutionsRequest, _ ...grpc.CallOption) (*ws.ListWorkflowExecutionsResponse, error) {
	leave, err := f.enter("List")
	defer leave()
	if f.lostShard {
		return nil, errLostShard
	}
	if strings.Contains(req.GetQuery(), ownID()) {
		return &ws.ListWorkflowExecutionsResponse{Executions: []*workflowpb.WorkflowExecutionInfo{f.ownRun(f.visibilityLag)}}, err
	}
	found, badQuery := f.search(req.GetQuery())
	if last, err := strconv.Atoi(string(req.GetNextPageToken())); err == nil {
		found = slices.DeleteFunc(found, func(i int) bool { return i >= last })
	}
	resp := &ws.ListWorkflowExecutionsResponse{}
	if size := int(req.GetPageSize()); len(found) > size {
		found, resp.NextPageToken = found[:size], []byte(strconv.Itoa(found[size-1]))
	}
	for _, i := range found {
		e, _ := f.shown(f.workflows[i])
		info := &workflowpb.WorkflowExecutionInfo{
			Execution: &commonpb.WorkflowExecution{WorkflowId: e.id, RunId: strconv.Itoa(i)}, TaskQueue: cmp.Or(e.queue, "orders"),
			Type: &commonpb.WorkflowType{Name: e.workflowType()}, Status: e.status(), ExecutionTime: timestamppb.New(e.started),
		}
		if e.closed {
			info.CloseTime = timestamppb.New(e.closedAt)
		}
		if !e.unattributed {
			info.SearchAttributes = &commonpb.SearchAttributes{IndexedFields: map[string]*commonpb.Payload{
				"TemporalWorkerDeployment": keyword(name), "TemporalWorkerDeploymentVersion": keyword(name + map[bool]string{false: ":", true: "."}[e.dotted] + e.build),
				"TemporalWorkflowVersioningBehavior": keyword(map[bool]string{false: "AutoUpgrade", true: "Pinned"}[e.pinned]),
			}}
		}
		resp.Executions = append(resp.Executions, info)
	}
	return resp, cmp.Or(err, badQuery)
}

func keyword(value string) *commonpb.Payload {
	return &commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte("json/plain")}, Data: []byte(strconv.Quote(value))}
}

// QueryWorkflow is answered only by a worker that is there now.
func (f fakeTemporal) QueryWorkflow(_ context.Context, req *ws.QueryWorkflowRequest, _ ...grpc.CallOption) (*ws.QueryWorkflowResponse, error) {
	answers := false
	if _, err := onWorkflow(f, "Query", req.GetExecution(), func(e *execution) *struct{} {
		answers = f.polling(e.build)
		return nil
	}); err != nil {
		return nil, err
	}
	if !answers {
		return nil, serviceerror.NewDeadlineExceeded("context deadline exceeded")
	}
	return nil, serviceerror.NewQueryFailed("unknown queryType")
}

func (w *world) find(id string) (*execution, error) {
	if i := slices.IndexFunc(w.workflows, func(e *execution) bool { return e.id == id }); i >= 0 {
		return w.workflows[i], nil
	}
	return nil, serviceerror.NewNotFound("workflow not found")
}

// onWorkflow answers a call about one workflow.
func onWorkflow[Resp any](f fakeTemporal, call string, execution *commonpb.WorkflowExecution, answer func(*execution) *Resp) (*Resp, error) {
	leave, err := f.enter(call + " " + execution.GetWorkflowId())
	defer leave()
	e, missing := f.find(execution.GetWorkflowId())
	if err = cmp.Or(err, missing); err != nil {
		return nil, err
	}
	if call == "Terminate" || call == "Update" || call == "Signal" {
		return answer(e), f.landed(call + " " + e.id)
	}
	return answer(e), nil
}

func (f fakeTemporal) DescribeWorkflowExecution(_ context.Context, req *ws.DescribeWorkflowExecutionRequest, _ ...grpc.CallOption) (*ws.DescribeWorkflowExecutionResponse, error) {
	if req.GetExecution().GetWorkflowId() == ownID() {
		leave, err := f.enter("DescribeWorkflow")
		defer leave()
		config := &workflowpb.WorkflowExecutionConfig{TaskQueue: &taskqueuepb.TaskQueue{Name: protocol.DefaultTaskQueue}}
		return &ws.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: f.ownRun(0), ExecutionConfig: config}, err
	}
	return onWorkflow(f, "DescribeWorkflow", req.GetExecution(), func(e *execution) *ws.DescribeWorkflowExecutionResponse {
		versioning := &workflowpb.WorkflowExecutionVersioningInfo{DeploymentVersion: ref(e.build)}
		if e.unattributed {
			versioning = &workflowpb.WorkflowExecutionVersioningInfo{VersionTransition: &workflowpb.DeploymentVersionTransition{DeploymentVersion: ref(e.build)}}
		} else if e.pinned {
			versioning.Behavior = enumspb.VERSIONING_BEHAVIOR_PINNED
		}
		resp := &ws.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{
			Execution: req.GetExecution(), Status: e.status(), VersioningInfo: versioning, HistoryLength: 9,
			StartTime: timestamppb.New(e.started), CloseTime: timestamppb.New(e.closedAt),
		}}
		switch e.bug {
		case panics, panicsLater:
			resp.PendingWorkflowTask = &workflowpb.PendingWorkflowTaskInfo{Attempt: 2}
		case activityFails:
			attempt := 1 + int32(min(f.now.Sub(e.started).Seconds()/1.5, 9))
			resp.PendingActivities = []*workflowpb.PendingActivityInfo{{Attempt: attempt, LastDeploymentVersion: ref(e.build)}}
		}
		f.describeCourse(e, resp)
		return resp
	})
}

func (f fakeTemporal) GetWorkflowExecutionHistoryReverse(_ context.Context, req *ws.GetWorkflowExecutionHistoryReverseRequest, _ ...grpc.CallOption) (*ws.GetWorkflowExecutionHistoryReverseResponse, error) {
	return onWorkflow(f, "History", req.GetExecution(), func(e *execution) *ws.GetWorkflowExecutionHistoryReverseResponse {
		return &ws.GetWorkflowExecutionHistoryReverseResponse{History: &historypb.History{Events: e.recentEvents(&historypb.HistoryEvent{
			// An open workflow's closedAt is when its task first failed.
			EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED, EventTime: timestamppb.New(e.closedAt),
			Attributes: &historypb.HistoryEvent_WorkflowTaskFailedEventAttributes{WorkflowTaskFailedEventAttributes: &historypb.WorkflowTaskFailedEventAttributes{
				Cause: enumspb.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE, Failure: &failurepb.Failure{Message: "nil map" + f.echo},
			}},
		})}}
	})
}

func (f fakeTemporal) TerminateWorkflowExecution(_ context.Context, req *ws.TerminateWorkflowExecutionRequest, _ ...grpc.CallOption) (*ws.TerminateWorkflowExecutionResponse, error) {
	return onWorkflow(f, "Terminate", req.GetWorkflowExecution(), func(e *execution) *ws.TerminateWorkflowExecutionResponse {
		if e.kind == "" {
			f.breaks("only what is ours: terminated %s", e.id)
		}
		if !e.closed {
			e.end(f.now, enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED)
		}
		return &ws.TerminateWorkflowExecutionResponse{}
	})
}

// fakeClient starts gates and checks.
type fakeClient struct {
	client.Client
	*sim
}

func (f fakeClient) ExecuteWorkflow(_ context.Context, opts client.StartWorkflowOptions, kind any, args ...any) (client.WorkflowRun, error) {
	leave, err := f.enter("Start " + kind.(string))
	defer leave()
	if _, missing := f.find(opts.ID); err != nil || missing == nil {
		return nil, err
	}
	e := &execution{unattributed: true, started: f.now}
	if override, ok := opts.VersioningOverride.(*client.PinnedVersioningOverride); ok {
		if f.records[override.Version.BuildID] == nil {
			return nil, serviceerror.NewFailedPrecondition("the pinned version is not present in the task queue")
		}
		e = f.pin(override.Version.BuildID)
	} else {
		f.workflows = append(f.workflows, e)
	}
	input, err := json.Marshal(args)
	e.id, e.kind, e.timeout, e.input = opts.ID, kind.(string), opts.WorkflowExecutionTimeout, string(input)
	return nil, cmp.Or(err, f.landed("Start "+e.kind))
}

func (f fakeClient) GetWorkflow(_ context.Context, id, _ string) client.WorkflowRun {
	e, _ := f.find(id)
	return failedRun{suite: &f.suite, message: f.checks[e.kind] + f.echo}
}

type failedRun struct {
	client.WorkflowRun
	suite   *testsuite.WorkflowTestSuite
	message string
}

// Get has the SDK make the error, whose type only it can.
func (r failedRun) Get(context.Context, any) error {
	env := r.suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Hour).SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Hour})
	env.ExecuteWorkflow(func(workflow.Context) error { return temporal.NewApplicationError(r.message, "") })
	return env.GetWorkflowError()
}

// runsOf returns the gates or checks of a type, oldest first.
func (w *world) runsOf(kind string) []*execution {
	return slices.DeleteFunc(slices.Clone(w.workflows), func(e *execution) bool { return e.kind != kind })
}

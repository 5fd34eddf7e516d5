package workflows_test

import (
	"context"
	"reflect"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/internal/protocol"
)

// activitySet holds the real activities. It calls them itself, through the SDK's
// converters, since the SDK's test environment builds a worker for each call.
type activitySet map[string]reflect.Value

func (set activitySet) RegisterActivityWithOptions(run any, opts activity.RegisterOptions) {
	set[opts.Name] = reflect.ValueOf(run)
}

func (activitySet) RegisterActivity(any) { panic("an activity has no name") }

func (activitySet) RegisterDynamicActivity(any, activity.DynamicRegisterOptions) {}

func (set activitySet) call(activityType string, input *commonpb.Payload, scheduled time.Time) (*commonpb.Payload, error) {
	run, data, failures := set[activityType], converter.GetDefaultDataConverter(), temporal.GetDefaultFailureConverter()
	in := reflect.New(run.Type().In(1))
	if err := data.FromPayload(input, in.Interface()); err != nil {
		return nil, err
	}
	out := run.Call([]reflect.Value{reflect.ValueOf(context.WithValue(activityContext(), scheduledKey{}, scheduled)), in.Elem()})
	if err, failed := out[1].Interface().(error); failed {
		return nil, failures.FailureToError(failures.ErrorToFailure(err))
	}
	return data.ToPayload(out[0].Interface())
}

// activityContext is one that the SDK made, as only it can.
var activityContext = sync.OnceValue(func() (kept context.Context) {
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
	env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{&asControlWorkflow{}}})
	env.RegisterActivityWithOptions(func(ctx context.Context) error {
		kept = context.WithoutCancel(ctx)
		return nil
	}, activity.RegisterOptions{Name: "keep"})
	if _, err := env.ExecuteActivity("keep"); err != nil {
		panic(err)
	}
	return kept
})

// asControlWorkflow has every activity called by the deployment's workflow, and drops its heartbeats.
type asControlWorkflow struct {
	interceptor.WorkerInterceptorBase
}

func (*asControlWorkflow) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &asControlWorkflowIn{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type asControlWorkflowIn struct {
	interceptor.ActivityInboundInterceptorBase
}

func (i *asControlWorkflowIn) Init(next interceptor.ActivityOutboundInterceptor) error {
	return i.Next.Init(&asControlWorkflowOut{interceptor.ActivityOutboundInterceptorBase{Next: next}})
}

type asControlWorkflowOut struct {
	interceptor.ActivityOutboundInterceptorBase
}

func (*asControlWorkflowOut) RecordHeartbeat(context.Context, ...any) {}

type scheduledKey struct{}

func (o *asControlWorkflowOut) GetInfo(ctx context.Context) activity.Info {
	info := o.Next.GetInfo(ctx)
	info.WorkflowType, info.WorkflowExecution.ID, info.TaskQueue = &workflow.Type{Name: protocol.DeploymentWorkflow}, protocol.WorkflowID(name), protocol.DefaultTaskQueue
	info.ScheduledTime, _ = ctx.Value(scheduledKey{}).(time.Time)
	return info
}

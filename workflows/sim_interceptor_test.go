package workflows_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"

	commonpb "go.temporal.io/api/common/v1"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// simInterceptor runs each activity at one instant of the test clock, so that a
// run is the same every time, and a hang costs no real time.
type simInterceptor struct {
	interceptor.WorkerInterceptorBase
	*sim
}

func (i *simInterceptor) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &simInbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, sim: i.sim}
}

type simInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	sim *sim
}

func (i *simInbound) Init(outbound interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&simOutbound{WorkflowOutboundInterceptorBase: interceptor.WorkflowOutboundInterceptorBase{Next: outbound}, sim: i.sim})
}

// ExecuteWorkflow sets a run's first alarm. Until now the SDK has fired timers by
// the wall clock, and one set earlier could wake the test before the workflow runs.
func (i *simInbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	i.sim.setAlarm()
	if info := workflow.GetInfo(ctx); i.sim.resetRun == i.sim.runs {
		info.OriginalRunID, info.WorkflowExecution.RunID = "the run that was reset", fmt.Sprint("run-", i.sim.runs)
	}
	return i.Next.ExecuteWorkflow(ctx, in)
}

func (i *simInbound) HandleSignal(ctx workflow.Context, in *interceptor.HandleSignalInput) error {
	i.sim.received, i.sim.unsent = append(i.sim.received, i.sim.unsent[0]), i.sim.unsent[1:]
	return i.Next.HandleSignal(ctx, in)
}

type simOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	sim *sim
}

func (o *simOutbound) NewTimerWithOptions(ctx workflow.Context, d time.Duration, options workflow.TimerOptions) workflow.Future {
	if options.Summary != "" && options.Summary != "Sleep" {
		o.sim.timers++
	}
	return timer{Future: o.Next.NewTimerWithOptions(ctx, d, options), out: o}
}

func (o *simOutbound) UpsertMemo(ctx workflow.Context, fields map[string]any) error {
	o.sim.meter.memos++
	if plan, ok := fields[wire.WatchMemo].(*wire.Watch); ok {
		o.sim.memo.Watch = plan
	}
	if value, ok := fields[wire.MarkerMemo]; ok {
		o.sim.markers = append(o.sim.markers, marker{workflow.Now(ctx), &commonpb.Payload{Data: fmt.Append(nil, value)}})
	}
	return o.Next.UpsertMemo(ctx, fields)
}

func (o *simOutbound) SetQueryHandler(ctx workflow.Context, query string, handler any) error {
	switch query {
	case protocol.QueryProgress:
		o.sim.progress = handler.(func(int64) (api.Progress, error))
		if o.sim.beforeRun != nil {
			o.sim.beforeRun()
		}
	case protocol.QueryPreview:
		o.sim.preview = handler.(func(converter.RawValue) (api.Preview, error))
	}
	return o.Next.SetQueryHandler(ctx, query, handler)
}

func (o *simOutbound) ExecuteActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	s := o.sim
	input, build := withoutPolling(args[0])
	job := strings.TrimSpace(strings.TrimPrefix(activityType, "tenure.") + " " + build)
	s.jobs = append(s.jobs, job)
	if s.beforeJob != nil {
		s.beforeJob(job, input)
	}
	var m mishap
	if s.mishap != nil {
		m = s.mishap(job)
	}
	payload, err := converter.GetDefaultDataConverter().ToPayload(input)
	if err != nil {
		panic(err)
	}
	s.scan("the input of "+job, payload.GetData())
	started := workflow.Now(ctx)
	decidedAt := started
	if s.heardAt.Equal(started) {
		decidedAt = s.lookedAt
	}
	run := func() (*commonpb.Payload, error) {
		s.decidedAt, s.wall = decidedAt, time.Now()
		value, err := s.activities.call(activityType, payload, started)
		if s.scan("the result of "+job, value.GetData()); err != nil {
			s.scan("the error of "+job, []byte(err.Error()))
		}
		return value, err
	}
	if m.landAfter > 0 {
		s.schedule(started.Add(m.landAfter), func() {
			s.seen["fault: a late write"]++
			_, _ = run()
		})
	}

	timeout := workflow.GetActivityOptions(ctx).ScheduleToCloseTimeout
	a := &answer{err: temporal.NewTimeoutError(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_CLOSE, nil)}
	takes := 2*latency + m.slow + m.slowAnswer
	if m.hang || m.loseAnswer {
		takes = max(takes, timeout)
	}
	a.timer = timer{Future: o.Next.NewTimer(ctx, takes), out: o}
	var pickUp func()
	pickUp = func() {
		switch {
		case ctx.Err() != nil || m.hang:
		case !s.now.Before(s.downUntil):
			if value, err := run(); !m.loseAnswer {
				a.value, a.err, a.ranAt = value, err, s.now
			}
		case s.downUntil.Before(started.Add(timeout)):
			s.schedule(s.downUntil, pickUp)
		}
	}
	s.schedule(started.Add(latency+m.slow), pickUp)
	return a
}

// timer is one that the workflow hears of only while there is a control plane.
type timer struct {
	workflow.Future
	out *simOutbound
}

func (t timer) Get(ctx workflow.Context, _ any) error {
	err := t.Future.Get(ctx, nil)
	for s := t.out.sim; err == nil && workflow.Now(ctx).Before(s.downUntil); {
		err = t.out.Next.NewTimer(ctx, s.downUntil.Sub(workflow.Now(ctx))).Get(ctx, nil)
	}
	return err
}

// answer is an activity's result, which a timer delivers.
type answer struct {
	timer
	ranAt time.Time
	value *commonpb.Payload
	err   error
}

func (a *answer) Get(ctx workflow.Context, into any) error {
	if err := a.timer.Get(ctx, nil); err != nil {
		return err
	}
	s := a.out.sim
	s.advance(workflow.Now(ctx))
	if a.err != nil || into == nil {
		return a.err
	}
	if !s.heardAt.Equal(s.now) || a.ranAt.Before(s.lookedAt) {
		s.heardAt, s.lookedAt = s.now, a.ranAt
	}
	return converter.GetDefaultDataConverter().FromPayload(a.value, into)
}

// withoutPolling has an activity look once: while it runs, the test clock does not.
func withoutPolling(input any) (_ any, build string) {
	switch req := input.(type) {
	case wire.AwaitRequest:
		req.PollFor = 0
		return req, req.Version.BuildID
	case wire.DeploymentRequest:
		req.PollFor = min(req.PollFor, time.Nanosecond)
		return req, ""
	case wire.RunRequest:
		req.PollFor = 0
		return req, ""
	case wire.RoutingRequest:
		return req, req.BuildID
	case wire.VersionRequest:
		return req, req.Version.BuildID
	}
	return input, ""
}

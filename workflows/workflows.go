package workflows

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// Options are the operator's choices. They may differ between replicas and
// releases: what was decided under them is in the history.
type Options struct {
	// MaxVersions is the server's limit on the versions of one deployment.
	MaxVersions int
	// Admit says whether a spec's compute is allowed. It must do no I/O.
	Admit func(api.Compute) (Admission, error)
	// CheckSecrets says why the secrets that a JSON value names could never be read.
	CheckSecrets func(json.RawMessage) error
	// Prometheus is true if checks can query one, and Notify if there is a webhook.
	Prometheus bool
	Notify     bool
	// Site says which ids the deployments' workflows have.
	Site protocol.Site
}

// Admission is what a provider says of settings that it allows.
type Admission = version.Admission

// Register adds the control plane's workflows to a worker, which must have
// [NewInterceptor] among its interceptors.
func Register(r worker.WorkflowRegistry, opts Options) {
	registerSweep(r)
	env := plan.Env{MaxVersions: opts.MaxVersions, Admit: opts.Admit, CheckSecrets: opts.CheckSecrets, Prometheus: opts.Prometheus, Notify: opts.Notify}
	r.RegisterWorkflowWithOptions(controller{env, opts.Site}.deployment, workflow.RegisterOptions{
		Name: protocol.DeploymentWorkflow,
		// It runs for years, and must not keep an old build of its host alive.
		VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade,
	})
}

type controller struct {
	env  plan.Env
	site protocol.Site
}

// deployment is the workflow function. It starts with a spec or with nothing;
// the second argument is what continue-as-new carries.
func (c controller) deployment(ctx workflow.Context, spec, carried converter.RawValue) error {
	commands := inboxOf(ctx)
	first := readCommand(api.CommandApply, spec)
	var state *wire.State

	if hasArgument(readCommand("", carried)) {
		if workflow.GetInfo(ctx).ContinuedExecutionRunID == "" {
			return badStart("the workflow takes one argument, the spec")
		}
		state = readCarried(carried)
	} else {
		run, wasReset := workflow.GetInfo(ctx).WorkflowExecution, isReset(ctx)
		//workflowcheck:ignore It runs inside a side effect.
		start := record(ctx, "read the start", func() purpose { return readPurpose(c.site, run, wasReset, first) })
		switch {
		case start.Error != "":
			return badStart("%s", start.Error)
		case start.HandOver != nil:
			return handOver(ctx, *start.HandOver)
		}
		state = wire.New(start.Name, workflow.Now(ctx))
		if hasArgument(first) {
			commands.putFirst(first)
		}
	}
	d := &deployment{controller: c, state: state, inbox: commands, running: map[int64]workflow.CancelFunc{}}
	return d.run(ctx)
}

// readCarried panics over a state that it cannot read. That fails the task and not
// the workflow, and so keeps the state for a control plane that can.
func readCarried(carried converter.RawValue) *wire.State {
	var state wire.State
	//workflowcheck:ignore It decodes the workflow's input.
	if err := converter.GetDefaultDataConverter().FromPayload(carried.Payload(), &state); err != nil {
		panic(fmt.Errorf("cannot read the deployment's state; run the control plane with the codec that wrote it, and no older release: %w", err))
	}
	if err := state.CheckFormat(); err != nil {
		panic(err)
	}
	return &state
}

func badStart(format string, args ...any) error {
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf(format, args...), protocol.RefusalErrorType, nil)
}

func hasArgument(c wire.Command) bool {
	text := strings.TrimSpace(string(c.Argument))
	return c.Unreadable != "" || text != "" && text != "null"
}

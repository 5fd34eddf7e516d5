package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/sleep"
	"github.com/tenure/tenure/starter"
)

func (a *app) serve() *cobra.Command {
	var p plane
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the control plane on an existing Temporal",
		Long: `Run the control plane on an existing Temporal. It exits 5 if Temporal does not
answer at the start, and survives later outages. When it stops, the workers keep
running.

To serve several namespaces, repeat --namespace or --profile, and use --grants.

The process provider is off by default, because it runs any command that a spec
names.`,
		Example: `  tenure serve --providers process,external --state-dir /var/lib/tenure
  tenure serve --providers kubernetes --grants teams.yaml --control-namespace tenure --watch-resources`,
		Args: takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runServe(cmd.Context(), &p) },
	}
	cmd.Flags().StringVar(&p.stateDir, "state-dir", "", "`folder` for the process provider's state and logs (default: tenure/NAMESPACE@TASK-QUEUE under $XDG_STATE_HOME or ~/.local/state)")
	p.addFlags(cmd, api.ProviderExternal)
	return cmd
}

// gcPercent is below Go's default, since a control plane holds much and allocates little.
const gcPercent = 35

func (a *app) runServe(ctx context.Context, p *plane) (err error) {
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	}
	if err := p.prepare(a); err != nil {
		return err
	}
	if p.isOn(api.ProviderProcess) {
		if err := p.chooseStateDirs(); err != nil {
			return err
		}
	}
	stopListening, err := p.listen()
	if err != nil {
		return err
	}
	defer stopListening()
	stop, _, release := stopSignals(ctx)
	defer release()
	return errors.Join(p.run(stop, a), p.close())
}

func (p *plane) chooseStateDirs() (err error) {
	for _, s := range p.sites {
		if p.stateDir == "" {
			if s.stateDir, err = defaultStateDir(s.conn.namespace(), s.conn.taskQueue); err != nil {
				return err
			}
		} else if first := p.sites[0].conn.address(); s.conn.address() != first {
			return badCall("the workers of one --state-dir all go to one server, and the profiles name %s and %s: leave --state-dir out, so that each namespace gets a folder",
				first, s.conn.address())
		}
	}
	return nil
}

// defaultStateDir gives each control plane on a host its own folder. It leaves
// out the address, which can change while the workers stay the same.
func defaultStateDir(namespace, taskQueue string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", badCall("no folder for the process provider's state (%v): name one with --state-dir", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "tenure", url.QueryEscape(namespace)+"@"+url.QueryEscape(taskQueue)), nil
}

// awaitLink returns once Temporal and the codec server, if there is one, work.
func (a *app) awaitLink(ctx context.Context, l link) error {
	if err := a.awaitTemporal(ctx, l); err != nil || l.codec == nil {
		return err
	}
	if err := l.codec.await(ctx); err != nil {
		return cmp.Or(ctx.Err(), error(&exitError{exitNoAnswer, fmt.Sprintf("%s: %v\n%s", codecFails, err, codecAdvice)}))
	}
	return nil
}

// awaitTemporal returns once the server knows the namespace and takes the credentials.
func (a *app) awaitTemporal(ctx context.Context, l link) error {
	limited, cancel := context.WithTimeout(ctx, a.conn.answerLimit())
	defer cancel()
	var last error
	for {
		err := l.describeNamespace(limited)
		if !unanswered(err) {
			return err
		}
		if last == nil || limited.Err() == nil {
			last = err
		}
		if sleep.For(limited, 200*time.Millisecond) == nil {
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return a.noTemporal(last)
	}
}

func unanswered(err error) bool {
	return slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.ResourceExhausted}, grpcCode(err))
}

func (a *app) noTemporal(cause error) error {
	silence := &starter.UnavailableError{Cause: starter.NoTemporal, Err: cause}
	return &exitError{exitNoAnswer, a.whoIsSilent(silence) + "\n" + a.whatToStart(silence)}
}

// describeNamespace stands in for the system's health check, which a key that is
// scoped to one namespace may not call.
func (l link) describeNamespace(ctx context.Context) error {
	_, err := l.temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: l.namespace})
	return err
}

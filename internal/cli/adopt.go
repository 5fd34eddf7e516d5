package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/starter"
)

func (a *app) adopt() *cobra.Command {
	var f applyFlags
	var kubeconfig string
	cmd := &cobra.Command{
		Use:   "adopt -f SPEC",
		Short: "Take over a live deployment from the Temporal Worker Controller",
		Long: `Take over the Temporal Worker Controller's live versions, without restarting a
pod or changing routing. It checks everything first, and you can run it again if
it is interrupted.

Stop the controller first. Do not delete its resource until adopt tells you how,
because the resource's finalizer deletes every version, drained or not.`,
		Example: `  tenure adopt -f orders.yaml --namespace shop-prod --dry-run
  tenure adopt -f orders.yaml --namespace shop-prod --wait`,
	}
	cmd.RunE = a.online(func(ctx context.Context, c *starter.Client, _ []string) error {
		docs, err := a.submissions(cmd, &f)
		if err != nil {
			return err
		}
		cluster, err := a.openCluster(kubeconfig)
		if err != nil {
			return err
		}
		return adopter{a, c, cluster}.run(ctx, docs, f)
	})
	f.specs.add(cmd)
	f.request.add(cmd)
	f.wait.add(cmd, "wait until the control plane has seen the workers")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only check, and print what would be adopted")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as for kubectl)")
	return cmd
}

func (a *app) openCluster(kubeconfig string) (*kubernetes.Provider, error) {
	config, _, err := loadKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout = a.conn.answerLimit()
	a.stderr.line("Using the cluster at " + config.Host)
	return kubernetes.New(kubernetes.Options{Config: config, Logger: slog.New(slog.DiscardHandler)})
}

type adopter struct {
	*app
	client  *starter.Client
	cluster *kubernetes.Provider
}

func (a adopter) run(ctx context.Context, docs []api.Document, f applyFlags) error {
	plans, faults := make([]*kubernetes.Adoption, len(docs)), make([]error, len(docs))
	for i, doc := range docs {
		plans[i], faults[i] = a.plan(ctx, doc)
		if errchain.Has[*starter.UnavailableError](faults[i]) {
			return faults[i]
		}
		faults[i] = blame(doc, faults[i])
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	var receipts []api.Receipt
	for i, plan := range plans {
		name := docs[i].Spec.Name
		if plan == nil {
			if err := a.acknowledgeAdopted(ctx, name); err != nil {
				return err
			}
			continue
		}
		if f.dryRun {
			if err := a.result(plan.Command, func(out *stream) { printAdoption(out, plan, "would adopt") }); err != nil {
				return err
			}
			continue
		}
		printAdoption(a.stderr, plan, "adopting")
		receipt, err := a.take(ctx, plan)
		if err != nil {
			a.stderr.paragraph("", name+": the adoption is not complete. The workers run on. Leave the controller stopped, and run this command again.")
			return blame(docs[i], err)
		}
		if err := a.acknowledge(receipt, f.wait.on); err != nil {
			return err
		}
		a.releaseResources(ctx, plan)
		receipts = append(receipts, receipt)
	}
	if !f.wait.on {
		return nil
	}
	return a.awaitAll(ctx, a.client, receipts, f.wait.timeout)
}

// plan makes every check. It returns nil for a deployment that is adopted already.
func (a adopter) plan(ctx context.Context, doc api.Document) (*kubernetes.Adoption, error) {
	spec := doc.Spec
	if _, err := a.client.Spec(ctx, spec.Name); err == nil {
		return nil, a.checkAdopted(ctx, spec.Name)
	} else if !errors.Is(err, starter.ErrNotFound) {
		return nil, err
	}
	routing, err := a.client.Routing(ctx, spec.Name)
	if errors.Is(err, starter.ErrNotFound) {
		return nil, fmt.Errorf("there is no such Worker Deployment in Temporal namespace %q: name the workers' with --namespace, or use 'tenure apply' for a new one", a.conn.namespace())
	}
	if err != nil {
		return nil, err
	}
	spec.Request = api.Request{}
	plan, err := a.cluster.PlanAdoption(ctx, a.conn.namespace(), spec, routing)
	if err != nil {
		return nil, err
	}
	for _, note := range plan.Notes {
		a.stderr.paragraph("", spec.Name+": "+note)
	}
	plan.Command.Request = doc.Spec.Request
	rehearsal := plan.Command
	rehearsal.DryRun, rehearsal.Request.ID = true, ""
	if _, err := a.client.Adopt(ctx, rehearsal); err != nil {
		return nil, err
	}
	// The command has the current build as it runs. The spec as it is written must
	// pass too, or the first apply would fail with the controller gone.
	rehearsal.Spec.Compute, rehearsal.Versions = spec.Compute, nil
	_, err = a.client.Adopt(ctx, rehearsal)
	return plan, err
}

// checkAdopted refuses to mark anything under a running workflow, which would
// take each version, as it turned up, for one to retire.
func (a adopter) checkAdopted(ctx context.Context, name string) error {
	left, err := a.cluster.Unadopted(ctx, provider.Owner{Namespace: a.conn.namespace(), Deployment: name})
	if err != nil || len(left) == 0 {
		return err
	}
	return fmt.Errorf("a spec was applied before %s became Tenure's: run 'tenure delete %s --orphan --wait', which changes no routing and stops no worker, and adopt again",
		strings.Join(left, ", "), shellWord(name))
}

func (a adopter) acknowledgeAdopted(ctx context.Context, name string) error {
	status, err := a.client.Status(ctx, name)
	if err != nil {
		return err
	}
	a.stderr.paragraph("", name+": if the controller's resource still exists, remove its finalizers and delete it before the controller runs again.")
	return a.acknowledge(api.Receipt{Name: name, Revision: status.Revision, Rollout: status.Rollout, Message: "Tenure manages it already"}, false)
}

func (a adopter) take(ctx context.Context, plan *kubernetes.Adoption) (api.Receipt, error) {
	if err := plan.Mark(ctx); err != nil {
		return api.Receipt{}, err
	}
	a.sends = true
	return a.client.Adopt(ctx, plan.Command)
}

// blame says which deployment, or which line of its spec, each fault is about.
func blame(doc api.Document, err error) error {
	faults := errchain.Split(err)
	for i, err := range faults {
		refusal, isRefusal := errors.AsType[*api.Refusal](err)
		switch fault, isFault := errors.AsType[*api.FieldError](err); {
		case isFault:
			faults[i] = doc.Locate(fault.Field, fault.Message)
		case isRefusal:
			faults[i] = refused(doc.Spec.Name, api.CommandAdopt, refusal)
		default:
			faults[i] = fmt.Errorf("%s: %w", doc.Spec.Name, err)
		}
	}
	return errors.Join(faults...)
}

func printAdoption(out *stream, plan *kubernetes.Adoption, verb string) {
	spec := plan.Command.Spec
	row := func(build, role string, compute api.Compute) []string {
		return []string{"  " + build, role, buildid.Image(compute), strings.Join(plan.Objects[build], ", ")}
	}
	rows := [][]string{row(spec.BuildID, "current", spec.Compute)}
	for _, v := range plan.Command.Versions {
		role := "running"
		if v.Stopped {
			role = "stopped"
		}
		rows = append(rows, row(v.BuildID, role, v.Compute))
	}
	out.line(spec.Name + ": " + verb)
	out.lines(strings.Join(terminal.Align(rows), "\n"))
}

// releaseResources takes the finalizers off the controller's resources, and says how to
// delete them. The adoption is complete by now, so a refusal only leaves a step to the user.
func (a adopter) releaseResources(ctx context.Context, plan *kubernetes.Adoption) {
	if len(plan.Resources) == 0 {
		return
	}
	name := plan.Command.Spec.Name
	namespace, _, _ := strings.Cut(name, "/")
	which := "-n " + namespace + " " + strings.Join(plan.Resources, " ")
	if err := plan.RemoveFinalizers(ctx); err != nil {
		a.stderr.paragraph("", fmt.Sprintf("%s: the controller's resource still has its finalizer, which deletes every version: %v. Before the controller runs again:", name, err))
		a.stderr.line("  kubectl patch " + which + ` --type merge -p '{"metadata":{"finalizers":null}}'`)
	} else {
		a.stderr.paragraph("", name+": the controller's resource has lost its finalizer, and is safe to delete. Do that before the controller runs again:")
	}
	a.stderr.line("  kubectl delete --ignore-not-found " + which)
}

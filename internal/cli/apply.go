package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/starter"
)

type applyFlags struct {
	specs    specFlags
	request  requestFlags
	wait     waitFlags
	sequence int64
	dryRun   bool
}

func (a *app) apply() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Submit specs, and so create deployments or roll out new builds",
		Long: `Submit specs. All are validated before any is sent. If the control plane refuses
one, the others are still sent. A new build supersedes the rollout under way,
and an unchanged spec changes nothing.`,
		Example: `  tenure apply -f orders.yaml --wait
  tenure apply -f orders.yaml --build-id v7 --sequence 412 --wait --timeout 30m
  tenure apply -f orders.yaml --dry-run`,
	}
	cmd.RunE = a.online(func(ctx context.Context, c *starter.Client, _ []string) error {
		docs, err := a.submissions(cmd, &f)
		if err != nil {
			return err
		}
		if err := checkNewVersions(ctx, c, docs); err != nil {
			return err
		}
		if f.dryRun {
			return a.eachSpec(docs, func(doc api.Document) error { return a.preview(ctx, c, doc.Spec) })
		}
		return a.submit(ctx, c, docs, f.wait)
	})
	f.specs.add(cmd)
	f.request.add(cmd)
	f.wait.add(cmd, waitForRollout)
	cmd.Flags().Int64Var(&f.sequence, "sequence", 0, "the pipeline's run `number`; a lower number than the last is refused with exit 3, so a slow run cannot undo a newer one")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only print what would change, and exit as the apply would; a new deployment's spec is only validated")
	return cmd
}

// submissions returns the specs with their requests.
func (a *app) submissions(cmd *cobra.Command, f *applyFlags) ([]api.Document, error) {
	if err := checkArgument(api.Plain{Request: f.request.over(api.Request{}, &a.conn)}); err != nil {
		return nil, err
	}
	docs, err := f.specs.read(a.stdin, a.stderr)
	if err != nil {
		return nil, err
	}
	if len(docs) > 1 && cmd.Flags().Changed("if-revision") {
		return nil, badCall("--if-revision is about one deployment, and there are %d specs: put request.ifRevision in each", len(docs))
	}
	for i, doc := range docs {
		if r := doc.Resource; r != nil && r.TemporalNamespace != "" && r.TemporalNamespace != a.conn.namespace() {
			return nil, doc.Locate("temporalNamespace", fmt.Sprintf("is %q, and this command is for %q: name the same one with --namespace", r.TemporalNamespace, a.conn.namespace()))
		}
		request := &docs[i].Spec.Request
		*request = f.request.over(*request, &a.conn)
		if cmd.Flags().Changed("sequence") {
			request.Sequence = &f.sequence
		}
	}
	return docs, nil
}

// checkNewVersions finds a build id that is too long before any spec is sent. It passes
// a version that the deployment has already, as the control plane does.
func checkNewVersions(ctx context.Context, c *starter.Client, docs []api.Document) error {
	var faults []error
	for _, doc := range docs {
		if fault := doc.Spec.CheckNewVersion(); fault != nil {
			if _, err := c.Compute(ctx, doc.Spec.Name, doc.Spec.BuildID); errors.Is(err, starter.ErrNotFound) {
				faults = append(faults, locateAll(doc, fault))
			} else if err != nil {
				return err
			}
		}
	}
	return errors.Join(faults...)
}

func (a *app) submit(ctx context.Context, c *starter.Client, docs []api.Document, wait waitFlags) error {
	a.sends = true
	var receipts []api.Receipt
	err := a.eachSpec(docs, func(doc api.Document) error {
		receipt, err := c.Apply(ctx, doc.Spec)
		if err != nil {
			return err
		}
		receipts = append(receipts, receipt)
		return a.acknowledge(receipt, wait.on)
	})
	if errchain.Has[*starter.UnavailableError](err) || !wait.on {
		return err
	}
	return errors.Join(err, a.awaitAll(ctx, c, receipts, wait.timeout))
}

// eachSpec goes on after a refusal, which is about one deployment only. Any
// other error would come again for the next.
func (a *app) eachSpec(docs []api.Document, do func(api.Document) error) error {
	var errs []error
	for i, doc := range docs {
		err := do(doc)
		if refusal, ok := errors.AsType[*api.Refusal](err); ok {
			errs = append(errs, locate(doc, api.CommandApply, refusal))
			continue
		}
		if err == nil {
			continue
		}
		var left []string
		for _, doc := range docs[i+1:] {
			left = append(left, doc.Spec.Name)
		}
		if len(left) > 0 {
			a.stderr.line("Not sent: " + strings.Join(left, ", "))
		}
		return errors.Join(append(errs, err)...)
	}
	return errors.Join(errs...)
}

// locate points at the line that a refusal is about, if it is about one.
func locate(doc api.Document, command api.Command, refusal *api.Refusal) error {
	if refusal.Field == "" || strings.HasPrefix(refusal.Field, "request") {
		return refused(doc.Spec.Name, command, refusal)
	}
	message := strings.TrimPrefix(refusal.Message, refusal.Field+": ")
	return &exitError{refusalCode(refusal), doc.Locate(refusal.Field, message).Error()}
}

func (a *app) preview(ctx context.Context, c *starter.Client, spec api.Spec) error {
	preview, err := c.Preview(ctx, spec)
	if errors.Is(err, starter.ErrNotFound) {
		preview, err = previewCreation(spec), nil
	}
	if err == nil && preview.Refusal == nil {
		preview.Warnings, err = c.QueueWarnings(ctx, spec)
	}
	if err != nil {
		return err
	}
	preview.Name, preview.Changes = spec.Name, append([]api.FieldChange{}, preview.Changes...)
	err = a.result(preview, func(out *stream) { printPreview(out, preview) })
	if preview.Refusal != nil {
		return preview.Refusal
	}
	return err
}

// previewCreation stands in for the workflow that there is not yet to ask.
func previewCreation(spec api.Spec) api.Preview {
	if want := spec.Request.IfRevision; (want != nil && *want != 0) || spec.Request.IfTarget != "" {
		return api.Preview{Refusal: &api.Refusal{
			Code:    api.RefusedCondition,
			Message: "the deployment does not exist, so it is at revision 0 and has no target",
		}}
	}
	return api.Preview{Message: fmt.Sprintf("the deployment does not exist, and would be created with build %s", spec.WithDefaults().BuildID)}
}

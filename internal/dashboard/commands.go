package dashboard

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
)

const maxFormBytes = 16 << 10

// command is one button. Whether it is allowed is for the deployment to say: isOffered only keeps the page tidy.
type command struct {
	Name, Label string
	// Effect is shown before it is sent. TakesTraffic marks those that take traffic off a build.
	Effect       string
	TakesTraffic bool
	isOffered    func(api.Status) bool
	send         func(context.Context, Client, string, api.Request) (api.Receipt, error)
}

func isOver(s api.Status) bool {
	return slices.Contains([]api.Phase{api.PhaseReady, api.PhaseDegraded, api.PhaseFailed}, s.Phase)
}

func hasFailed(s api.Status) bool { return s.Phase == api.PhaseFailed || s.Failure != "" }

var commands = []command{
	{
		Name: "promote", Label: "Promote", Effect: "This ends the present step, approval or bake, and the rollout goes on to what follows. After the last step the build gets all traffic.",
		isOffered: func(s api.Status) bool {
			return slices.Contains([]api.Phase{api.PhaseRamping, api.PhaseAwaitingPromotion, api.PhaseBaking}, s.Phase) || s.Reason == api.ReasonNotEnoughEvidence
		},
		send: func(ctx context.Context, c Client, name string, req api.Request) (api.Receipt, error) {
			return c.Promote(ctx, name, api.Promote{Request: req})
		},
	},
	{
		Name: "pause", Label: "Pause", Effect: "This holds the traffic where it is until you resume. With no rollout under way, it keeps later builds from getting any. A rollback still works.",
		isOffered: func(s api.Status) bool {
			return s.Phase != api.PhasePaused && s.Phase != api.PhaseDeleting && !s.Frozen
		},
		send: func(ctx context.Context, c Client, name string, req api.Request) (api.Receipt, error) {
			return c.Pause(ctx, name, req)
		},
	},
	{
		Name: "resume", Label: "Resume", Effect: "This ends the pause or the freeze, and any rollout goes on.",
		isOffered: func(s api.Status) bool { return s.Phase == api.PhasePaused || s.Frozen },
		send: func(ctx context.Context, c Client, name string, req api.Request) (api.Receipt, error) {
			return c.Resume(ctx, name, req)
		},
	},
	{
		Name: "retry", Label: "Retry", Effect: "This clears the mark of the build that failed or was rolled back, and rolls it out again from the start.",
		isOffered: func(s api.Status) bool { return hasFailed(s) || s.Reason == api.ReasonRolledBack },
		send: func(ctx context.Context, c Client, name string, req api.Request) (api.Receipt, error) {
			return c.Retry(ctx, name, api.Retry{Request: req})
		},
	},
	{
		Name: "abort", Label: "Abort", Effect: "This takes all traffic off the target and marks it as bad. Workflows that are pinned to it stay there. During a deletion, it calls that off.", TakesTraffic: true,
		isOffered: func(s api.Status) bool { return !isOver(s) },
		send: func(ctx context.Context, c Client, name string, req api.Request) (api.Receipt, error) {
			return c.Abort(ctx, name, req)
		},
	},
	{
		Name: "rollback", Label: "Roll back", Effect: "This gives all traffic to the last good build before the target, as soon as that has a worker, and marks the build that it leaves.", TakesTraffic: true,
		isOffered: func(s api.Status) bool { return isOver(s) && s.Current != "" },
		send: func(ctx context.Context, c Client, name string, req api.Request) (api.Receipt, error) {
			return c.Rollback(ctx, name, api.Rollback{Request: req})
		},
	},
}

func commandsFor(s api.Status) []command {
	if s.Target == "" || s.Reason == api.ReasonDeleted || s.Reason == api.ReasonOrphaned {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(commands), func(c command) bool { return !c.isOffered(s) })
}

// order is a command for a deployment, at the revision that a page showed.
type order struct {
	Command    command
	Deployment string
	Revision   int64
	// ID makes a form that is sent twice apply once.
	ID string
	// Status is the deployment as it is, while that is still at the revision.
	Status api.Status
}

func (d *Dashboard) readOrder(w http.ResponseWriter, r *http.Request) (_ order, ok bool) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	i := slices.IndexFunc(commands, func(c command) bool { return c.Name == r.FormValue("command") })
	revision, err := strconv.ParseInt(r.FormValue("revision"), 10, 64)
	if i < 0 || err != nil {
		d.renderProblem(w, r, http.StatusBadRequest, "Nothing was sent", problem{Message: "The request is too large, or lacks its command or its revision. Use a button on the deployment's page."})
		return order{}, false
	}
	return order{Command: commands[i], Deployment: r.FormValue("name"), Revision: revision, ID: r.FormValue("id")}, true
}

func (d *Dashboard) askToConfirm(w http.ResponseWriter, r *http.Request) {
	o, ok := d.readOrder(w, r)
	if !ok {
		return
	}
	if status := d.feedOf(o.Deployment).get(r.Context()).value.Status; status.Revision == o.Revision {
		o.Status = status
	}
	o.ID = "dashboard-" + rand.Text()
	d.render(w, r, http.StatusOK, "confirm", page{Title: o.Command.Label + " " + o.Deployment, Body: o})
}

func (d *Dashboard) sendCommand(w http.ResponseWriter, r *http.Request) {
	o, ok := d.readOrder(w, r)
	if !ok {
		return
	}
	request := api.Request{ID: o.ID, By: d.opts.Sender, Reason: strings.TrimSpace(r.FormValue("reason")), IfRevision: &o.Revision}
	_, err := o.Command.send(r.Context(), d.opts.Client, o.Deployment, request)
	d.feedOf(o.Deployment).outdate()
	switch refusal, isRefused := errors.AsType[*api.Refusal](err); {
	case err == nil:
		http.Redirect(w, r, d.Path()+"deployment?"+url.Values{"name": {o.Deployment}}.Encode(), http.StatusSeeOther)
	case isRefused && refusal.Code == api.RefusedCondition:
		d.renderProblem(w, r, http.StatusConflict, "Refused: the page was out of date", problem{
			Message: "The deployment has changed since the page showed it, so nothing was done. Look at it again before you decide. Tenure says: " + refusal.Message, Deployment: o.Deployment,
		})
	case isRefused || errchain.Has[*api.FieldError](err):
		d.renderProblem(w, r, http.StatusConflict, "Refused", problem{Message: err.Error(), Deployment: o.Deployment})
	default:
		d.renderProblem(w, r, http.StatusBadGateway, "No answer", problem{
			Message: "The command may or may not have been applied, which the deployment's history will show: " + err.Error(), Deployment: o.Deployment,
		})
	}
}

package dashboard

import (
	"errors"
	"net/http"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/starter"
)

type deploymentView struct {
	api.Status
	Commands []command
	Timeline []stage
	// Events and Versions are newest first.
	Events   []api.Event
	Versions []api.VersionStatus
}

func (d *Dashboard) feedOf(name string) *feed[api.Progress] {
	fresh := newFeed(deploymentGap, d.opts.Client.WatchProgress(name))
	if known, isKnown, _ := d.deployments.PeekOrAdd(name, fresh); isKnown {
		d.deployments.Get(name) // This marks it as used.
		return known
	}
	return fresh
}

func (d *Dashboard) showDeployment(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("name")
	read := d.feedOf(name).get(r.Context())
	if errors.Is(read.err, starter.ErrNotFound) || errchain.Has[*api.FieldError](read.err) {
		d.renderProblem(w, r, http.StatusNotFound, "No such deployment", problem{Message: read.err.Error()})
		return
	}
	p := livePage(r.Context(), d, name, read)
	if status := read.value.Status; !read.at.IsZero() {
		p.Body = deploymentView{
			Status: status, Commands: commandsFor(status), Timeline: timelineOf(read.value), Events: reversed(read.value.Events), Versions: reversed(status.Versions),
		}
	}
	d.render(w, r, http.StatusOK, "deployment", p)
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}

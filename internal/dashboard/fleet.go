package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/starter"
)

// needsPerson has the phases that do not end by themselves, the most pressing first. A deployment with no phase has not answered.
var needsPerson = []api.Phase{api.PhaseDegraded, "", api.PhaseFailed, api.PhaseBlocked, api.PhaseAwaitingPromotion, api.PhasePaused}

type fleetView struct {
	Filter string
	Total  int
	Groups []fleetGroup
}

type fleetGroup struct {
	ID, Title   string
	Deployments []api.Summary
}

// readFleet keeps a list in which only some deployments have not answered, since those are rows of their own.
func readFleet(list func(context.Context) ([]api.Summary, error)) func(context.Context) ([]api.Summary, error) {
	return func(ctx context.Context) ([]api.Summary, error) {
		fleet, err := list(ctx)
		if len(fleet) > 0 && errchain.Has[*starter.UnavailableError](err) {
			return fleet, nil
		}
		return fleet, err
	}
}

func (d *Dashboard) showFleet(w http.ResponseWriter, r *http.Request) {
	read := d.fleet.get(r.Context())
	p := livePage(r.Context(), d, "Deployments", read)
	if !read.at.IsZero() {
		p.Body = groupFleet(read.value, strings.TrimSpace(r.FormValue("filter")))
	}
	d.render(w, r, http.StatusOK, "fleet", p)
}

func groupFleet(fleet []api.Summary, filter string) fleetView {
	needy, moving, quiet := fleetGroup{ID: "needy", Title: "Needs a person"}, fleetGroup{ID: "moving", Title: "Under way"}, fleetGroup{ID: "quiet", Title: "Ready"}
	for _, s := range fleet {
		switch {
		case !strings.Contains(strings.ToLower(s.Name), strings.ToLower(filter)):
		case slices.Contains(needsPerson, s.Phase), s.Phase == api.PhaseReady && s.WarningCount > 0:
			needy.Deployments = append(needy.Deployments, s)
		case s.Phase == api.PhaseReady:
			quiet.Deployments = append(quiet.Deployments, s)
		default:
			moving.Deployments = append(moving.Deployments, s)
		}
	}
	urgency := func(s api.Summary) int {
		return slices.Index(append(slices.Clip(needsPerson), api.PhaseReady), s.Phase)
	}
	slices.SortStableFunc(needy.Deployments, func(a, b api.Summary) int { return cmp.Or(urgency(a)-urgency(b), a.Since.Compare(b.Since)) })
	groups := slices.DeleteFunc([]fleetGroup{needy, moving, quiet}, func(g fleetGroup) bool { return len(g.Deployments) == 0 })
	return fleetView{Filter: filter, Total: len(fleet), Groups: groups}
}

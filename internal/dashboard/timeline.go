package dashboard

import (
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// stage is one stop of the latest rollout: a change of traffic that has happened, or one that is still planned.
type stage struct {
	Title, Detail string
	// Percent is the target's share of new workflows from then on.
	Percent float32
	// At is zero for a stage that is planned.
	At    time.Time
	State stageState
}

type stageState string

const (
	stageDone    stageState = "done"
	stageNow     stageState = "now"
	stagePlanned stageState = "planned"
	stageFailed  stageState = "failed"
)

// timelineOf takes the past from the history, and the rest from the spec's steps.
func timelineOf(p api.Progress) []stage {
	s := p.Status
	if s.Target == "" {
		return nil
	}
	stages := pastStages(s, p.Events)
	last := &stages[len(stages)-1]
	ended := slices.IndexFunc(p.Events, func(e api.Event) bool {
		return e.Rollout == s.Rollout && (e.Kind == api.EventReady || e.Kind == api.EventFailed)
	})
	switch {
	case s.Phase == api.PhaseFailed || s.Failure != "":
		return append(stages, stage{Title: "Failed", Percent: shareOf(s), At: s.Since, State: stageFailed})
	case ended >= 0 || s.Phase == api.PhaseReady || s.Phase == api.PhaseDegraded || s.Phase == api.PhaseDeleting:
		return stages
	}
	last.State = stageNow
	if s.Step > 0 && s.Step <= len(s.Steps) {
		last.Detail = detailOf(s.Steps[s.Step-1])
	}
	if s.Current == s.Target || s.Reason == api.ReasonWithdrawing {
		return stages
	}
	// With no current build there is nobody to share the traffic with.
	if s.Current != "" || s.Step > 0 {
		for _, step := range s.Steps[min(s.Step, len(s.Steps)):] {
			if step.Percent > shareOf(s) || shareOf(s) == 0 {
				stages = append(stages, stage{Title: percent(step.Percent), Detail: detailOf(step), Percent: step.Percent, State: stagePlanned})
			}
		}
	}
	return append(stages, stage{Title: "Current", Percent: 100, State: stagePlanned})
}

// pastStages is never empty. Where the history no longer reaches back, it begins with the routing as it is.
func pastStages(s api.Status, events []api.Event) (stages []stage) {
	for _, e := range events {
		switch {
		case e.Rollout != s.Rollout:
		case e.Kind == api.EventStarted:
			stages = append(stages, stage{Title: "Started", Detail: "workers and checks", At: e.Time, State: stageDone})
		case e.Percent != nil && e.BuildID != s.Target:
			if len(stages) > 0 && stages[len(stages)-1].Percent > 0 {
				stages = append(stages, stage{Title: "Withdrawn", At: e.Time, State: stageDone})
			}
		case e.Percent != nil:
			stages = append(stages, reached(*e.Percent, e.Time))
		}
	}
	if len(stages) == 0 || stages[len(stages)-1].Percent != shareOf(s) && s.Phase != api.PhaseFailed {
		stages = append(stages, reached(shareOf(s), time.Time{}))
	}
	return stages
}

func reached(share float32, at time.Time) stage {
	if share == 100 {
		return stage{Title: "All traffic", Percent: share, At: at, State: stageDone}
	}
	return stage{Title: percent(share), Percent: share, At: at, State: stageDone}
}

// shareOf returns the target's share of new workflows.
func shareOf(s api.Status) float32 {
	switch s.Target {
	case s.Ramping:
		return s.Percent
	case s.Current:
		return 100 - s.Percent
	default:
		return 0
	}
}

func detailOf(step api.Step) string {
	var parts []string
	if step.Hold > 0 {
		parts = append(parts, "hold "+step.Hold.String())
	}
	if step.Approve {
		parts = append(parts, "needs approval")
	}
	return strings.Join(parts, ", ")
}

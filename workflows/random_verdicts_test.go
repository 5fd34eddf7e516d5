package workflows_test

import (
	"cmp"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/tenure/tenure/api"
)

// verdicts is what the history says of the builds, by which the promise that Ready is true is checked.
type verdicts struct {
	// baked is true for a build whose last rollout ended well, and false for one that was last seen in its bake.
	baked map[string]bool
	// judgedFrom is since when the target's workflows count.
	judgedFrom time.Time
}

func (v *verdicts) readVerdict(e api.Event) {
	if v.baked == nil || e.Command == api.CommandRetry {
		v.baked = map[string]bool{}
	}
	switch {
	case e.Kind == api.EventStarted:
		delete(v.baked, e.BuildID)
		v.judgedFrom = e.Time
	case e.Kind == api.EventReady:
		v.baked[e.BuildID] = true
	case e.Kind == api.EventProgress, e.Kind == api.EventDegraded:
		if v.baked[e.BuildID] {
			delete(v.baked, e.BuildID)
		}
	case strings.Contains(e.Message, "judged again"):
		v.judgedFrom = e.Time
	}
}

func (p *player) checkVerdict(status api.Status) {
	health := status.Health
	if health == nil || p.baked == nil {
		return
	}
	if status.Reason == api.ReasonBaking {
		baked, isKnown := p.baked[health.Baseline]
		hasGoodBuild := slices.ContainsFunc(status.Versions, func(v api.VersionStatus) bool { return p.baked[v.BuildID] && v.Marked == "" })
		if isKnown && !baked && hasGoodBuild {
			p.breaks("Ready is true: %s is judged against %s, whose bake was cut short", status.Target, health.Baseline)
		}
		p.baked[status.Target] = false
	}
	if health.Verdict != api.VerdictPass {
		return
	}
	p.seen["verdict: Pass"]++
	outcomes := map[enumspb.WorkflowExecutionStatus]int{}
	for _, e := range p.workflows {
		if e.build == status.Target && e.started.Before(health.LastCheckTime) && !e.started.Before(p.judgedFrom) {
			outcomes[e.status()]++
		}
	}
	if failed := outcomes[enumspb.WORKFLOW_EXECUTION_STATUS_FAILED]; failed >= 20 && outcomes[enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED] == 0 {
		p.breaks("Ready is true: %s passes, and has failed %d workflows and completed none", status.Target, failed)
	}
}

const shortBake = `"rollout": {"deadline": "30s", "bake": "20s"}`

// serve has traffic come for a while. outage befalls every build meanwhile.
func (p *player) serve(d time.Duration, outage bug) {
	p.traffic, p.outageBug = 3, outage
	for end := p.now.Add(d); p.now.Before(end); {
		p.pass(2 * time.Second)
	}
	p.traffic, p.outageBug = 0, ""
}

// verdictMoves need several things to happen within one bake, which other moves would seldom do by chance.
var verdictMoves = []moveKind{
	{"roll out under traffic", 2, func(d *dice) func(*player) {
		before, during, own := choose(d, "", "", fails), choose(d, "", fails, fails, activityFails), choose(d, "", "", fails, hangs)
		return func(p *player) {
			p.serve(10*time.Second, before)
			p.applyNextBuild(shortBake, noDelays)
			p.pass(4 * time.Second)
			if c := p.compute[cmp.Or(p.ramping, p.current)]; c != nil {
				c.Bug = own
			}
			p.serve(16*time.Second, during)
			p.serve(10*time.Second, before)
		}
	}},
	{"apply a build during the bake of another", 1, func(*dice) func(*player) {
		return func(p *player) {
			for range 2 {
				build := cmp.Or(map[string]string{"a": "b", "b": "c", "c": "d"}[p.peek().Target], "a")
				p.sendSpec(build, runs(settingsOf(build)), shortBake, noDelays)
				p.pass(6 * time.Second)
			}
		}
	}},
}

package workflows_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/api"
)

type moveKind struct {
	name   string
	weight int
	draw   func(*dice) func(*player)
}

var openings = []moveKind{
	{"begin with a build", 3, func(*dice) func(*player) { return func(p *player) { p.releaseBuilds("a") } }},
	{"begin with two builds", 3, func(*dice) func(*player) { return func(p *player) { p.releaseBuilds("a", "b") } }},
	{"begin with any spec", 1, drawApply},
	{"begin by adopting", 1, func(*dice) func(*player) { return (*player).adoptBuilds }},
}

var rolloutMoves = []moveKind{
	{"apply the next build", 4, func(d *dice) func(*player) {
		policy := drawPolicy(d)
		return func(p *player) { p.applyNextBuild(policy...) }
	}},
	// The activity is then newer than the last heartbeat, and no delay protects it.
	{"replace a build just as it starts an activity", 1, func(d *dice) func(*player) {
		start := drawActivity(d)
		return func(p *player) {
			p.ambushAt, p.ambush = "SetCurrent", func() { start(p) }
			p.applyNextBuild(noBake, noDelays)
		}
	}},
	{"apply", 1, drawApply},
}

func (p *player) applyNextBuild(policy ...string) {
	build := cmp.Or(map[string]string{"a": "b", "b": "c", "c": "d"}[p.peek().Target], "a")
	p.send(sending{command: api.CommandRetry}, fmt.Sprintf(`"buildId": %q`, build))
	p.sendSpec(build, append([]string{p.computeOf(build, settingsOf(build))}, policy...)...)
}

var moveKinds = slices.Concat(commandMoves, worldMoves, verdictMoves, faultMoves)

var commandMoves = []moveKind{
	{"apply", 4, drawApply},
	{"steer", 12, func(d *dice) func(*player) {
		commands := []api.Command{drawSteering(d)}
		for d.oneIn(3) && len(commands) < 4 {
			commands = append(commands, drawSteering(d))
		}
		return func(p *player) {
			for _, command := range commands {
				p.send(sending{command: command})
			}
		}
	}},
	{"pause and resume", 2, func(d *dice) func(*player) {
		length := choose(d, time.Millisecond, 3*time.Second, time.Minute)
		return func(p *player) {
			p.send(sending{command: api.CommandPause})
			p.pass(length)
			p.send(sending{command: api.CommandResume})
		}
	}},
	{"promote in full", 2, func(*dice) func(*player) {
		return func(p *player) { p.send(sending{command: api.CommandPromote}, `"full": true`) }
	}},
	{"name a build", 4, func(d *dice) func(*player) {
		command, build, member := choose(d, api.CommandRetire, api.CommandRollback, api.CommandRetry), anyBuild(d), `"buildId": %q`
		if command == api.CommandRollback {
			member = `"to": %q`
		}
		return func(p *player) {
			p.send(sending{command: command, build: p.resolve(build)}, fmt.Sprintf(member, p.resolve(build)))
		}
	}},
	{"wake", 2, func(d *dice) func(*player) {
		build, length := anyBuild(d), choose(d, "1s", "30s", "5m")
		return func(p *player) {
			p.send(sending{command: api.CommandWake, build: p.resolve(build)}, fmt.Sprintf(`"buildId": %q, "for": %q`, p.resolve(build), length))
		}
	}},
	{"set compute", 2, func(d *dice) func(*player) {
		build := choose(d, "a", "b", "c", "d")
		to := drawFault(d, settings{Image: choose(d, build, "other"), Replicas: choose(d, 1, 3)}, 2)
		return func(p *player) {
			p.unfit[build] = p.unfit[build] || to.Refuse != ""
			p.send(sending{command: api.CommandSetCompute, build: build}, fmt.Sprintf(`"buildId": %q`, build), p.computeOf(build, to))
		}
	}},
	{"rescue", 3, func(d *dice) func(*player) {
		from, to := choose(d, "the previous", "the previous", "the previous", "a", "b"), choose(d, "", "", "a", "b")
		return func(p *player) {
			p.pinTo(from, 0, false)
			p.pass(p.visibilityLag + time.Second)
			if from := p.resolve(from); from != to {
				p.send(sending{command: api.CommandRescue}, fmt.Sprintf(`"from": %q, "to": %q, "mode": "move"`, from, to))
			}
		}
	}},
	{"delete", 2, func(d *dice) func(*player) {
		how := choose(d, `"force": false`, `"force": false`, `"force": true`, `"orphan": true`)
		return func(p *player) {
			p.seen["delete with "+how]++
			p.send(sending{command: api.CommandDelete, force: how == `"force": true`}, how)
		}
	}},
	{"delete just as work comes", 1, func(d *dice) func(*player) {
		work := among(d, drawActivity, drawUnpinned)(d)
		return func(p *player) {
			p.closeWorkflows()
			p.pass(time.Minute)
			work(p)
			p.send(sending{command: api.CommandDelete})
			p.pass(6 * time.Minute)
		}
	}},
}

var worldMoves = []moveKind{
	{"wait for a job", 8, func(d *dice) func(*player) {
		job := choose(d, "ScaleDown", "DeleteVersion", "RemoveCompute", "Set", "SetRamp", "SetCurrent", "Count", "Await")
		return func(p *player) {
			p.stopAt = job
			p.pass(6 * time.Minute)
			p.stopAt = ""
		}
	}},
	{"pin", 8, drawPin},
	{"an activity starts", 6, drawActivity},
	{"an old build gets a task", 4, func(d *dice) func(*player) {
		needs, asItShrinks := choose(d, 1, 1, 3), choose(d, false, true)
		return func(p *player) {
			build := p.resolve("the previous")
			arrive := func() { p.callOn(build).needs = min(needs, max(1, cmp.Or(p.compute[build], &compute{}).Replicas)) }
			if p.pinTo(build, 0, false); asItShrinks {
				p.ambushAt, p.ambush = "Ensure "+build, arrive
				p.pass(3 * time.Minute)
			} else {
				p.pass(90 * time.Second)
				arrive()
			}
		}
	}},
	{"a pool gets work", 5, func(d *dice) func(*player) {
		build, n, length, asItShrinks := choose(d, "a", "a", "b"), choose(d, 1, 3, 6), choose(d, time.Second, time.Minute, 3*time.Minute), d.oneIn(2)
		return func(p *player) {
			if p.heavy[build] == nil {
				return
			}
			arrive := func() { p.addRenders(build, n, length) }
			if p.pinTo(build, 0, false); asItShrinks {
				p.ambushAt, p.ambush = "Ensure "+build, arrive
			} else {
				arrive()
			}
			p.pass(2 * time.Minute)
		}
	}},
	{"a pool vanishes", 1, func(d *dice) func(*player) {
		build := choose(d, "a", "b")
		return func(p *player) {
			// With all of a build's compute its settings may go too, which another move covers.
			if p.compute[build] != nil && p.known[build] && !p.unfit[build] {
				delete(p.heavy, build)
			}
		}
	}},
	{"activities end", 1, func(*dice) func(*player) { return (*player).endActivities }},
	{"a workflow that is not pinned", 2, drawUnpinned},
	{"another deployment polls", 2, func(d *dice) func(*player) {
		queue, stays := choose(d, "orders", activityQueue), choose(d, true, true, false)
		return func(p *player) {
			if delete(p.rivals, queue); stays {
				p.rivals[queue] = p.now
			}
		}
	}},
	{"the faults cease", 6, func(*dice) func(*player) { return (*player).stopFaults }},
	{"workflows close", 2, func(*dice) func(*player) { return (*player).closeWorkflows }},
	{"traffic", 2, func(d *dice) func(*player) {
		b := choose(d, "", fails, panics, panicsLater, activityFails)
		return func(p *player) {
			if c := p.compute[cmp.Or(p.ramping, p.current)]; c != nil {
				c.Bug = b
			}
			p.traffic = 2
			p.pass(8 * time.Second)
			p.traffic = 0
		}
	}},
	{"checks change", 2, func(d *dice) func(*player) {
		result := choose(d, "ok", "", "wrong", "wrong", string(panics))
		return func(p *player) { p.checks["Smoke"] = result }
	}},
	{"a person routes", 6, drawPerson},
	{"a person manages", 1, func(d *dice) func(*player) {
		manager := choose(d, "", "oncall", "oncall")
		return func(p *player) {
			if p.exists {
				p.setManager("oncall", manager)
			}
		}
	}},
	{"a foreign worker", 3, func(d *dice) func(*player) {
		build, stays := choose(d, foreignBuild, foreignBuild, externalBuild, "a", "b"), choose(d, false, true)
		return func(p *player) {
			p.strays[build], p.visited[build] = true, p.now
			p.poll(build, []string{"orders"})
			if delete(p.outsiders, build); stays && (build == foreignBuild || build == externalBuild) {
				p.outsiders[build] = []string{"orders"}
			}
		}
	}},
	{"compute is lost", 3, func(d *dice) func(*player) {
		build := anyBuild(d)
		return func(p *player) {
			if build := p.resolve(build); p.compute[build] != nil {
				p.strays[build] = p.strays[build] || !p.known[build]
				delete(p.compute, build)
			}
		}
	}},
	{"workers crash", 1, func(d *dice) func(*player) {
		build := anyBuild(d)
		return func(p *player) {
			if c := p.compute[p.resolve(build)]; c != nil && !c.OnDemand {
				c.Crash = "out of memory"
			}
		}
	}},
}

var faultyCalls = []string{
	"Count", "Describe", "DescribeVersion", "Observe", "Home", "Validate", "Set", "ClearRamp", "Fence", "Delete",
	"Ensure", "ScaleDown", "Remove", "List", "Start", "Terminate", "Move",
}

var faultMoves = []moveKind{
	{"continue as new", 4, func(*dice) func(*player) { return func(p *player) { p.continueAsNew() } }},
	{"the workflow is reset", 1, func(*dice) func(*player) { return (*player).resetWorkflow }},
	{"a shard is lost", 1, func(*dice) func(*player) { return func(p *player) { p.lostShard = true } }},
	{"calls fail", 4, func(d *dice) func(*player) {
		call := choose(d, append([]string{"Count", "Count", "Count", "Observe"}, faultyCalls...)...)
		err := serviceerror.NewUnavailable("down")
		if call == "Start" {
			err = errors.New("cannot encode " + theSecret)
		} else if call == "Count" && choose(d, false, true) {
			err = errNoAnswer
		}
		return func(p *player) {
			p.failures[call] = func() error {
				p.seen["fault: an error"]++
				return err
			}
		}
	}},
	{"calls are throttled", 2, func(d *dice) func(*player) {
		call, tries := choose(d, "Describe", "Count", "Set", "Delete"), choose(d, 3, 20)
		cause := choose(d, enumspb.RESOURCE_EXHAUSTED_CAUSE_RPS_LIMIT, enumspb.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW)
		return func(p *player) {
			left := tries
			p.failures[call] = func() error {
				if left--; left < 0 {
					return nil
				}
				p.seen["fault: throttled with "+cause.String()]++
				return &serviceerror.ResourceExhausted{Cause: cause, Message: "too many requests"}
			}
		}
	}},
	{"a write lands and fails", 2, func(d *dice) func(*player) {
		call := choose(d, "Set", "ClearRamp", "Ensure", "ScaleDown", "Delete", "Remove", "Fence", "Start", "")
		return func(p *player) {
			p.failAfter = func(landed string) error {
				if !strings.HasPrefix(landed, call) {
					return nil
				}
				p.failAfter = nil
				p.seen["fault: an error after a write"]++
				return serviceerror.NewDeadlineExceeded("too slow")
			}
		}
	}},
	{"a job goes wrong", 6, drawMishap},
	{"views disagree", 3, func(d *dice) func(*player) {
		// A status of Draining is the list's copy that a busy server fails to update.
		shown, omit := choose(d, 0, current, inactive, draining), choose(d, false, false, true)
		return func(p *player) {
			p.distort = func(build string, status *enumspb.WorkerDeploymentVersionStatus) bool {
				if *status == drained || *status == draining {
					*status = shown
				}
				return omit && build != p.current && build != p.ramping
			}
		}
	}},
	{"routing stays in progress", 1, func(d *dice) func(*player) {
		lag := choose(d, false, true)
		return func(p *player) { p.neverPropagates, p.queuesLag = true, lag }
	}},
	{"the replica is elsewhere", 1, func(*dice) func(*player) { return func(p *player) { p.elsewhere = true } }},
	{"an outage", 1, func(d *dice) func(*player) {
		length := choose(d, 15*time.Second, 2*time.Minute, 20*time.Minute)
		return func(p *player) { p.downUntil = p.now.Add(length) }
	}},
	{"a race with a write", 4, func(d *dice) func(*player) {
		call := choose(d, "DeleteVersion", "ScaleDown", "Remove", "SetCurrent", "SetRamp", "ClearRamp")
		what := among(d, drawPin, drawPerson, drawActivity, drawUnpinned)(d)
		return func(p *player) { p.ambushAt, p.ambush = call, func() { what(p) } }
	}},
}

func anyBuild(d *dice) string {
	return choose(d, "a", "b", "c", "d", "the previous", "the previous", "the previous", "the target", "the target", foreignBuild)
}

func drawSteering(d *dice) api.Command {
	return choose(d, api.CommandPromote, api.CommandPause, api.CommandPause, api.CommandAbort, api.CommandResume, api.CommandResume, api.CommandAbort, api.CommandRetry,
		api.CommandRollback, api.CommandProbe, api.CommandRestart, api.CommandTakeover)
}

// settingsOf gives each build its own kind of compute, since a build id keeps its settings.
func settingsOf(build string) settings {
	return settings{Replicas: map[string]int{"a": 3}[build], Most: map[string]int{"d": 4}[build],
		Image: build, OnDemand: build == "c", Elastic: build == "d", Tagged: build == "b", Env: json.RawMessage(`{"TOKEN": {"secret": "token"}}`)}
}

func (p *player) withPools(build string, s settings) settings {
	heavy, ok := map[string]poolSettings{"a": fromZeroTo(4), "b": {Replicas: 2}}[build]
	if ok && slices.Contains(p.usualQueues, renderQueue) {
		return s.withHeavy(heavy)
	}
	return s
}

func (p *player) computeOf(build string, s settings) string { return runs(p.withPools(build, s)) }

func drawFault(d *dice, s settings, oneIn int) settings {
	if s.Env = settingsOf("").Env; !d.oneIn(oneIn) {
		return s
	}
	switch choose(d, "refuse", "invalid", "crash", "silent") {
	case "refuse":
		s.Refuse = "no such image"
	case "invalid":
		s.Invalid = "no such role"
	case "crash":
		s.Crash = "exit status 1"
	default:
		s.Silent = true
	}
	return s
}

const takesQueues = `"takeTaskQueues": ["orders*"]`

func drawPolicy(d *dice) []string {
	const smoke = `{"workflow": "Smoke", "timeout": "10s", "input": {"key": {"secret": "token"}}}`
	return []string{
		`"rollout": {"deadline": "30s", ` + choose(d,
			`"bake": "0s"`, `"bake": "20s"`, `"strategy": "manual", "bake": "10s"`, `"gate": `+smoke+`, "bake": "0s"`,
			`"steps": [{"percent": 20, "hold": "2s"}], "bake": "20s"`,
			`"steps": [{"percent": 10, "hold": "15s"}, {"percent": 50, "approve": true}], "bake": "10s", "health": {"enabled": false}`,
			`"gate": `+smoke+`, "steps": [{"percent": 50, "hold": "10s"}], "bake": "10s", "health": {"minSamples": 5, "checks": [`+smoke+`]}`,
			`"bake": "0s", `+takesQueues,
		) + `}`,
		choose(d, noDelays, noDelays, noDelays, `"retire": {"keep": 1, "scaleDownAfter": "1m", "deleteAfter": "10m"}`),
		fmt.Sprint(`"exclusive": `, choose(d, false, false, false, true)),
	}
}

func drawApply(d *dice) func(*player) {
	build := choose(d, "a", "b", "c", "d", "b", "c", "d", externalBuild, externalBuild, takenBuild)
	to := drawFault(d, settingsOf(build), 3)
	to.Replicas = choose(d, 1, 2)
	policy := drawPolicy(d)
	return func(p *player) {
		members := append([]string{p.computeOf(build, to)}, policy...)
		if build == externalBuild {
			members[0] = outside
		}
		if p.unfit[build] = p.unfit[build] || to.Refuse != ""; build == externalBuild {
			p.outsiders[build], p.strays[build] = p.usualQueues, true
		}
		p.sendSpec(build, members...)
	}
}

func drawPin(d *dice) func(*player) {
	build, lag, paused := anyBuild(d), choose(d, 0, 0, 2*time.Second, 2*time.Minute), choose(d, false, false, true)
	return func(p *player) { p.pinTo(build, lag, paused) }
}

func drawActivity(*dice) func(*player) {
	return func(p *player) {
		if p.startActivity() != nil {
			p.seen["model: an activity runs"]++
		}
	}
}

// drawUnpinned starts an auto-upgrade workflow, or one that has had no task yet.
func drawUnpinned(d *dice) func(*player) {
	hadTask, lag := choose(d, false, true), choose(d, 0, 0, 2*time.Minute)
	return func(p *player) {
		if !p.has(p.current, "orders") || p.rivalHas("orders") {
			return
		}
		e := p.startLater()
		if e.lag = lag; hadTask {
			e.build, e.unattributed = p.current, false
		} else {
			p.seen["model: a workflow with no task yet"]++
		}
	}
}

func drawPerson(d *dice) func(*player) {
	build, percent := anyBuild(d), choose[float32](d, 0, 5)
	return func(p *player) { p.person(p.resolve(build), percent) }
}

func drawMishap(d *dice) func(*player) {
	kind := choose(d, "Set", "SetRamp", "SetCurrent", "SetCurrent", "SetCompute", "SetCompute", "Fence", "ScaleDown", "DeleteVersion", "Remove",
		"Count", "Await", "Validate", "CheckHealth", "StartCheck", "EndCheck", "Replay", "EndReplay", "RescueWorkflows", "")
	m := choose(d, mishap{hang: true}, mishap{loseAnswer: true}, mishap{slow: 5 * time.Second}, mishap{slowAnswer: 5 * time.Second},
		mishap{slowAnswer: 2 * time.Minute}, mishap{hang: true, landAfter: 25 * time.Second}, mishap{hang: true, landAfter: 90 * time.Second})
	return func(p *player) {
		p.mishap = func(job string) mishap {
			if !strings.HasPrefix(job, kind) {
				return mishap{}
			}
			if p.mishap = nil; m.loseAnswer {
				p.seen["fault: a lost reply"]++
			}
			return m
		}
	}
}

func (p *player) pinTo(build string, lag time.Duration, paused bool) {
	if build = p.resolve(build); p.records[build] != nil {
		e := p.pin(build)
		e.lag, e.paused = lag, paused
	}
}

func (p *player) releaseBuilds(builds ...string) {
	for i, build := range builds {
		if i > 0 {
			p.pass(10 * time.Second)
		}
		p.sendSpec(build, p.computeOf(build, settingsOf(build)), noBake, noDelays)
	}
}

func (p *player) adoptBuilds() {
	own := p.withPools("a", settingsOf("a"))
	if p.compute["a"] = (&compute{settings: own, up: true}); own.Pools != nil {
		p.heavy["a"] = &heavyPool{readyAt: map[int]time.Time{firstHeavy: p.now}}
	}
	p.advance(p.now)
	p.setCurrent("them", "a")
	p.setManager("them", "them")
	p.hasAdopted = true
	p.send(sending{command: api.CommandAdopt, build: "a"}, `"spec": `+string(spec("a", runs(own))))
}

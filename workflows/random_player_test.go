package workflows_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	theSecret = "hunter2-s3cr3t"
	// externalBuild has workers that somebody else runs, and foreignBuild is never
	// applied. Compute with another's mark has the name of takenBuild.
	externalBuild = "e"
	foreignBuild  = "x"
	takenBuild    = "n"
	lastBuild     = "last"
	// restTime is enough for every back-off, deadline and hold of a script to end.
	restTime = 25 * time.Minute
	// maxJobs is far more than a script needs.
	maxJobs = 20000
)

var randomBuilds = []string{"a", "b", "c", "d", externalBuild, foreignBuild, takenBuild, lastBuild}

// player plays a script on a sim. If the workflow ends, the next command starts another.
type player struct {
	*sim
	ledger
	// unfit are the builds that have had settings from which no compute can be made.
	unfit map[string]bool
	// strays are the builds of which Temporal may have a record that is not this workflow's.
	strays map[string]bool
	// failures are the errors that calls get, by the start of their name.
	failures map[string]func() error
	// ambush runs once, just before the call that it is set for.
	ambush   func()
	ambushAt string
	// stopAt ends the wait under way when such a job starts.
	stopAt string
	scale  string
	// hasAdopted is true if a spec with the default delays may be in force.
	hasAdopted bool
	// started counts the activities.
	started int
	// asUpdate and again are how the step under way sends its commands.
	asUpdate, again bool
}

func play(t tester, sc script, dir secrets.Dir, seen map[string]int) {
	p := &player{scale: sc.setting.Scale, unfit: map[string]bool{takenBuild: true}, strays: map[string]bool{}, failures: map[string]func() error{}}
	p.sim = newSim(t, func(w *world) {
		w.seen, w.secrets, w.secret, w.echo = seen, dir, []byte(theSecret), " with "+theSecret
		w.checks["Smoke"], w.neighbours, w.fail = "ok", []string{takenBuild}, p.failCall
		if len(sc.moves)%8 == 0 {
			// Otherwise a gate would seldom meet a failure.
			w.checks["Smoke"] = "wrong"
		}
		sc.setting.apply(w)
	})
	if sc.setting.Watched {
		p.watch()
		p.seen["model: a watcher"]++
	}
	p.newLedger()
	p.beforeJob, p.beforeRun, p.afterRun = p.onJob, p.enterRun, p.leaveRun
	for _, m := range sc.moves {
		p.asUpdate, p.again = m.asUpdate, m.again
		p.seen["move: "+m.name]++
		p.seen["steps"]++
		m.do(p)
		if m.pause > 0 {
			p.pass(m.pause)
		}
	}
	p.asUpdate, p.again = false, false
	p.rest()
	p.end(sc.setting.Deleted)
}

func (p *player) newLedger() {
	p.ledger = ledger{handed: map[string]bool{}, known: map[string]bool{}}
	p.forced, p.deleting, p.keepManager, p.unmanaged = false, false, true, map[string]bool{}
	for _, build := range randomBuilds {
		p.unmanaged[build] = true
		p.strays[build] = p.strays[build] || p.records[build] != nil || p.compute[build] != nil || p.archived[build]
	}
	for _, r := range p.records {
		r.stray, r.shownAt = true, time.Time{}
		// An earlier workflow's note hands over the builds that it rolled out.
		var note wire.Note
		if json.Unmarshal(r.metadata[wire.NoteKey].GetData(), &note) == nil {
			for _, good := range note.Good {
				p.handed[good.BuildID] = true
			}
		}
	}
}

func (p *player) onJob(job string, input any) {
	p.checkJob(job, input)
	if p.started++; p.started == maxJobs {
		p.breaks("nothing leaks: Tenure does not come to rest in %d activities", maxJobs)
	}
	// What has broken a promise may go on to spin, so that ends the wait too.
	if p.stopAt != "" && strings.HasPrefix(job, p.stopAt) || len(p.broken) > 0 && p.wakeAt.After(p.now) {
		p.stopAt, p.wakeAt = "", p.now
		p.setAlarm()
	}
}

func (p *player) failCall(call string) error {
	if ambush := p.ambush; ambush != nil && strings.HasPrefix(call, p.ambushAt) {
		p.ambush = nil
		p.seen["fault: a race with a write"]++
		ambush()
	}
	for _, prefix := range faultyCalls {
		if fail := p.failures[prefix]; fail != nil && strings.HasPrefix(call, prefix) {
			return fail()
		}
	}
	return nil
}

// pass lets time pass, and checks every promise.
func (p *player) pass(d time.Duration) {
	p.run(d)
	p.checkStep()
	if p.done {
		// A wake-up starts no workflow.
		p.unsent = slices.DeleteFunc(p.unsent, func(sig signal) bool { return sig.name == wire.Wake })
	}
	if p.done && len(p.unsent) > 0 {
		p.restart()
	}
}

// restart does what signal-with-start does for the commands that found no workflow.
func (p *player) restart() {
	p.seen["fault: a new workflow"]++
	p.unsent = nil
	p.newLedger()
	p.start()
}

// beforeReset marks the id of a request that the workflow may have forgotten.
const beforeReset = "before the reset: "

// resetWorkflow keeps what Tenure was handed, and asks nothing of what it may have forgotten.
func (p *player) resetWorkflow() {
	if p.done || p.now.Before(p.downUntil) {
		return
	}
	p.checkStep()
	p.seen["fault: a reset"]++
	// As it ends, the old run may still start a job, which the old ledger must judge.
	p.terminate()
	sent, handed, keepManager := p.sent, p.handed, p.keepManager
	p.newLedger()
	for _, c := range sent {
		c.id, c.checked = beforeReset+strings.TrimPrefix(c.id, beforeReset), true
	}
	p.sent, p.handed, p.keepManager, p.failed, p.wasReset = sent, handed, keepManager, true, true
	p.reset()
	p.pass(time.Millisecond)
}

// send numbers a command and sends it. members are those of its JSON argument.
func (p *player) send(c sending, members ...string) {
	waits := p.asUpdate && !p.now.Before(p.downUntil)
	for waits && len(p.unsent) > 0 {
		p.pass(time.Millisecond)
	}
	if p.done {
		p.checkStep()
		p.restart()
	}
	n := len(p.sent) + 1
	c.id = fmt.Sprint("request-", n)
	if p.again && n > 1 {
		c.id = fmt.Sprint("request-", strings.Split(p.sent[n/2-1].id, "request-")[1])
		p.seen["fault: a repeated request id"]++
	}
	request, _ := json.Marshal(api.Request{ID: c.id, By: strconv.Itoa(n), Sequence: new(int64(n))})
	arg := "{" + strings.Join(append(slices.Clip(members), `"request": `+string(request)), ", ") + "}"
	p.sent = append(p.sent, &c)
	if !waits {
		p.signal(c.command, arg)
		return
	}
	p.seen["model: an update"]++
	receipt, refusal := p.try(c.command, arg)
	if p.readHistory(); c.refused != (refusal != nil) || receipt.Changed && !c.accepted {
		p.breaks("commands in order, once: the answer to command %d is not what the history says", n)
	}
}

func (p *player) sendSpec(build string, members ...string) {
	if len(p.replicas) > 0 {
		members = append(slices.Clip(members), hourly)
	}
	if p.scale != "" {
		members = append(slices.Clip(members), p.scale)
	}
	text := string(spec(build, members...))
	p.mayTake = p.mayTake || strings.Contains(text, takesQueues)
	p.send(sending{command: api.CommandApply, build: build}, text[1:len(text)-1])
}

// resolve turns a role into the build that has it just now.
func (p *player) resolve(build string) string {
	switch build {
	case "the target":
		return cmp.Or(p.peek().Target, "a")
	case "the previous":
		return cmp.Or(p.previous, "a")
	}
	return build
}

// person changes routing through Temporal, if the server allows it and it is a change.
func (p *player) person(build string, percent float32) {
	if p.records[build] == nil || p.manager != "" || build == p.current || build == p.ramping && percent == p.percent {
		return
	}
	p.seen["fault: a person routes"]++
	p.routedUnseen[build] = p.routedUnseen[build] || percent == 0
	status := p.readHistory()
	if percent > 0 {
		p.setRamp("oncall", build, percent)
		p.theirRamp = fmt.Sprint(build, percent)
	} else {
		if p.ramping == build {
			p.theirRamp = ""
		}
		p.setCurrent("oncall", build)
		// To promote the target is to take part in its rollout, and to undo an unseen change is none.
		if p.theirCurrent = build; build == status.Target || build == status.Current || build == p.wanted.BuildID {
			p.theirCurrent = ""
		}
	}
	if status.Ramping == build && status.Percent == percent {
		p.theirRamp = ""
	}
}

func (p *player) closeWorkflows() {
	for _, e := range p.workflows {
		if !e.closed && e.kind == "" {
			e.closed, e.closedAt = true, p.now
		}
	}
}

func (p *player) stopFaults() {
	clear(p.failures)
	p.mishap, p.failAfter, p.distort, p.ambush = nil, nil, nil, nil
	p.elsewhere, p.neverPropagates, p.queuesLag, p.lostShard = false, false, false, false
}

// rest stops the faults, and requires that the deployment comes to rest.
func (p *player) rest() {
	p.stopFaults()
	if p.now.Before(p.downUntil) {
		p.pass(p.downUntil.Sub(p.now))
	}
	if p.peek().Target == "" && len(p.replicas) == 0 {
		// With no spec, the probe has its default interval.
		p.pass(time.Hour)
	}
	p.pass(restTime)
	p.checkAtRest()
}

// end has the work finish and one last build replace all others. Then everything
// else must go, and Tenure must fall silent.
func (p *player) end(deleted bool) {
	// Traffic that found no current build would otherwise start when one comes.
	p.due, p.calls = 0, nil
	p.closeWorkflows()
	p.endActivities()
	clear(p.outsiders)
	clear(p.rivals)
	p.setManager("oncall", "")
	p.checks["Smoke"] = "ok"
	if !p.done && p.deleting {
		p.send(sending{command: api.CommandResume})
		p.awaitDeletion()
	}
	p.sendSpec(lastBuild, noBake, noDelays)
	p.pass(time.Minute)
	if p.peek().Frozen {
		p.send(sending{command: api.CommandResume})
		p.pass(time.Minute)
	}
	if p.peek().Reason == api.ReasonVersionLimit {
		p.makeRoom()
	}
	p.pass(restTime)
	if status := p.peek(); status.Phase != api.PhaseReady || p.current != lastBuild {
		p.breaks("nothing leaks: the last build does not replace the others: %s", status.Message)
	}
	if p.handOverStrays() {
		p.pass(restTime)
	}
	p.requireOnly([]string{lastBuild})
	if deleted {
		p.send(sending{command: api.CommandDelete})
		p.awaitEnd()
		if p.requireOnly(nil); p.exists {
			p.breaks("nothing leaks: the deployment is still there")
		}
		for build := range p.archived {
			if p.known[build] && !p.strays[build] {
				p.breaks("nothing leaks: the provider still has the code of %s", build)
			}
		}
	}
	p.writes, p.jobs = nil, nil
	p.pass(restTime)
	if len(p.writes) > 0 || len(p.jobs) > 25 {
		p.breaks("nothing leaks: Tenure does not fall silent: %q", p.jobs)
	}
	p.requireKept()
}

// makeRoom frees versions at the limit, where those that Tenure may not touch or that stand by can fill it.
func (p *player) makeRoom() {
	for _, build := range p.builds() {
		p.send(sending{command: api.CommandRetire, build: build}, fmt.Sprintf(`"buildId": %q`, build))
	}
}

func (p *player) handOverStrays() (found bool) {
	for _, v := range p.peek().Versions {
		if !v.Managed && p.strays[v.BuildID] {
			found = true
			p.send(sending{command: api.CommandRetire, build: v.BuildID}, fmt.Sprintf(`"buildId": %q`, v.BuildID))
		}
	}
	return found
}

// awaitDeletion leaves the workflow to its late counts, which the next deployment takes over.
func (p *player) awaitDeletion() {
	if p.peek().Target == "" || p.hasAdopted {
		// With no spec, or the one that it was adopted with, the default delay stands in for missing heartbeats.
		p.pass(time.Hour)
	}
	if p.pass(restTime); !p.done && p.peek().Reason != api.ReasonDeleted {
		p.breaks("nothing leaks: the deletion does not end: %s", p.peek().Message)
	}
	p.requireKept()
}

func (p *player) awaitEnd() {
	p.awaitDeletion()
	if p.pass(time.Hour); !p.done {
		p.breaks("nothing leaks: the workflow of the deleted deployment does not end")
	}
	p.requireKept()
}

func (p *player) requireOnly(builds []string) {
	if !slices.Equal(p.builds(), builds) || !slices.Equal(p.computeBuilds(), builds) {
		p.breaks("nothing leaks: Temporal has %q and the provider %q", p.builds(), p.computeBuilds())
	}
	if p.any(func(*execution) bool { return true }) {
		p.breaks("nothing leaks: a gate or a check is open")
	}
	p.requireKept()
}

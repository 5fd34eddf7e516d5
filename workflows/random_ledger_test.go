package workflows_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// freshFor is how old a fact may be when a write is decided on it.
const freshFor = 70 * time.Second

// ledger is what one workflow was told, and what its status and history say came of it.
type ledger struct {
	sent []*sending
	// read is the last event that was read, and heard the last command that an event named.
	read, heard int64
	revision    int64
	// handed are the builds that a command made Tenure's, and known those that it has settings for.
	handed, known map[string]bool
	// forgotten are the builds that a deletion is done with. What visibility hid until then is not found.
	forgotten []string
	// applied is the build that must be the target, and halted one that must get no more traffic.
	applied, halted string
	// frozen is true during a freeze, and held is the build that was last applied in it.
	frozen bool
	held   string
	// failed is true if the latest rollout has.
	failed bool
	// deletedAt is when the deployment was last reported deleted, and zero once the deletion goes on or another takes the name.
	deletedAt time.Time
	// wasReset is true from a reset until a command says what should be live.
	wasReset bool
	// remembered is the last event of the state that a reset went back to, until the history is next read.
	remembered api.Event
	// left is the status with which the last run continued as new.
	left []byte
	// wanted is the routing write that Tenure last began.
	wanted wire.RoutingRequest
	verdicts
}

// sending is a command. Its number is its request's sequence and author.
type sending struct {
	command           api.Command
	id, build         string
	force             bool
	accepted, refused bool
	checked           bool
}

// readHistory takes in the new events, and returns the status after them.
func (p *player) readHistory() api.Status {
	p.noticeSuccessor()
	if last := p.remembered; last.Seq > 0 {
		// A reset into a deletion that had cleared routing begins a new history.
		if all, _ := p.progress(0); all.Events[0].Seq == 1 && all.Events[0].Revision == 0 && all.Events[0].Time.After(last.Time) {
			p.read, p.revision = 0, 0
		}
		p.remembered = api.Event{}
	}
	progress, _ := p.progress(p.read)
	if progress.Status.Reason != api.ReasonDeleted {
		p.deletedAt = time.Time{}
	} else if p.deletedAt.IsZero() {
		p.deletedAt = progress.Status.Since
	}
	for _, e := range progress.Events {
		if e.Seq != p.read+1 || e.Revision < p.revision {
			p.breaks("commands in order, once: event %d of revision %d follows event %d of revision %d", e.Seq, e.Revision, p.read, p.revision)
		}
		p.read, p.revision = e.Seq, e.Revision
		p.seen["event: "+string(e.Kind)]++
		p.readVerdict(e)
		switch e.Kind {
		case api.EventAccepted, api.EventRefused:
			p.readCommand(e)
		case api.EventStarted:
			p.halted, p.failed = "", false
		case api.EventFailed:
			p.failed = true
		case api.EventRoutingChanged:
			p.applied, p.held = "", ""
		}
	}
	p.seen["phase: "+string(progress.Status.Phase)]++
	p.seen["reason: "+string(progress.Status.Reason)]++
	return progress.Status
}

// noticeSuccessor begins a new ledger if a new deployment has taken the name of a deleted one.
func (p *player) noticeSuccessor() {
	if p.deletedAt.IsZero() {
		return
	}
	all, _ := p.progress(0)
	if first := all.Events[0]; first.Seq != 1 || first.Time.Before(p.deletedAt) || first.Kind != api.EventAccepted || first.Command == api.CommandDelete {
		return
	}
	p.seen["model: a deleted name is used again"]++
	sent := p.sent
	n, _ := strconv.Atoi(all.Events[0].By)
	for _, c := range sent[:n-1] {
		c.id, c.checked = "before the deletion: "+c.id, true
	}
	p.newLedger()
	p.sent = sent
}

func (p *player) readCommand(e api.Event) {
	n, err := strconv.ParseInt(e.By, 10, 64)
	if err != nil {
		p.t.Errorf("the script sent a malformed %s: %s", e.Command, e.Message)
		p.t.FailNow()
	}
	if p.wasReset && e.Kind == api.EventRefused || p.sent[n-1].checked && e.Command == api.CommandProbe && p.wasReset {
		// Temporal sends the commands from before the reset again.
		p.sent[n-1].refused = true
		return
	}
	if n <= p.heard || strings.Contains(e.Message, "a newer pipeline has run") {
		p.breaks("commands in order, once: command %d was read after a later one", n)
	}
	c := p.sent[n-1]
	if p.heard, c.refused = n, e.Kind == api.EventRefused; c.refused {
		return
	}
	if slices.ContainsFunc(p.sent, func(other *sending) bool { return other.id == c.id && other.accepted }) {
		p.breaks("commands in order, once: request %s took effect twice", c.id)
	}
	c.accepted = true
	p.seen["accepted: "+string(c.command)]++
	p.followFreeze(c, e)
	p.obeyed(c, e)
}

func (p *player) followFreeze(c *sending, e api.Event) {
	switch {
	case p.wasReset, c.command == api.CommandResume:
		p.frozen, p.held = false, ""
	case c.command == api.CommandPause && e.BuildID == "":
		p.frozen = true
	case c.command == api.CommandApply && p.frozen && strings.HasPrefix(e.Message, "rolling out"):
		p.held = c.build
	case c.command == api.CommandApply, c.command == api.CommandRollback, c.command == api.CommandRetry, c.command == api.CommandDelete:
		p.held = ""
	}
}

// obeyed notes what an accepted command allows and forbids.
func (p *player) obeyed(c *sending, e api.Event) {
	switch c.command {
	case api.CommandApply, api.CommandSetCompute, api.CommandAdopt:
		p.handed[c.build], p.known[c.build] = true, c.build != externalBuild
		p.unmanaged[c.build] = c.build == externalBuild
	case api.CommandRetire:
		p.handed[c.build] = true
	case api.CommandDelete:
		p.forced, p.deleting = p.forced || c.force, true
		for _, build := range randomBuilds {
			p.handed[build] = true
		}
	}
	switch c.command {
	case api.CommandTakeover, api.CommandAdopt:
		p.keepManager = false
	case api.CommandPause, api.CommandAbort:
		p.halted, p.deleting = e.BuildID, false
	case api.CommandResume, api.CommandDelete:
		p.halted = ""
	case api.CommandApply:
		p.applied = c.build
	case api.CommandRetry, api.CommandRollback:
		p.applied = ""
	}
	if slices.Contains([]api.Command{
		api.CommandApply, api.CommandResume, api.CommandAbort, api.CommandRetry, api.CommandRollback, api.CommandDelete, api.CommandAdopt,
	}, c.command) {
		p.theirCurrent, p.theirRamp = "", ""
	}
	if p.wasReset && c.checked {
		p.breaks("commands in order, once: %s took effect again after a reset", c.command)
	}
	p.wasReset = p.wasReset && (c.command == api.CommandRetry || c.command == api.CommandProbe)
}

// checkJob judges a write at the moment of its decision.
func (p *player) checkJob(job string, input any) {
	kind, build, _ := strings.Cut(job, " ")
	p.seen["job: "+kind]++
	p.seen["activities"]++
	p.checkAfterReset(job, input)
	switch req := input.(type) {
	case wire.RoutingRequest:
		if p.readHistory(); build != "" && build == p.halted {
			p.breaks("commands in order, once: %s, though its rollout was paused or aborted", job)
		}
		if build != "" && build == p.held {
			p.breaks("commands in order, once: %s, though the deployment is frozen", job)
		}
		if kind == string(wire.SetRamp) || kind == string(wire.SetCurrent) {
			p.wanted = req
		}
	case wire.VersionRequest:
		if kind != string(wire.SetComputeProvider) && kind != string(wire.DiscardBuild) {
			p.checkTaking(job, req.Version)
		}
		if kind == string(wire.DiscardBuild) && p.deleting {
			p.forgotten = append(p.forgotten, build)
		}
	}
}

// checkAfterReset requires that nothing is routed or taken away until a person has spoken.
func (p *player) checkAfterReset(job string, input any) {
	_, routes := input.(wire.RoutingRequest)
	_, writes := input.(wire.VersionRequest)
	if !p.wasReset || !routes && !writes || strings.HasPrefix(job, string(wire.SetComputeProvider)) {
		return
	}
	if p.readHistory(); p.wasReset {
		p.breaks("only what is ours: %s on what the workflow knew before a reset", job)
	}
}

func (p *player) checkTaking(job string, v wire.VersionRef) {
	status, build := p.readHistory(), v.BuildID
	if build == status.Target && !p.failed && !p.deleting {
		p.breaks("nothing stranded: %s while it is the target", job)
	}
	if status.Reason == api.ReasonBaking && strings.HasSuffix(status.Message, "returns the traffic to "+build) && p.current == status.Target && p.modifier == protocol.Identity {
		p.breaks("nothing stranded: %s while it is the fallback", job)
	}
	if !p.handed[build] && v.Provider == "" {
		p.breaks("only what is ours: %s, which nobody handed over", job)
	}
	needs := []fact{{"status", build}}
	if !p.forced {
		needs = append(needs, fact{"pinned workflows", build})
	}
	if v.Provider != "" && v.Home != "" {
		needs = append(needs, fact{about: "compute"})
	}
	for _, f := range needs {
		if p.now.Sub(p.told[f]) > freshFor {
			p.breaks("doubt retains: %s with no fresh, clear answer on its %s", job, f.about)
		}
	}
}

// checkCommands requires that each command which has reached the workflow was
// accepted or refused, or else is remembered as one that changed nothing.
func (p *player) checkCommands(status api.Status) {
	if p.applied != "" && status.Target != p.applied {
		p.breaks("commands in order, once: %s was applied, and the target is %s", p.applied, status.Target)
	}
	for i, c := range p.sent[:len(p.sent)-len(p.unsent)] {
		// A deleted deployment previews no spec, so it cannot be asked.
		if !c.checked && !c.accepted && !c.refused && status.Reason != api.ReasonDeleted && !p.remembers(c.id) {
			p.breaks("commands in order, once: command %d, %s, is lost", i+1, c.command)
		}
		c.checked = true
	}
}

func (p *player) remembers(id string) bool {
	preview, _ := p.preview(converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)},
		Data:     spec("a", fmt.Sprintf(`"request": {"id": %q}`, id)),
	}))
	return strings.Contains(preview.Message, "was applied before")
}

// leaveRun and enterRun require that continue-as-new changes nothing that status shows.
func (p *player) leaveRun() {
	p.seen["fault: continue-as-new"]++
	p.left, _ = json.Marshal(p.readHistory())
}

func (p *player) enterRun() {
	if now, _ := json.Marshal(p.peek()); p.left != nil && !slices.Equal(now, p.left) {
		p.breaks("commands in order, once: continue-as-new turned %s into %s", p.left, now)
	}
	if p.left = nil; p.resetRun == p.runs {
		remembered, _ := p.progress(0)
		p.read, p.revision = 0, remembered.Status.Revision
		if n := len(remembered.Events); n > 0 {
			p.read, p.remembered = remembered.Events[n-1].Seq, remembered.Events[n-1]
		}
	}
}

// checkStep checks what the world cannot check as a write lands.
func (p *player) checkStep() {
	status := p.readHistory()
	p.checkCommands(status)
	p.checkVerdict(status)
	text, _ := json.Marshal(status)
	p.scan("the status", text)
	p.requireKept()
}

func (p *player) requireKept() {
	if len(p.broken) > 0 {
		p.t.Errorf("%s", strings.Join(p.broken, "\n"))
		p.t.FailNow()
	}
}

// checkAtRest is for when there has been no fault for a long time.
func (p *player) checkAtRest() {
	status := p.peek()
	if p.done || status.Reason == api.ReasonNoSpec && len(status.Versions) == 0 {
		return
	}
	if rescue := status.Rescue; rescue != nil && rescue.Verdict == api.VerdictUnknown {
		p.breaks("always a reason: the rescue neither ends nor fails: %s", rescue.Message)
	}
	if status.Reason != api.ReasonNoSpec && slices.Contains([]api.Phase{api.PhaseStarting, api.PhaseVerifying, api.PhaseRamping, api.PhaseBaking}, status.Phase) {
		p.breaks("always a reason: nothing moves it on from %s: %s", status.Phase, status.Message)
	}
	if status.Current != p.current || status.Ramping != p.ramping {
		p.breaks("always a reason: status has %s and %s, and Temporal %s and %s", status.Current, status.Ramping, p.current, p.ramping)
	}
	for _, v := range status.Versions {
		if !slices.Contains([]string{status.Target, status.Current, status.Ramping}, v.BuildID) && v.WaitingFor == "" && status.Phase == api.PhaseReady {
			p.breaks("always a reason: %s stays with none", v.BuildID)
		}
	}
	p.checkReadyIsTrue(status)
	p.checkWorkHasWorkers()
	p.requireKept()
}

// checkReadyIsTrue is for a deployment at rest, whose faults have had the time to show or to clear.
func (p *player) checkReadyIsTrue(status api.Status) {
	c := p.compute[p.current]
	if c == nil || !c.up || c.OnDemand || c.Elastic || p.unmanaged[p.current] || p.records[p.current] == nil {
		return
	}
	isLost := slices.ContainsFunc(p.records[p.current].queues, p.rivalHas)
	hasWorkers := p.polling(p.current) && c.ready(p.now) > 0
	if status.Phase == api.PhaseReady && (isLost || c.ready(p.now) == 0) {
		p.breaks("Ready is true: %s cannot do its work", p.current)
	}
	if status.Reason == api.ReasonNoWorkers && hasWorkers || status.Reason == api.ReasonQueueRoutedElsewhere && !isLost {
		p.breaks("always a reason: it does not recover: %s", status.Message)
	}
}

func (p *player) checkWorkHasRouting() {
	last := cmp.Or(p.compute[p.previous], &compute{})
	canReturn := p.known[p.previous] && !p.unfit[p.previous] && !slices.Contains(p.forgotten, p.previous) && last.Crash+last.Invalid == "" && !last.Silent
	if p.deleting && !p.forced && p.current == "" && canReturn && len(p.rivals) == 0 && p.peek().Phase == api.PhaseDeleting &&
		p.any(func(e *execution) bool { return !e.pinned && e.kind == "" }) {
		p.breaks("nothing stranded: a workflow is open, and routing does not come back")
	}
}

func (p *player) checkWorkHasWorkers() {
	p.checkWorkHasRouting()
	for _, build := range randomBuilds {
		hasWork := build == p.current || build == p.ramping || p.any(func(e *execution) bool { return e.pinned && e.build == build })
		excused := !p.known[build] || p.unfit[build] || p.forced || slices.Contains(p.forgotten, build)
		if !hasWork || excused {
			continue
		}
		if c := cmp.Or(p.compute[build], &compute{}); !c.up {
			p.breaks("nothing stranded: %s has work, and its workers do not come back", build)
		}
		if h := p.heavy[build]; h != nil && len(h.readyAt) == 0 && p.rendersWaiting(build) > 0 {
			p.breaks("nothing stranded: a render waits for %s, whose pool stays asleep", build)
		}
		if c := p.compute[build]; c != nil && c.kept != nil && slices.ContainsFunc(p.calls, func(each *call) bool {
			return each.build == build && each.served.IsZero() && len(c.kept) < min(each.needs, max(1, c.Replicas)) && (len(c.kept) == 0 || c.ready(p.now) > 0 && !c.Silent)
		}) {
			p.breaks("nothing stranded: a task waits for %s, which stays at %d workers", build, len(c.kept))
		}
	}
}

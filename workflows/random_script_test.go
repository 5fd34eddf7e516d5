package workflows_test

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// script is one random run, drawn in full before it is played.
type script struct {
	setting setting
	moves   []move
}

// setting is the kind of server that a script meets, and how the script ends.
type setting struct {
	Reactivation, Deleted bool
	// Watched is true for a watcher and the default probe interval.
	Watched bool
	// Scale is the member of every spec, if any.
	Scale                     string
	MaxVersions               int
	VisibilityLag, CloseLag   time.Duration
	PollersLinger, DrainAfter time.Duration
	StaleFor                  time.Duration
	Activities                bool
	HeartbeatEvery            time.Duration
	// Pools gives the builds a and b a second pool, with a range and with a count.
	Pools bool
}

func (s setting) apply(w *world) {
	w.reactivation, w.maxVersions, w.staleFor = s.Reactivation, s.MaxVersions, s.StaleFor
	w.visibilityLag, w.closeLag, w.pollersLinger, w.drainAfter = s.VisibilityLag, s.CloseLag, s.PollersLinger, s.DrainAfter
	if s.Activities {
		withActivities(w)
	}
	if w.heartbeatEvery = s.HeartbeatEvery; s.Pools {
		w.usualQueues = append(w.usualQueues, renderQueue)
	}
	w.seen[fmt.Sprint("model: reactivation is ", s.Reactivation)]++
}

type move struct {
	name string
	// choices are what was drawn for it, for people to read.
	choices         []string
	do              func(*player)
	asUpdate, again bool
	pause           time.Duration
}

func (s script) GoString() string {
	lines := []string{fmt.Sprintf("%+v", s.setting)}
	for _, m := range s.moves {
		lines = append(lines, fmt.Sprintf("%s [%s] update=%t again=%t, then %s", m.name, strings.Join(m.choices, "; "), m.asUpdate, m.again, m.pause))
	}
	return strings.Join(lines, "\n")
}

// dice draws for one move.
type dice struct {
	*rapid.T
	choices []string
}

// among draws evenly, which rapid.SampledFrom does not. It shrinks to the first.
func among[T any](d *dice, options ...T) T {
	n := 0
	for range bits.Len(uint(len(options))) + 2 {
		if n *= 2; rapid.Bool().Draw(d.T, "bit") {
			n++
		}
	}
	return options[n*len(options)>>(bits.Len(uint(len(options)))+2)]
}

// choose is among for what the script shows.
func choose[T any](d *dice, options ...T) T {
	option := among(d, options...)
	d.choices = append(d.choices, fmt.Sprintf("%+v", option))
	return option
}

func (d *dice) oneIn(n int) bool { return among(d, append(make([]bool, n-1), true)...) }

func drawMove(kinds []moveKind, pauses ...time.Duration) *rapid.Generator[move] {
	var weighted []moveKind
	for _, kind := range kinds {
		weighted = append(weighted, slices.Repeat([]moveKind{kind}, cmp.Or(kind.weight, 1))...)
	}
	return rapid.Custom(func(t *rapid.T) move {
		d := &dice{T: t}
		kind := among(d, weighted...)
		do := kind.draw(d)
		return move{
			name: kind.name, do: do, choices: d.choices, asUpdate: d.oneIn(3), again: d.oneIn(12),
			pause: among(d, pauses...),
		}
	})
}

// chapters set faults up and then begin a rollout, so that the faults and the
// moves that follow have something to meet.
var chapters = func() *rapid.Generator[[]move] {
	const ms, s = time.Millisecond, time.Second
	faults := rapid.SliceOfN(drawMove(faultMoves, ms), 0, 3)
	rollout := drawMove(rolloutMoves, 3*s, 3*s, 5*s, 0, 50*ms, s, 10*s, 30*s)
	others := rapid.SliceOfN(drawMove(moveKinds, 10*s, 0, 0, ms, 15*ms, 50*ms, s, s, 3*s, 3*s, 5*s, 30*s, 90*s, 6*time.Minute), 2, 12)
	return rapid.Custom(func(t *rapid.T) []move {
		return slices.Concat(faults.Draw(t, "faults"), []move{rollout.Draw(t, "rollout")}, others.Draw(t, "moves"))
	})
}()

var scripts = rapid.Custom(func(t *rapid.T) script {
	const s, m = time.Second, time.Minute
	d := &dice{T: t}
	sc := script{setting: setting{
		Reactivation: d.oneIn(2), Deleted: d.oneIn(4), MaxVersions: among(d, 100, 100, 4, 3),
		VisibilityLag: among(d, 200*time.Millisecond, 0, 2*s, 20*s), CloseLag: among(d, 0, s, 20*s),
		PollersLinger: among(d, 5*s, 5*s, 5*s, 5*s, 20*s, pollerTTL), DrainAfter: among(d, 3*s, 3*s, 3*s, 3*s, 20*s, drainageTime),
		StaleFor: among(d, 0, 0, 2*s), Activities: !d.oneIn(3), HeartbeatEvery: among(d, m, m, 5*s, 5*s, 0),
	}}
	sc.moves = []move{drawMove(openings, 20*s, 5*s, 3*s, s).Draw(t, "opening")}
	sc.moves = append(sc.moves, slices.Concat(rapid.SliceOfN(chapters, 1, 5).Draw(t, "chapters")...)...)
	sc.setting.Watched = d.oneIn(3)
	sc.setting.Scale = among(d, "", `"scale": {"quietAfter": "20s"}`, `"scale": {"draining": 0, "quietAfter": "5s"}`, `"scale": {"draining": 0, "quietAfter": "1m"}`)
	sc.setting.Pools = d.oneIn(3)
	return sc
})

package process

import (
	"os"
	"slices"
	"syscall"

	"github.com/tenure/tenure/activities/provider"
)

// resize dismisses spare replicas, and has the record ask for the others. One that is waiting to start again has nothing to lose.
func (r *record) resize(to provider.Resize) {
	host, _ := os.Hostname() // Without a name no process is recognised, and so none is stopped.
	have := 0
	for _, each := range r.Replicas {
		if !each.Leaving {
			have++
		}
	}
	if r.isReplacing() {
		// The one more that bridges a restart is no part of the count.
		have--
	}
	for _, each := range r.Replicas {
		isSpare := each.ready() && to.IsSpare(func(p provider.Process) bool { return p.Host == host && each.Worker.leads(p.PID) })
		if have > to.Workers && (isSpare || !each.Leaving && each.Worker == nil && each.Failure != nil) {
			each.Leaving = true
			have--
		}
	}
	r.ResizedTo = new(max(have, to.Workers))
}

// leads reports whether a process is in the worker's group, as the children of a script are.
func (w *worker) leads(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return pid > 0 && err == nil && group == w.PID
}

// isReplacing reports whether replicas of two revisions are staying.
func (r *record) isReplacing() bool {
	staying := slices.DeleteFunc(slices.Clone(r.Replicas), func(each *replica) bool { return each.Leaving })
	return slices.ContainsFunc(staying, func(each *replica) bool { return each.Revision != staying[0].Revision })
}

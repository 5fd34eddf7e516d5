package provider

import "slices"

// Resize asks for another number of workers than the settings give. Only a [Pooler] gets one, and compute that reports [Compute.Full].
type Resize struct {
	// Workers is how many there should be. There stay more if too few are spare.
	Workers int
	// Processes are those that send heartbeats. Without any, no worker that has started is stopped.
	Processes []Process
}

// Process is a worker process, as it names itself to Temporal.
type Process struct {
	Host string
	PID  int
	// IsBusy is true unless a fresh heartbeat shows it with no task.
	IsBusy bool
}

// IsSpare reports whether a worker may be stopped: some of the processes are its own, and none of those is busy.
func (r Resize) IsSpare(isOwn func(Process) bool) bool {
	own := slices.DeleteFunc(slices.Clone(r.Processes), func(p Process) bool { return !isOwn(p) })
	return len(own) > 0 && !slices.ContainsFunc(own, func(p Process) bool { return p.IsBusy })
}

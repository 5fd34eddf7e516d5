// Package plan makes every decision of a deployment's workflow. It has no I/O, no clock and no SDK
// or provider types: time and observations come in, and a change of state and the jobs to start go out.
//
// It is a table of contents over the machines in the packages below it. Each machine owns its state, and
// none knows another. This package tells each what it needs to know of the others (facts.go), hands it
// the results of its jobs (results.go), and carries out what it asks of them (traffic.go).
//
// The caller's duties:
//
//   - Call [Decide] whenever a command arrives, a job ends or the wake-up time
//     comes, with commands in the order of their arrival.
//   - Record the decision, and change the state only with [wire.State.Apply]. A
//     replay then reaches the same state whatever this package has become.
//   - Start and cancel the jobs that the decision names. Report exactly one result
//     for each job that was not cancelled, and never retry one: a retry is a decision.
//
// README.md lists the machines, draws their states, and says where to add things.
//
// # Turns, jobs and lanes
//
// One call of [Decide] is a turn, in which every machine has its part. A machine starts jobs, which the workflow
// runs as activities. A job that only reads is called a look. Each job occupies a lane until it ends. Lanes keep
// two writes to the same thing from overlapping, and keep a hung call from holding up anything else.
//
// No code sleeps half-way through a procedure, so none can act on what was true before it slept. For the same
// reason, a count of zero or a sight of live workers is never stored. The write that depends on it starts in
// the turn that brought it, or not at all.
//
// # Writes
//
// Every job has one attempt, and its timeout includes the wait for a replica. A write has four possible outcomes:
//
//   - It landed. The state takes it in, and any look that began before it is ignored.
//   - It was refused. The machine backs off and looks again.
//   - It is unknown, and was a routing write. FenceRouting moves Temporal's conflict token, after which the write has
//     either landed or never will. Until then nothing else is written or retired, and no withdrawal is reported.
//   - It is unknown, and was a compute write. The version counts as possibly changed. Each such write carries a
//     rising serial, by which the provider refuses one that arrives late.
//
// Serials begin at the time in microseconds, so a new workflow's are above its predecessor's. A serial from elsewhere
// cannot lock a version: an activity refuses one that is ahead of Temporal's clock, a provider ignores a stored
// one that is over an hour ahead, and after a failed write the workflow skips to the present time.
//
// # Why retirement is safe
//
// Only retirement tells a provider to stop a version's workers. Each write that takes something away needs a proof
// that no open work needs the version. Only package openwork can make one, and only from a single recent look.
//
//   - A proof is never stored, so its write starts in the turn that brought the look. That turn asks again whether
//     the version is needed. The write has one attempt, and expires within a minute.
//   - A look is no evidence if the version was written, or routing changed, after the look began.
//   - An error, a missing answer or two views that disagree never count as zero or as gone.
//   - The visibility store can be any time behind. So the workflow writes a marker into its own memo, and trusts a
//     count only for what happened before a marker that the store shows.
//   - Anybody can pin a workflow just after the last count. Every later count that finds one brings the workers
//     back, until an hour after the compute was removed.
//
// Workers that send no heartbeats give no evidence about their activities, which only retire.scaleDownAfter then
// protects. The command retire skips that delay, and a deletion waits for it once, before it clears routing.
// A forced deletion waives the checks for open work.
//
// # Waiting
//
// A wait for workers polls inside activities for its first minute. Any other wait is checked again after a quarter
// of the time that it has lasted, and at least every five minutes. After that, a wait whose end the watcher can
// see is left to the watcher. Holds and delays are exact timers. Temporal has no timer shorter than about a
// second, so whatever falls due in the last 2 seconds of a hold waits for the hold's end.
//
// Temporal does not describe a deployment for about a second after a worker registers or routing changes. So the
// look at workers before a routing write reuses the last description. That is safe because the write carries its
// conflict token, and is refused if routing has moved. A first build gets a new description, since whether it
// skips its steps depends on what is current.
package plan

// Package workflows holds the workflow that runs one Worker Deployment.
//
// The workflow decides nothing itself. It gathers commands and the results of
// activities, asks package plan what to do, records the answer in its history
// and carries it out (deployment.go). rollout.go, probe.go and retire.go say
// which activities a rollout, a probe and a retirement run, and commands.go takes signals
// and updates in.
//
// Programs use it through package worker. Its own exported names may change in any release.
//
// # Why replay is safe
//
// Each decision is recorded as a side effect, together with the change of state that it made and any change
// to the memo. A replay applies the recorded changes and never calls [plan.Decide]. So a release can change any
// policy, validation or message and still replay an older run. What it cannot change is package wire, the names
// of activities, and the order and number of this package's side effects, activities, timers and memo writes.
//
// Temporal Cloud bills side effects, so the two turns of a probe that finds nothing new are not recorded.
// Package wire works out what such a turn usually decides. The planner still runs, and a mutable side effect
// says whether the two agree, which adds an event only when the answer changes.
//
// A command only changes the state, so an update is answered in the workflow task that brought it. That includes
// checking whether the control plane allows a spec's compute, which is why a provider's Check may do no I/O.
// A gate is started by an activity and not as a child workflow, because its input may hold a secret that
// must stay out of this history.
//
// # Running for years
//
// When continue-as-new is due, the workflow cancels its reads, starts nothing new, lets its writes end and
// carries its state over, even in the middle of a rollout. It ends only with no command unread and no update
// unanswered. An idle run continues as new early, because a replica that starts must replay every deployment.
//
// The carried state is the workflow's second argument, and names its format. A release that meets a newer
// format, or cannot decrypt the state, fails the workflow task and not the workflow, so nothing is lost.
package workflows

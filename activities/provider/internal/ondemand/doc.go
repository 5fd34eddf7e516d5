// Package ondemand keeps a version's compute config in Temporal, for the
// providers whose workers Temporal starts.
//
// A config is Tenure's if the version's metadata holds a mark. The mark is
// written before the config and removed after it, so no config that Tenure set
// is ever without one. Beside the mark is a list of the scaling groups that Tenure
// made, kept in the same order. Tenure never changes or removes any other group.
//
// Temporal has no precondition for either write, so a write that was checked and
// then delayed can land after a later one. The worst that it can do is to show a
// wanted version as idle or bare, which the next look sees and repairs.
//
// # Marks and groups
//
// The mark is the metadata entry tenure.compute, and the list is tenure.compute.groups. An edit to one of
// Tenure's groups lasts until the next write. Any other group is foreign: it keeps its min_count at a
// scale-down, it takes its task types away from Tenure's groups, and settings that use its id are refused. It
// does not keep a version from retiring, but its workers do while they poll.
//
// A version that release v0.1.0 marked has no list and no settings until the next write, such as that of
// 'tenure restart'. Until then, a spec applied after the workflow was terminated replaces its compute, even
// with another build.
//
// # What Temporal does not say
//
// Server 1.31 cannot validate a stored config on demand, so Validate sends that config as a dry run, and says
// so in its note.
//
// Temporal does not report that workercontroller.enabled is off. Once a task has waited for a minute with
// none being taken, Validate adds a note that names the setting.
//
// Temporal answers Internal, with no cause, when a namespace is at workercontroller.maxInstances. The cause
// is read with PollWorkflowExecutionUpdate. If the credentials may not call that, the cause is reported as
// unknown and the rollout's deadline runs. At the limit, Tenure tries again at most 5 minutes apart. A
// deleted version can count for 5 more minutes, so a second one is retired early only if Temporal still
// refuses 6 minutes later.
package ondemand

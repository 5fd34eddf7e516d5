// Package survey finds out how the workflows of a build have turned out, type by type and beside
// those of its baseline. It judges nothing.
//
// Temporal cannot group a count by type, and a sample misses the rare ones. So a survey lists
// what has gone wrong first, and then counts those types on both builds. While a build's recent
// workflows fit in one list, that list answers every such question.
//
// # The baseline's side
//
// That is the baseline's workflows over the same time, together with its record from before the rollout. A failure on record
// counts only if it came at an age that the new build's workflows have reached.
//
// # Time limits
//
// A type has two limits, each a multiple of a time on the baseline. Most of the new build's workflows must meet the one that
// comes from the median, and all but the tolerance the one that comes from the time in which 19 in 20 finished. The share that is
// late must also be twice the baseline's. A type that only continues as new on the new build is late too, if it used to complete
// within 20 runs on average. Its limit then comes from the time of all those runs.
//
// Queueing alone is not lateness. While tasks wait and the build finishes as many workflows a second as the baseline had to, or
// half as many during a spike, the workflows that have begun so far are excused.
//
// # Samples and cost
//
// Stuck workflows are found by describing up to 30 open ones of a type. For a build that runs no workflows, failed activity tasks
// come from worker heartbeats. Unless most fail they are counted in tens, since the retries of one activity fail together.
//
// Up to 1,000 workflows, a survey takes one list, and another for failing tasks. Rollouts that run together share those. Beyond
// that it takes about 10 to 20 lists and counts, and begins with the types that are furthest from what the baseline suggests.
package survey

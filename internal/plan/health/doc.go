// Package health judges a build that has traffic: evidence goes in, and a verdict comes out. It moves no traffic
// itself. It tells its caller when a step may end, when the traffic should leave the build, and when that has failed.
//
// # When a type is worse
//
// Each workflow type is compared with the same type on the baseline. Besides the tolerance and a least number of failures, chance
// must be a poor explanation: see [likelihoodRatio] and the thresholds in weigh.go. That ratio can be looked at every few seconds
// without raising the rate of false alarms. Its bound is approximate, so `make bench-false-alarms` checks it by simulation.
//
// All types are also weighed together, in the target's mix, for a build that has run only a few of each. The last minute is also
// weighed alone, for a build that goes bad after a long calm.
//
// # What follows
//
// Evidence against a build first costs it only its traffic, and doubt.go then settles whether an outage was at fault. If both
// builds fail alike during a ramp, or neither has workers that take tasks, routing stays as it is.
//
// A build that keeps its traffic after failing on probation is no baseline. The next build is compared with the record of the
// last good one. If it is worse in its rollout, it fails without a trial for an outage, and the traffic returns to the build that
// stayed. If it is worse on probation, it stays too.
package health

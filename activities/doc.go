// Package activities makes every call of the control plane to Temporal's APIs
// and to a provider. An activity observes or writes, once; what to make of the
// answer, and whether to try again, is decided in the workflow. The watcher makes
// its reads through this package too.
//
// Programs use it through package worker. Its own exported names may change in any release.
//
// # Rate limits
//
// Each replica keeps all its deployments together under half of a namespace's default limits. These are the
// calls per second, which [Options.RateFactor] multiplies. Background calls are those of probes, retirement,
// sweeps and the watcher.
//
//	                               in all   background
//	counts and lists                  4          4
//	routing writes and deletes        4          2
//	deployments and versions         20         10
//	all other calls                  50         25
//
// Rollouts and background calls have separate queues, so neither can starve the other. A withdrawal or a
// rollback waits for neither (budget.go). The providers serverless and lambda have a fixed limit of their own.
//
// Several things save calls. Health checks and probes that wait at the same time share one list, and only three
// health checks at a time make calls of their own. Idle versions share one count, which is split only if it is not zero.
// Heartbeats and Schedules are read only when a version's next retirement step is due. Each Schedule takes a
// call, so one look reads at most 100, and no step is taken until the replica has read them all.
//
// # Identity
//
// Tenure always signs its routing changes as "tenure", so a reinstalled control plane is not locked out by its
// own manager identity. It tells a person's change from its own by comparing routing, not identities.
package activities

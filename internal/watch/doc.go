// Package watch looks at a whole namespace from outside any workflow, and wakes the
// deployments that need it. Temporal Cloud bills timers and activities, and no read.
//
// It decides nothing, and holds no state that matters. Each workflow leaves in its memo
// how to look at its deployment, and a digest of what it last saw. The watcher takes the
// same look, and sends a wake-up if the digest differs. The workflow then looks for itself,
// and writes the new digest. So a fault that lasts wakes it once, and if the watcher is down
// or wrong, the probe still comes. Only work for a pool with no worker is taken on the watcher's word,
// since starting one can do no harm.
//
// survey.go has the few reads that cover all deployments and say which deserve a look.
// deployment.go says when each is looked at without such a reason, and check.go takes the looks.
//
// The memo's key is "tenure.watch", and the wake-up is the signal "tenure.wake". A digest leaves out counts, and
// any text that changes while a fault lasts. wake.go keeps replicas from sending the same wake-up twice.
// One that carries loads is the exception, since it has no request id. A second does no harm.
//
// # Replicas
//
// Each replica runs one watcher for each namespace. Every watcher makes the reads that cover the namespace:
// the workflows' memos, the Worker Deployments, work pinned to versions without workers, failing workflows,
// and the workers' heartbeats. The reads for a single deployment are shared out among the watchers.
//
// Watchers find each other by polling the task queue QUEUE-watchers, which never has a task, and asking Temporal
// who polls it. The share of a replica that dies moves to the others within about two minutes. A watcher that
// cannot read the list of pollers takes every deployment.
//
// # Limits
//
// The watcher does not count the open work of a whole deployment. So during a deletion, and for the hour after
// it, the workflow probes every five minutes by itself.
//
// Queue statistics are read for all versions at once, through a deprecated form of DescribeTaskQueue. A server
// that lacks this form is asked once for each version.
package watch

// Package readiness judges, from one look, whether a build can take traffic: its workers
// are up, they poll their task queues, and traffic for it would harm no other queue.
//
// Temporal lists a poller for five minutes after it died. So a poll counts only if it is under 75 s old and, where Tenure runs
// the workers, newer than the workers themselves. A queue that registers during the wait counts as polled. Compute that Temporal
// starts on demand has no standing worker, and needs registered queues and a fresh, passing validation instead.
//
// A worker registers its queues one by one. So in a namespace with other deployments, a new version gets no traffic until it has
// registered no further queue for 2 s.
package readiness

// Package starter is the Go client of a Tenure control plane: it applies specs,
// sends commands, reads status and waits for rollouts.
//
// Every call tries again through a short outage, and fails with an
// [*UnavailableError] after [Options.Timeout] without an answer. A command that
// is refused fails with an [*api.Refusal].
//
// # Pipelines
//
// [Rollout] applies a spec from workflow code and waits for the result. The worker that runs that workflow
// calls [RegisterPipeline] first, and need not be a control plane. examples/pipeline is a complete program.
//
// The spec is applied once, however often its activity runs, and the deployment's history names the
// pipeline's workflow as the sender. If two releases can overlap, set the Sequence of the spec's Request,
// so that the older cannot undo the newer. Rollout's errors mean:
//
//   - [*api.Refusal]: the spec was refused, or the worker has no such target.
//   - [ErrFailed]: the rollout failed, was aborted or was rolled back.
//   - [ErrSuperseded]: a later spec or a deletion took its place.
//   - [ErrOutcomeUnknown]: the rollout's end is no longer among the deployment's last 200 events, which
//     can happen while the pipeline's worker is down. Check the returned status.
//   - [ErrNotFound]: the deployment is gone.
//   - Any other: the context was cancelled, or Temporal rejected the namespace or the credentials.
//
// A call takes two activities, however long the rollout lasts. The second checks once and is retried by
// Temporal, so waiting adds no events to the history and holds no slot on the worker. The Web UI shows what
// it waits for as the pending activity's last failure. The next check comes after a tenth of the time that the
// rollout has spent in its present state, between 1 second and 5 minutes. A day's wait for an approval
// therefore costs about 350 activity attempts and as many queries.
package starter

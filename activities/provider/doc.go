// Package provider is the contract between Tenure and whatever runs workers.
//
// To add a provider, implement these interfaces and list it in worker.Options.Providers. Its name becomes a
// key under a spec's compute, and the settings under that key reach it as JSON. Package providertest checks
// it against the rules written here, and examples/provider is a complete one.
//
// # Interfaces
//
// Every provider is a [Provider]. One that starts and stops workers itself is also a [Runner]. A runner may
// also be:
//
//   - a [Watcher], if it sees changes as they happen. Otherwise Tenure can take five minutes to notice one.
//   - an [Archiver], if it keeps a build's code after Remove.
//   - a [Placer], if compute can be in more places, such as regions, than it could search.
//   - a [Recaller], if it stores a version's settings with its compute, so that another build cannot take its
//     id.
//   - a [Pooler], if a version can have several pools and be sized by scale.max. Any other runner has one
//     pool.
//   - a [Replayer], if it can start an extra worker for a replay. [StandIn.Redirect] gives that worker's
//     variables.
//
// # Rules
//
//   - Check runs in a workflow task, so it must do no I/O. Read the settings with [api.DecodeSettings], which
//     is strict, and return an [api.FieldError] to name the field at fault.
//   - Any call can run twice, run at the same time as a call for another version, or run on another replica
//     of the control plane.
//   - A write can land after its caller gave up. Store [Version.Serial] with the compute, and refuse a write
//     if [Version.IsOvertakenBy] the stored serial.
//   - Mark compute with the exact namespace, deployment and build id: a/b, a-b and A/B are three deployments.
//   - Observe must fail unless its list is certainly complete, because Tenure takes an empty list as proof
//     that no worker is left.
//   - Home, Observe and Validate are also called outside any activity, so they must not use the activity
//     context.
//   - No error or report may hold a secret, because both go into the workflow's history. Package secrets
//     reads and redacts secrets.
//
// # When Ensure is called again
//
// Tenure repairs a live version by calling Ensure if its compute is absent, is [Compute.Incomplete], or has a
// Desired of 0 without being [Compute.Elastic]. It does the same after a [Drift] error of Validate.
//
// If only running workers show which code a version has, report that as [Compute.Artifact]. Tenure keeps the
// first one, and calls Ensure with it at once if [Compute.Unpinned] is set.
//
// Compute that reports [Compute.Full] gets a [Workload.Resize] when its version shrinks. Compute that reports
// [Compute.Most] gets [Workload.AtLeast] before it takes over traffic. Any other keeps its full size.
//
// # Errors
//
// Tenure retries an error unless it is wrapped:
//
//   - [Permanent]: trying again cannot help, so the rollout fails at once.
//   - [Inconclusive]: this error of Validate says nothing about the compute.
//   - [AtLimit]: a quota leaves Ensure no room for another version. The rollout is blocked, and drained
//     versions retire early.
//   - [Drift]: Validate found a change that Ensure would undo. Use it only if Ensure can succeed, because no
//     traffic moves to the version until it does.
//
// # Build ids that are in use
//
// A workflow that follows a terminated one knows no builds, so it calls [Recaller.Recall] before its first
// write to a version. If there is nothing, the version is created. If it is the same build, the version is
// taken on with no restart, and settings that apply in place follow the spec. If it is another build, the
// rollout fails and nothing is written. When Temporal knows the version and the spec's provider does not, the
// other providers are asked too. The external provider writes nothing, so it asks none.
//
// The command 'tenure compute set' asks in the same way, so that it can restore the old settings.
package provider

// Package twc turns manifests of the Temporal Worker Controller into specs.
//
// It reads YAML or JSON as kubectl does, and also takes the spellings that a spec may have, such as 10% or
// 2d. A file may have 16 MiB, a million values and 10,000 objects, with its aliases written out. If there is
// any fault, nothing is converted. A field or object that is not listed here is named in a note, with its
// file and line.
//
// # How fields are converted
//
//   - A WorkerDeployment or TemporalWorkerDeployment becomes a spec named NAMESPACE/NAME.
//   - replicas, template, minReadySeconds and strategy, under spec or spec.deployment, go under
//     compute.kubernetes. replicas is left out beside an autoscaler, and 0 becomes 1. Variables and labels
//     that the controller overrides are left out.
//   - workerGroups become pools. The manifests do not have their taskQueues.
//   - drainingDeployment.replicas becomes scale.draining, of the spec or the pool. Tenure reaches that count
//     as workers are seen idle, and a backlog brings the others back.
//   - progressDeadlineSeconds becomes rollout.deadline.
//   - rollout.strategy, rollout.steps and rollout.gate keep their names, and steps get percent and hold. A
//     gate's input from a ConfigMap is copied if that ConfigMap is among the files. Input from a Secret is
//     not.
//   - sunset.scaledownDelay becomes retire.scaleDownAfter. The sum of that and sunset.deleteDelay, 25h by
//     default, becomes retire.deleteAfter.
//   - workerOptions.unsafeCustomBuildID becomes buildId. Another template under the same id then takes
//     'tenure compute set'.
//   - workerOptions.temporalNamespace becomes a resource's temporalNamespace, or a comment on a spec. Pass it
//     as --namespace too.
//   - A Connection, ClusterConnection or TemporalConnection becomes connection. A private CA becomes a volume
//     and variables in the template.
//   - A WorkerResourceTemplate becomes an item of attach, with the template's name, for each of its
//     workerGroups. One whose versionStatuses lack Current is left out, and the others stay for a version's
//     whole life.
//   - The controller's hold on the manager identity becomes exclusive: true, unless the strategy is Manual.
package twc

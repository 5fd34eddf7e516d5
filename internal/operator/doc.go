// Package operator is the controller of the WorkerRollout resource. It is a client of package
// starter, and decides nothing: it hands each spec and command to the deployment's workflow, and
// shows what that workflow says.
//
// It has no leader, and needs no memory. Each command is conditional on the deployment's
// revision and each write to a resource on its version, so any replica may be stopped at any point.
//
// The workflow remembers which spec its owner applied last, so each change to a resource is applied once and a
// resync never undoes what a person has done. docs/delivery.md describes the resource. The finer points are:
//
//   - A change of phase shows in the resource within seconds, and the details of old versions within five minutes.
//   - Each of the deployment's events becomes a Kubernetes Event. If over 200 happen while the controller is
//     down, the oldest are missed.
//   - A refused spec is offered again when the deployment changes, and otherwise at least hourly.
//   - If the deployment's workflow is terminated, the resource starts another. It does not after tenure delete, or
//     if it reported Differs, until its spec changes or it is given the command apply.
//   - The deletion policy can still be changed to Orphan during a deletion. A misspelt policy, or an unknown field
//     in its place, makes the deletion wait.
//   - The versions' Deployments have no owner reference, so Kubernetes never deletes them with the resource.
//   - Argo CD's tracking annotation is copied to those Deployments, as are the labels app.kubernetes.io/instance
//     and argocd.argoproj.io/instance. A tracking label of any other name is not.
package operator

// Package kubernetes runs each version's workers as a Kubernetes Deployment, or as one for each of its pools.
//
// The provider keeps nothing in memory. What it knows of a version is on that
// version's Deployment (marks.go), and every decision follows a read from the
// API server, so any replica can carry on where another stopped.
//
// It needs no CRD or webhook. A Deployment is named NAME-BUILD-HASH, cut to 47 characters, but is found by
// its marks, so an adopted one keeps its name. marks.go lists the labels and annotations, and replay.go those
// of a replay's extra pod.
//
// # Pinning images
//
// The provider never calls a registry. It reads each container's digest from the version's first ready pod,
// and writes IMAGE:TAG@sha256:... into the Deployment before the version gets traffic.
//
//   - Usually the pods keep running: the Deployment is paused, it and its ReplicaSets get the digest, and it
//     is resumed.
//   - With imagePullPolicy Always the pods are replaced once, since a container that crashed would look the
//     tag up again. That adds at least 10 seconds to the rollout.
//   - An image that was loaded into the nodes, or has imagePullPolicy Never, keeps its tag. Validate fails if
//     a pod reports another image id than the first.
//   - Without the right to update ReplicaSets, a Deployment is pinned when its pods are next replaced or
//     started from zero.
//   - An adopted Deployment is pinned at the first write to it. One that release v0.1.0 made is pinned at the
//     next probe, or, if it has no pods, to what the tag names when it next comes up. No pod is replaced for
//     either.
//
// Status notes a Deployment that is not pinned yet, and 'tenure restart' pins it. A pod that got other code
// by its tag runs until the next probe has the version's pods replaced. If the pods differ before any digest
// was read, Validate fails until the settings name a digest. 'tenure retry' looks the tag up again only for a
// build that never polled.
//
// # Repairs
//
// An edited image or configuration, or a missing attachment, fails Validate. The repair is tried as a dry run
// first. If the cluster would refuse it, nothing is written, so a rollback can still use the running workers.
// Pods with an edited image can take tasks until they are replaced, so repairs guard against accidents and
// are no access control.
//
// # Grants
//
// The Pod Security Standard is applied to the template as it is written, before any admission webhook, and to
// any pod in an attachment. Whether an existing version may keep settings that are no longer allowed is
// decided by what the cluster has, never by the workflow's word. If its Deployment is deleted, only a replica
// of the control plane that has seen it since starting can rebuild it.
//
// Two control planes notice that they are on different clusters only if both can read the namespace that
// [Provider.Home] goes by.
//
// # Adoption
//
// 'tenure adopt' changes nothing unless all of this holds for every spec:
//
//   - The controller has no resource for the deployment, or has no replicas, pod or live lease in any
//     namespace. Its lease runs out 15 seconds after it stops.
//   - A version is current and has a Deployment, and no ramp is set.
//   - Each build that never took traffic is at zero, since Tenure would retire it at once.
//   - The spec's build id, if it has one, is the current build.
//   - Each version has one Deployment, or one for each worker group, which is not paused, being deleted or
//     another controller's.
//   - Each attached object has an item under attach.
//   - The API server accepts each change as a dry run. The user needs get, list and patch on those objects,
//     update on Deployments, and read access for the first check.
//   - The control plane accepts the spec and the settings of every version.
//   - No spec has been applied under this name. 'tenure delete NAME --orphan --wait' undoes one and stops
//     nothing.
//
// It then marks each object and removes the controller's owner references, by patching metadata alone. Next
// it sends the adopt command, which starts the workflow and takes the manager identity. Last, it removes the
// finalizer, which needs patch on the controller's resource.
//
// Each version's template, connection and replicas are read from its own Deployment. Every version gets the
// spec's attachments, except for a ConfigMap that its pods read. If the spec differs from the current build,
// the build is adopted as it runs, and the differences are printed. Whether the control plane can see the
// workers shows only afterwards, which is what --wait checks.
package kubernetes

// Package cloudrun runs each build's workers in a Cloud Run worker pool of its own.
//
// It keeps no state: what it must remember of a version is in the pool's
// annotations, and is written together with each change, under the pool's etag.
//
// names.go lists the annotations. The labels managed-by=tenure, tenure-deployment and tenure-build are only
// for bills and filters. Labels and annotations that others add are kept. If somebody else's pool has a
// build's name, the rollout fails and that pool is left alone.
//
// # Images
//
// Cloud Run resolves a tag only when it makes a revision, so the provider first makes one with no instances
// and reads its digest. A missing tag or a refused setting fails the rollout at once and leaves no pool. A
// missing digest, or a container that does not start, fails it within five minutes or at its deadline. A
// build by tag costs four writes from start to retirement.
//
// # Counting workers
//
// Cloud Run says whether it has applied a pool's newest change, but not how many instances run. The counts
// are inferred:
//
//   - The pool has applied its count: that many are ready and running.
//   - It is applying a change of Tenure's, or its newest revision failed: as many are ready as before, up to
//     the count. The larger of the old and new counts may be running.
//   - It is applying somebody else's change: none is ready. The count, and at least one, may be running.
//   - It has failed at a count of zero for a lasting cause: none is ready or running.
//   - It has failed otherwise: none is ready, and the larger of the two counts may be running.
//
// Temporal's pollers make up for the missing count. A build gets traffic only after a poll that is newer than
// its workers, and its pool is deleted only after Temporal has deleted the version, which it refuses while it
// lists a poller.
//
// # Finding pools
//
// Cloud Run cannot be searched as a whole, so Tenure looks in the projects and regions of the builds that it
// remembers. A workflow that follows a terminated one learns those from Temporal, which has nowhere to keep
// them until some build of the deployment has polled.
//
// A pool from release v0.1.0 names no Temporal cluster until the next write to it. Until then, any cluster
// with the same names takes it for its own.
//
// # Assumptions
//
// The provider has run only against internal/testing/fakecloudrun, which shares these assumptions:
//
//   - A revision with no instances becomes ready, and shows its image by digest. If not, the rollout fails;
//     give the image by its digest.
//   - A change of count or annotations makes no revision. If it does, such a write also replaces the workers.
//   - Each write raises a pool's generation by one. If not, workers count as not ready while a change is
//     applied.
package cloudrun

// Package lambda is the provider that publishes a version of an AWS Lambda
// function for each build, and has Temporal invoke it when there are tasks.
//
// # Publishing
//
// Lambda makes a version by copying $LATEST, which all builds share. The provider therefore:
//
//   - lays the build's variables over those of $LATEST, with a claim in TENURE_CLAIM that makes other builds
//     wait;
//   - sets the code, and waits for the update;
//   - publishes once a read shows both, on condition that the revision is still the one that it read;
//   - gives $LATEST its own variables back. One that the spec also sets is kept meanwhile as TENURE_WAS_NAME.
//
// An interrupted attempt is resumed. Another build may take over a claim whose last update failed or is 5
// minutes old. $LATEST keeps the code that was last published.
//
// # When a build is published again
//
//   - 'tenure restart' publishes the same code with secrets read again, and with the function's present role,
//     memory, timeout and variables.
//   - 'tenure retry' of a build that never polled takes the code from its source again.
//   - 'tenure compute set' publishes if the code or env differs. If Temporal refuses the new version, it is
//     deleted and the old one stays in force.
//   - A version that was deleted is published again, an image by its digest.
//   - A build that comes back and whose version cannot run is published again once. After that it takes a
//     restart.
//
// A version that has been replaced stays until its build is retired.
//
// # Ownership
//
// The mark is the version's description:
//
//	tenure/1 owner=bc81b8a1b6ccb6db8e5f6eac4de42031 source=d55609353871 restarts=0 build=v1
//
// The owner is a digest of the deployment's name and its Temporal namespace's id, so several deployments or
// servers can share a function. Only marked versions are deleted, after Temporal's record is gone. A control
// plane with another account's credentials deletes nothing.
//
// Tenure's scaling group is named default. Other groups stay, and the functions that they name are never
// published, updated or deleted.
package lambda

// Package replay tries a build on the histories of open workflows, with a worker that is not changed for it.
//
// The worker is pointed at a stand-in for Temporal's frontend, which hands it each history as a workflow task in
// a shape that can run no activity. Nothing goes from the stand-in to Temporal, and no history is stored or logged.
//
// A replay has these steps:
//
//   - It chooses the oldest workflow of each type, then of each build that wrote a history, and shares the rest evenly among
//     those.
//   - It starts one extra worker of each pool that may poll the workflow queues. The stand-in knows a pod by its address, and a
//     process by a token in its environment or, on Linux, by its sockets. It speaks TLS if the worker does, with a certificate
//     for this one replay, and refuses every call that a worker does not need.
//   - It cuts each history after the last completed task, and adds an event that no code has produced. Code that matches the
//     history stops there. Only the Go and TypeScript SDKs get histories, since another might run local activities. Go code that
//     waits for its history to reach a length, and is a few events short of it, cannot be checked.
//   - It tries a history that breaks on an extra worker of the current build. If that cannot always replay it either, it counts
//     as broken before. After three confirmed breaks of a type, the rest are not compared. If the current build cannot be asked,
//     a break counts unless the workflow's real task already fails on non-determinism.
//   - It stops the extra workers.
//
// Histories are read at up to 50 pages a second for each namespace and replica, and at most 64 MiB of them are held at a time.
package replay

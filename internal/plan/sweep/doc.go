// Package sweep decides which version records of unmanaged deployments to delete.
//
// A sweep deletes a record and nothing else. It has no workers to bring back, so it looks twice:
// in a survey of the deployment, and in an inspection just before the delete. The delete needs
// the same proof as that of a retirement.
//
// Temporal can accept a delete just after a workflow was pinned, before any count shows that workflow. So a sweep
// counts again once visibility has caught up with the delete. Unlike a retirement, it does not look again later.
//
// Deployments are listed a page at a time. One that changes during the sweep can move to a page that was already
// read, and is then left for the next sweep.
//
// The report is the workflow's result, the detail of its failure, and the answer to its query "report".
package sweep

// Package rescue takes the open workflows of a bad build to another one. It runs its searches a
// page at a time, and keeps each workflow that they find until it knows the outcome. So a job whose
// answer is lost can run again, and every workflow is counted once.
//
// Visibility can be behind. So a rescue counts only once that has caught up with the command, and again with the rescue's own
// last change, and each workflow is asked where it is before it is touched. The destination's workers must be seen to poll before
// each page.
//
// A waiting workflow is tried with an update that the worker rejects after replaying the history. A query would be no test, since
// the Go SDK answers one without checking for non-determinism.
package rescue

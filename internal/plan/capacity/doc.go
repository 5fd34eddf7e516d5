// Package capacity decides how many workers one pool of a version should have. Whether the version is needed at all
// is for package version.
//
// A pool grows within seconds of a backlog, and shrinks only after a quiet time. draining.go has the rule for a superseded
// version. grow.go and live.go have that for a live one with scale.min and scale.max.
//
// A live pool grows in one step to the size that clears its backlog. It only doubles if there are too few tasks for a rate, or if
// heartbeats show free slots. If the last workers did not raise the rate, it gives them back after the quiet time, and waits
// twice as long before each further try. While it has work it loses at most half of its workers at a time. If a backlog follows a
// shrink, its slots are no guide, and for a day it keeps the workers that its rate needs.
//
// A draining pool keeps as many workers as were busy at either end of the quiet time. It also keeps one for each task a second
// that it has handled, up to half of those that it has, so steady work shrinks it in several steps. After a shortage it stays
// above the size that was too small for twice the quiet time, and that time doubles with each further shortage.
//
// A pool whose size is right sets no timer. The watcher reads its queues and heartbeats, and wakes the workflow.
package capacity

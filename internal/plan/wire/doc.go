// Package wire has everything that a replay freezes: the stored form of a deployment,
// the decisions that are recorded in its history, the requests and results of its
// activities, and the two routine turns that are worked out and not recorded.
//
// The JSON form of these types is in workflow histories. A field may be added if its
// zero value means what held before. None may be removed or get another JSON name.
//
// The package holds no policy. Its methods only say what the stored fields mean.
//
// The state is bounded, so that a workflow can carry it for years. It keeps 200 events with at most 128 KiB of
// text, 500 request ids, 100 marks, and 10 builds to roll back to, or retire.keep if that is more. A text from
// outside, such as an error, is cut to 1,500 bytes. A command that would take the whole past 1 MiB is refused.
package wire

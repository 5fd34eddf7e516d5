// Package process runs workers as processes on the control plane's host, and
// supervises them.
//
// The state folder is the only memory. Whoever holds a version's lock reads its
// record, compares it with the process table, acts, and writes it back. A call,
// a timer, a restarted control plane and a second one on the same folder all
// take that one path, so none of them is a special case.
//
// A worker runs in a session of its own and writes straight to its log, so it
// outlives the control plane. It is known by its pid, start time and boot, and
// carries a mark by which it is found when no record has its pid.
//
// # What is copied
//
//   - A compiled program: that file. The worker runs in dir, and the artifact is "sha256:" and the file's
//     digest. A program outside dir runs from where it is until that file changes, and from its copy
//     afterwards.
//   - A script: all of dir. The worker runs in the copy, and the artifact is "folder:" and its digest. If the
//     command's scripts are all outside dir, the first one's project is copied too (see projectFolder).
//   - An interpreter with no dir and no script, which only a signal can give: nothing. The artifact is
//     "in-place:" and its name.
//
// A command is a script if its program begins with #!, is one of the interpreters in script.go, or is outside
// dir and has a script among its arguments.
//
// A folder's copy leaves out state folders, the folder of 'tenure dev', secrets folders, .git, .hg, .svn,
// __pycache__, sockets, pipes and devices. A link to something that is copied leads into the copy, and any
// other keeps its target. Absolute paths to code or configuration in the folder are redirected to the copy in
// command, env, PATH, executable scripts, .sh files and Python's editable installs; isCode says which paths
// those are. A value that begins with ../ still means what it did from dir.
//
// The copy stays until Tenure forgets the build. A change to a file inside it goes unnoticed. 'tenure compute
// set' copies a script again only if dir, exclude or the script's project changes, or if the copy is lost. A
// script version that release v0.1.0 started has no copy, and runs from dir even after a restart or a
// rollback.
//
// # Supervision
//
// To stop a worker, its process group gets SIGTERM, and SIGKILL after stopTimeout. It counts as running until
// the whole group is gone. Children that left the group and still have its mark are then killed, so a program
// that detaches itself counts as crashed.
//
// Any exit that nobody asked for is a crash, even with status 0. The worker starts again after 250 ms,
// doubling to 30 s, and a run of 30 s resets that delay. Validate fails after two crashes in a row, until the
// worker is ready again. A worker that an earlier control plane started shows only as "exited", because only
// a parent learns an exit status.
//
// A restart replaces workers one at a time, and stops an old one only when its replacement is ready.
//
// The mark is the variable TENURE_WORKER, and on Linux also file descriptor 3. A process that drops both
// cannot be found without its record. Standard input is /dev/null.
//
// While no control plane runs, nothing restarts a worker, sends a SIGKILL that is due, or trims a log. A
// service manager or container runtime that kills the control plane's cgroup kills the workers too.
//
// # Logs
//
// Output is appended to logs/worker-N.log. A worker keeps its number across crashes, and a replacement takes
// the lowest free one. Once a second, a log over 10 MiB has its last 10 MiB copied to worker-N.log.1 and is
// emptied; output written during the copy is lost. A worker whose log is deleted writes to the deleted file
// until it restarts. Linux can still trim that file, and macOS cannot. Logs are deleted with the copy.
//
// # The state folder
//
// This is --state-dir for 'tenure serve', and workers/ under --dir for 'tenure dev'. All of it is private to
// the control plane's user.
//
//	home.json                        the format version and the folder's random id
//	locks/
//	versions/
//	  default_shop-orders_v1.2_5651098328e8-6671f42dda5b/    one for each pool; see folderName
//	    state.json                   see the type record
//	    program/87eba76e7f31/worker  for a script, files/ and layout.json
//	    work/                        the working directory if the settings have no dir
//	    logs/worker-0.log
//
// state.json is replaced atomically, and a release refuses a format that is newer than it knows. Control
// planes on one host may share the folder. One on another host, or in another pid namespace, is refused while
// the folder is open.
//
// Tenure records the folder's id with each version, and a control plane with another folder never takes that
// version's workers for gone. After 'tenure takeover' it takes them on by their marks, if they have the same
// Temporal address, namespace and deployment, and their own folder is gone or not open.
//
// # Damage
//
//   - The copy is deleted, or a compiled program's copy is changed: running workers continue, and none
//     starts. The code is copied again if the source has the same digest, or on Linux from a worker that runs
//     the compiled program. Otherwise put the code back, or name a folder that has it with 'tenure compute
//     set'.
//   - state.json or the version's folder is deleted, or comes back from a backup: running workers are found
//     by their marks before any is started.
//   - The whole state folder is deleted: the same, at once if a control plane was running, and otherwise
//     after 'tenure takeover'.
//   - state.json is corrupt or unreadable: the deployment cannot be observed, and the version is not
//     supervised. The error names the file; restore it or delete it.
//   - home.json is deleted: it is written again with the same id, if a control plane is running or any
//     state.json is left.
package process

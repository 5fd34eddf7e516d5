// Package local runs an extra worker for a replay as a process on this host.
package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tenure/tenure/activities/provider"
)

// Host is where such a worker reaches the stand-in.
var Host = netip.AddrFrom4([4]byte{127, 0, 0, 1})

const (
	// guardScript leads the worker's process group. When its input closes, as it does however this process
	// ends, it deletes the certificate's folder and kills the group. So no record is needed, and nothing is left.
	guardScript = `trap '' TERM; read -r _; rm -rf "$0"; kill -s KILL 0`
	keptOutput  = 16 << 10
)

// Command is how a worker is started.
type Command struct {
	Path, Dir string
	Args      []string
	Env       map[string]string
	// MayHaveKey is true if it may find an API key outside Env.
	MayHaveKey bool
	// StopTimeout is how long it has from SIGTERM to SIGKILL.
	StopTimeout time.Duration
	// Excerpt makes what may be shown of its last output.
	Excerpt func(output string, isCut bool) string
}

// Worker is a running command. Its output stays in memory, since a worker logs the histories that it fails on.
type Worker struct {
	command Command
	guard   *exec.Cmd
	leash   io.Closer
	killed  sync.Once
	output  tail
	// status is set when ended is closed.
	ended  chan struct{}
	status string
}

// Start runs a command with its connection turned to the stand-in.
func Start(c Command, to provider.StandIn) (*Worker, error) {
	folder, err := os.MkdirTemp("", "tenure-replay-")
	if err != nil {
		return nil, err
	}
	w := &Worker{command: c, guard: exec.Command("/bin/sh", "-c", guardScript, folder), ended: make(chan struct{})}
	w.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if w.leash, err = w.guard.StdinPipe(); err == nil {
		err = w.guard.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(folder))
	}
	certificate := filepath.Join(folder, "stand-in.pem")
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, c.environment(to, certificate), &w.output, &w.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: w.guard.Process.Pid}
	if err = os.WriteFile(certificate, to.Certificate, 0o600); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		w.kill()
		return nil, err
	}
	go func() {
		// This also waits for any child that has the output open, as one that a script has left running.
		_ = cmd.Wait()
		w.status = cmd.ProcessState.String()
		close(w.ended)
	}()
	return w, nil
}

func (c Command) environment(to provider.StandIn, certificate string) (list []string) {
	set, remove := to.Redirect(c.Env, c.MayHaveKey, certificate)
	all := maps.Clone(c.Env)
	maps.DeleteFunc(all, func(name, _ string) bool { return slices.Contains(remove, name) })
	maps.Copy(all, set)
	for name, value := range all {
		list = append(list, name+"="+value)
	}
	return list
}

// IsAt implements [provider.ExtraWorker]. Only Linux shows who has a socket. Elsewhere the worker must show the token.
func (w *Worker) IsAt(_ context.Context, peer netip.AddrPort) bool {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	// What cannot be read proves nothing.
	lines, _ := system.NetTCP() //nolint:staticcheck // It is slow on a host with very many sockets, and is read once for each connection.
	var sockets []string
	for _, line := range lines {
		if line.LocalPort == uint64(peer.Port()) && line.LocalAddr.Equal(peer.Addr().AsSlice()) {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", line.Inode))
		}
	}
	processes, _ := system.AllProcs()
	return slices.ContainsFunc(processes, func(p procfs.Proc) bool {
		if group, err := syscall.Getpgid(p.PID); err != nil || group != w.guard.Process.Pid {
			return false
		}
		files, _ := p.FileDescriptorTargets()
		return slices.ContainsFunc(files, func(file string) bool { return slices.Contains(sockets, file) })
	})
}

// Problem implements [provider.ExtraWorker].
func (w *Worker) Problem(_ context.Context, withOutput bool) (string, bool) {
	select {
	case <-w.ended:
	default:
		return "", false
	}
	if said := w.command.Excerpt(string(w.output.kept), w.output.isCut); withOutput && said != "" {
		return w.status + ": " + said, true
	}
	return w.status, true
}

// Stop implements [provider.ExtraWorker]. A worker that ignores the stand-in's address has real tasks, and so gets its time.
func (w *Worker) Stop(context.Context) error {
	err := syscall.Kill(-w.guard.Process.Pid, syscall.SIGTERM)
	go w.Wait()
	return err
}

// Wait returns once a worker that was told to stop is gone, with all that it has started.
func (w *Worker) Wait() {
	select {
	case <-w.ended:
	case <-time.After(w.command.StopTimeout):
	}
	w.kill()
}

func (w *Worker) kill() {
	w.killed.Do(func() {
		// The guard ends by its own signal, which is no fault.
		_ = w.leash.Close()
		_ = w.guard.Wait()
	})
}

// tail keeps the end of what is written to it.
type tail struct {
	kept  []byte
	isCut bool
}

func (t *tail) Write(data []byte) (int, error) {
	if t.kept = append(t.kept, data...); len(t.kept) > keptOutput {
		t.kept, t.isCut = bytes.Clone(t.kept[len(t.kept)-keptOutput:]), true
	}
	return len(data), nil
}

package stories

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// program is a process that a story started.
type program struct {
	cmd            *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

// startProgram gives the program a home of its own, so that no setting of the
// user's can point it at another server.
func startProgram(home string, env []string, path string, args ...string) (*program, error) {
	p := &program{cmd: exec.Command(path, args...), ended: make(chan struct{})}
	p.cmd.Env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GOGC=" + os.Getenv("GOGC")}, env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: processGroup}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // The exit code says the same.
	}()
	return p, nil
}

func (p *program) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// kill is kill -9, and returns when the process is gone.
func (p *program) kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.ended
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

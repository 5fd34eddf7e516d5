package stories

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"

	// With this import, a change to the binary voids the go command's cached result.
	_ "github.com/tenure/tenure/internal/cli"
	"github.com/tenure/tenure/internal/testing/testserver"
)

const (
	storiesAtOnce = 12
	// storiesPerServer is low because a server has one connection to its SQLite.
	storiesPerServer = 3
)

// seat is where one story at a time runs. It has a namespace of its own, since
// rate limits go by namespace.
type seat struct{ address, namespace string }

// What all stories share.
var (
	tenureBinary, workerBinary string
	seats                      chan seat
	// processGroup is that of every program that a story starts.
	processGroup int
	// afterStories lets the benchmarks print their table.
	afterStories = func() {}
)

func TestMain(m *testing.M) {
	code, err := runStories(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "stories:", err)
		code = 1
	}
	os.Exit(code)
}

func runStories(m *testing.M) (code int, err error) {
	parallel := flag.Lookup("test.parallel").Value
	if err := parallel.Set(strconv.Itoa(storiesAtOnce)); err != nil {
		return 0, err
	}
	flag.Parse()
	// The embedded server makes much garbage, and time is scarcer than memory.
	debug.SetGCPercent(300)

	dir, err := os.MkdirTemp("", "tenure-stories-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	endGroup, err := startProcessGroup()
	if err != nil {
		return 0, err
	}
	defer endGroup()
	if err := buildPrograms(dir); err != nil {
		return 0, err
	}

	seats = make(chan seat, parallel.(flag.Getter).Get().(int))
	add := addSeats
	if testserver.Wanted() {
		add = addProductionSeats
	}
	for len(seats) < cap(seats) {
		shared, startErr := add(filepath.Join(dir, fmt.Sprint("server-", len(seats))))
		if startErr != nil {
			return 0, startErr
		}
		defer func() { err = errors.Join(err, shared.stop()) }()
	}
	defer afterStories()
	return m.Run(), nil
}

func addSeats(dir string) (*server, error) {
	// Every server has the default namespace, and runs a worker for it in any case.
	namespaces := []string{client.DefaultNamespace}
	for i := 1; i < min(storiesPerServer, cap(seats)-len(seats)); i++ {
		namespaces = append(namespaces, fmt.Sprint("stories-", i))
	}
	shared, err := startServer(dir, namespaces, sharedConfig...)
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		seats <- seat{shared.address, namespace}
	}
	return shared, nil
}

// addProductionSeats puts all seats on one server. Each story that stays on it makes a namespace for itself.
func addProductionSeats(dir string) (*server, error) {
	shared, err := startProductionServer(dir, []string{client.DefaultNamespace}, sharedConfig)
	if err != nil {
		return nil, err
	}
	for range cap(seats) {
		seats <- seat{shared.address, client.DefaultNamespace}
	}
	return shared, nil
}

func buildPrograms(dir string) error {
	tenureBinary, workerBinary = filepath.Join(dir, "tenure"), filepath.Join(dir, "testworker")
	// Leaving out the debug information halves the time that linking takes.
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "../../../cmd/tenure", "./testworker").CombinedOutput()
	if err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// startProcessGroup starts a shell that kills its group when its input ends. So
// even a test binary that times out or is killed leaves no program behind.
func startProcessGroup() (end func(), err error) {
	leader := exec.Command("sh", "-c", "read line; kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	processGroup = leader.Process.Pid
	return func() {
		_ = input.Close()
		_ = leader.Wait() // It ends by its own signal.
	}, nil
}

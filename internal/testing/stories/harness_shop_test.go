package stories

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
)

// shop is a story whose traffic is that of the test worker's shop.
type shop struct {
	*story
	// callers is the queue that workflows start on, and charges the one that they send their activity to.
	callers, charges string

	mu sync.Mutex
	// mix returns the type of the n-th workflow, or "" for none.
	mix func(n int) string
}

func newShop(s *story) *shop { return &shop{story: s, callers: s.queue} }

func only(workflowType string) func(int) string { return func(int) string { return workflowType } }

// oneIn has every n-th workflow be of the type, and the others sales.
func oneIn(every int, workflowType string) func(int) string {
	return func(n int) string {
		if n%every == 0 {
			return workflowType
		}
		return "Sale"
	}
}

func (s *shop) start(workflowType string) (client.WorkflowRun, error) {
	return s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: s.name + "-" + uuid.NewString(), TaskQueue: s.callers}, workflowType, s.charges)
}

// record gives the current build so many runs of a type, a few at a time.
func (s *shop) record(n int, workflowType string) {
	s.t.Helper()
	for some := range slices.Chunk(make([]client.WorkflowRun, n), 4) {
		for i := range some {
			s.await("a start", func() (err error) {
				some[i], err = s.start(workflowType)
				return err
			})
		}
		for _, run := range some {
			if workflowType != "Subscription" {
				// Some types always fail.
				_ = run.Get(s.t.Context(), nil)
			}
		}
	}
}

func (s *shop) setMix(mix func(int) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mix = mix
}

// open starts one workflow a second until the story ends.
func (s *shop) open(mix func(int) string) {
	s.setMix(mix)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for n, tick := 1, time.Tick(time.Second); ctx.Err() == nil; n++ {
			s.mu.Lock()
			workflowType := s.mix(n)
			s.mu.Unlock()
			if workflowType != "" {
				// One that the server does not take is one fewer, which no story counts on.
				_, _ = s.start(workflowType)
			}
			<-tick
		}
	})
	s.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

// setDatabase says what is wrong with the database of every build. "" mends it.
func (s *shop) setDatabase(state string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.traceDir(), ".database"), []byte(state), 0o600))
}

// harmed counts the workflows that a flaw has befallen.
func (s *shop) harmed() int {
	ids, _ := os.ReadFile(filepath.Join(s.traceDir(), ".harmed"))
	return len(slices.Compact(slices.Sorted(strings.FieldsSeq(string(ids)))))
}

// awaitTraffic returns when v2 got its first.
func (s *shop) awaitTraffic() time.Time {
	s.t.Helper()
	s.await("traffic for v2", func() error { return expect(len(s.proxy.accepted("ramp v2", "current v2")) > 0, "it has had none") })
	return s.proxy.sent("ramp v2", "current v2")[0].sent
}

// awaitPhase waits for longer than a story usually does, since a rare type takes its time.
func (s *shop) awaitPhase(phases ...api.Phase) (status api.Status) {
	s.t.Helper()
	for end := time.Now().Add(5 * patience); !slices.Contains(phases, status.Phase); time.Sleep(2 * time.Second) {
		require.Less(s.t, time.Now(), end, "waiting for %v: %s", phases, status.Message)
		status = s.status()
	}
	return status
}

// cable carries the workers' connections to Temporal. While it is cut, nothing passes and neither end is told.
type cable struct {
	address string
	whole   sync.RWMutex
}

func (s *story) layCable() *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, listener.Close()) })
	c := &cable{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", s.address); err == nil {
				go c.carry(near, far)
				go c.carry(far, near)
			}
		}
	}()
	return c
}

func (c *cable) carry(from, to net.Conn) {
	_, _ = io.Copy(gated{c, to}, from) // It ends with either connection.
	_, _ = from.Close(), to.Close()
}

type gated struct {
	*cable
	to io.Writer
}

func (g gated) Write(data []byte) (int, error) {
	g.whole.RLock()
	defer g.whole.RUnlock()
	return g.to.Write(data)
}

// cut returns what mends the cable. That may be called twice.
func (c *cable) cut() (mend func()) {
	c.whole.Lock()
	return sync.OnceFunc(c.whole.Unlock)
}

// env is the setting of the process provider that sends workers through the cable.
func (c *cable) env() string { return "env: {TEMPORAL_ADDRESS: '" + c.address + "'}" }

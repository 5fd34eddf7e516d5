package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

// settings are what a spec has under compute.inProcess.
type settings struct {
	TaskQueue string `json:"taskQueue"`
	Greeting  string `json:"greeting"`
}

// inProcess runs one worker for each version, inside this program. Its compute
// ends with the program, and Tenure builds it again after a restart. No other
// replica could see it, so only one may run.
type inProcess struct {
	start func(provider.Version, settings) (stop func(), err error)

	mu     sync.Mutex
	builds map[provider.Owner]map[string]*build
}

var _ provider.Runner = (*inProcess)(nil)

// build is one version's compute.
type build struct {
	settings settings
	serial   int64
	restarts int
	// stop is nil while the version is scaled down.
	stop    func()
	started time.Time
}

var errOvertaken = errors.New("a later write has been applied")

func newInProcess(start func(provider.Version, settings) (func(), error)) *inProcess {
	return &inProcess{start: start, builds: map[provider.Owner]map[string]*build{}}
}

func (*inProcess) Name() string { return "inProcess" }

func (*inProcess) Check(raw json.RawMessage) error {
	_, err := decode(raw)
	return err
}

// decode returns a field error, so that `tenure apply` can point at the line.
func decode(raw json.RawMessage) (s settings, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, &api.FieldError{Field: "compute.inProcess", Message: err.Error()}
	}
	if s.TaskQueue == "" {
		return s, &api.FieldError{Field: "compute.inProcess.taskQueue", Message: "is missing: name the task queue to poll"}
	}
	return s, nil
}

// Home must outlast a restart, or Tenure would take the versions for another host's.
func (*inProcess) Home(context.Context) (string, error) { return "memory", nil }

func (p *inProcess) Ensure(_ context.Context, w provider.Workload) (artifact string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var next build
	switch old := p.builds[w.Owner][w.BuildID]; {
	case old != nil && w.IsOvertakenBy(old.serial):
		return "", errOvertaken
	case old != nil:
		next = *old
	case w.Size == provider.Zero:
		return "", nil
	case w.Settings == nil:
		return "", provider.Permanent(fmt.Errorf("%s has no compute, and no settings to build it from", w.BuildID))
	}

	before := next
	next.serial, next.restarts = w.Serial, w.Restarts
	if w.Settings != nil {
		if next.settings, err = decode(w.Settings); err != nil {
			return "", provider.Permanent(err)
		}
	}
	replace := next.settings != before.settings || next.restarts != before.restarts
	if w.Size == provider.Zero {
		next.stop = nil
	} else if replace || next.stop == nil {
		// The new worker starts first, so a failure leaves the old one in place.
		if next.stop, err = p.start(w.Version, next.settings); err != nil {
			return "", err
		}
		next.started = time.Now()
	}
	if before.stop != nil && (replace || w.Size == provider.Zero) {
		before.stop()
	}
	if p.builds[w.Owner] == nil {
		p.builds[w.Owner] = map[string]*build{}
	}
	p.builds[w.Owner][w.BuildID] = &next
	return "", nil
}

func (p *inProcess) Observe(_ context.Context, owner provider.Owner, _ ...string) ([]provider.Compute, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []provider.Compute
	for id, b := range p.builds[owner] {
		compute := provider.Compute{BuildID: id}
		if b.stop != nil {
			compute.Desired, compute.Running, compute.Ready, compute.ReadySince = 1, 1, 1, b.started
		}
		all = append(all, compute)
	}
	return all, nil
}

func (p *inProcess) Validate(_ context.Context, v provider.Version) (note string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.builds[v.Owner][v.BuildID] == nil {
		return "", fmt.Errorf("%s has no compute", v.BuildID)
	}
	return "", nil
}

func (p *inProcess) Remove(_ context.Context, v provider.Version) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch b := p.builds[v.Owner][v.BuildID]; {
	case b == nil:
	case v.IsOvertakenBy(b.serial):
		return errOvertaken
	case b.stop != nil:
		return fmt.Errorf("%s still has a worker", v.BuildID)
	default:
		delete(p.builds[v.Owner], v.BuildID)
	}
	return nil
}

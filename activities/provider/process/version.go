package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/tenure/tenure/activities/provider"
)

// version is one version's record, while its lock is held.
type version struct {
	p      *Provider
	folder string
	// rec is nil if nothing is known of the version.
	rec *record
	// stored is what the record's file holds.
	stored []byte
}

// withVersion runs work under the version's lock, on its present record.
func (p *Provider) withVersion(ctx context.Context, folder string, work func(*version) error) error {
	unlock, err := p.store.lock(ctx, lockName(folder))
	if err != nil {
		return err
	}
	defer unlock()
	v := &version{p: p, folder: folder}
	v.rec, v.stored, err = p.store.readRecord(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return work(v)
}

// withCompute is withVersion for a caller that must not take a missing record
// for missing workers. The record has been compared with the process table.
func (p *Provider) withCompute(ctx context.Context, folder string, work func(*version) error) error {
	return p.withVersion(ctx, folder, func(v *version) error {
		if v.rec == nil {
			var err error
			if v.rec, err = p.store.recoverRecord(folder); err != nil {
				return err
			}
		}
		if err := v.refresh(); err != nil {
			return err
		}
		return work(v)
	})
}

// save writes the record if it has changed.
func (v *version) save() error {
	if v.rec == nil || v.rec.State == stateLost {
		return nil
	}
	data, err := encode(*v.rec)
	if err != nil || bytes.Equal(data, v.stored) {
		return err
	}
	if err := writeAtomically(v.path(recordFile), data); err != nil {
		return fmt.Errorf("saving %s: %w", v.path(recordFile), err)
	}
	v.stored = data
	return nil
}

func (v *version) path(elements ...string) string { return v.p.store.path(v.folder, elements...) }

func (v *version) log() *slog.Logger {
	log := v.p.log.With("namespace", v.rec.Namespace, "deployment", v.rec.Deployment, "buildId", v.rec.BuildID)
	if v.rec.Pool != "" {
		return log.With("pool", v.rec.Pool)
	}
	return log
}

// checkSerial refuses a write that a later one has overtaken.
func (v *version) checkSerial(write provider.Version) error {
	if v.rec.exists() && v.rec.State != stateLost && write.IsOvertakenBy(v.rec.Serial) {
		return fmt.Errorf("skipped the outdated update %d to build %q, since update %d has been applied", write.Serial, v.rec.BuildID, v.rec.Serial)
	}
	return nil
}

// compute is what Observe reports. A version that needs Ensure to be called
// again has no desired workers, which is what brings that call.
func (v *version) compute() provider.Compute {
	c := v.rec.compute()
	if err := v.p.store.damage(v.folder, v.rec); err != nil {
		c.Desired, c.Problem = 0, err.Error()
	}
	return c
}

// peek observes a version without its lock, as it was before the write that has
// it. A worker is recorded before it starts, so none is missed. One that has died
// may still count as running, but never as ready.
func (p *Provider) peek(folder string) (*provider.Compute, error) {
	rec, _, err := p.store.readRecord(folder)
	if errors.Is(err, fs.ErrNotExist) {
		rec, err = p.store.recoverRecord(folder)
	}
	if err != nil || !rec.exists() {
		return nil, err
	}
	for _, r := range rec.Replicas {
		if r.ready() {
			life, err := r.Worker.life()
			r.Worker.Ready = err == nil && life == alive && r.Worker.Boot == p.store.boot
		}
	}
	return new(rec.compute()), nil
}

func (r *record) compute() provider.Compute {
	c := provider.Compute{BuildID: r.BuildID, Pool: r.Pool, Desired: r.desired(), Resized: r.ResizedTo != nil}
	if r.Settings != nil {
		c.Full = r.Settings.Replicas
	}
	for _, each := range r.Replicas {
		if each.Worker != nil {
			c.Running++
		}
		if each.ready() {
			c.Ready++
			if c.ReadySince.IsZero() || each.Worker.Started.Before(c.ReadySince) {
				c.ReadySince = each.Worker.Started
			}
		}
		if c.Problem == "" && !each.Leaving && each.Failure != nil {
			c.Problem = each.Failure.String()
		}
	}
	return c
}

// damage says what someone has taken from a version that should be running.
func (s *store) damage(folder string, rec *record) error {
	switch rec.State {
	case stateLost:
		return fmt.Errorf("the record %s is gone", s.path(folder, recordFile))
	case stateFull:
		return rec.Program.checkCopy(s.path(folder))
	default:
		return nil
	}
}

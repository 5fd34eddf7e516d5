package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

// loopingCrashes is how many crashes in a row make a crash loop.
const loopingCrashes = 2

func (p *Provider) callFor(ctx context.Context, id provider.Version, work func(*version) error) error {
	return p.call(ctx, func(ctx context.Context) error {
		return p.withCompute(ctx, folderName(id), work)
	})
}

// callForPools is callFor for every pool of a version, unless one is named.
func (p *Provider) callForPools(ctx context.Context, id provider.Version, work func(*version) error) error {
	return p.call(ctx, func(ctx context.Context) error {
		folders, err := p.store.folders()
		folders = slices.DeleteFunc(folders, func(folder string) bool {
			return id.Pool != "" || folder == folderName(id) || !strings.HasSuffix(folder, folderSuffix(id))
		})
		for _, folder := range append(folders, folderName(id)) {
			if err == nil {
				err = p.withCompute(ctx, folder, work)
			}
		}
		return err
	})
}

// Ensure implements [provider.Runner]. The artifact is the digest of the program
// or the folder that was copied, or the name of a program that runs in place.
func (p *Provider) Ensure(ctx context.Context, w provider.Workload) (string, error) {
	artifact := w.Artifact
	err := p.callFor(ctx, w.Version, func(v *version) error {
		if w.Size == provider.Zero && !v.rec.exists() {
			return nil
		}
		if err := v.accept(w); err != nil {
			return err
		}
		if v.rec.Program != nil {
			artifact = v.rec.Program.Artifact
		}
		return v.converge()
	})
	if err != nil {
		return "", err
	}
	return artifact, nil
}

// accept makes the workload the version's record, or changes nothing.
func (v *version) accept(w provider.Workload) error {
	if err := v.checkSerial(w.Version); err != nil {
		return err
	}
	rec := record{}
	if v.rec != nil {
		rec = *v.rec
	}
	rec.identity = identity{Format: format, Home: v.p.store.id, Namespace: w.Namespace, Deployment: w.Deployment, BuildID: w.BuildID, Pool: w.Pool}
	rec.State, rec.Serial, rec.Restarts, rec.ResizedTo = stateZero, w.Serial, w.Restarts, nil
	if w.Settings != nil {
		var err error
		if rec.Settings, rec.AllPools, err = decodePool(w.Settings, w.Pool, v.p.secrets.of(w.Namespace)); err != nil {
			return provider.Permanent(err)
		}
	}
	if w.Size == provider.Full {
		prog, err := v.prepare(w, rec.Settings, rec.Program)
		if err != nil {
			return err
		}
		if rec.Program != nil && rec.Program.Artifact != prog.Artifact {
			// No old code may go on under the new artifact, not even to bridge the gap.
			rec.dismissAll()
		}
		if rec.State, rec.Program = stateFull, prog; w.Resize != nil {
			rec.resize(*w.Resize)
		}
	}
	v.rec = &rec
	if err := v.save(); err != nil {
		return err
	}
	if w.Artifact == "" && !w.Fresh {
		// If these settings replace others and fail, the old program comes back.
		return nil
	}
	return v.dropOtherCopies()
}

// prepare checks that workers can start, and returns the program for them.
func (v *version) prepare(w provider.Workload, settings *api.Process, kept *program) (*program, error) {
	if settings == nil {
		return nil, provider.Permanent(fmt.Errorf("the settings of build %q are not known: apply its spec again", w.BuildID))
	}
	env, err := readEnvironment(v.p.secrets.of(w.Namespace), settings)
	if err != nil {
		return nil, err
	}
	switch {
	case w.Fresh && (kept == nil || kept.Retry == 0 || kept.Retry != w.Restarts):
		w.Artifact, kept = "", nil
	case w.Fresh, w.Artifact == "" && w.Settings == nil && kept != nil:
		// This retry has taken its code already, or nothing asks for other code.
		w.Artifact = kept.Artifact
	case w.Artifact == "" && v.rec != nil:
		// With the record and Tenure's workflow both gone, only the running workers know their code.
		w.Artifact = v.rec.runs
	}
	_, absent := os.Stat(v.path())
	prog, err := v.provideProgram(sourceOf(settings, env), w.Artifact, kept)
	if err == nil {
		_, err = v.resolve(w.Namespace, settings, prog)
	}
	if err != nil {
		if errors.Is(absent, fs.ErrNotExist) {
			// Tenure discards nothing of a build that was refused.
			err = errors.Join(err, removeTree(v.path()))
		}
		return nil, err
	}
	prog.Retry = 0
	if w.Fresh {
		prog.Retry = w.Restarts
	}
	return prog, nil
}

// Observe implements [provider.Runner].
func (p *Provider) Observe(ctx context.Context, owner provider.Owner, _ ...string) ([]provider.Compute, error) {
	var found []provider.Compute
	err := p.call(ctx, func(ctx context.Context) error {
		folders, err := p.store.foldersInUse(p.store.claims)
		if err != nil {
			return err
		}
		for _, folder := range folders {
			if !ownsFolder(owner, folder) {
				continue
			}
			compute, err := p.observeVersion(ctx, folder)
			if err != nil {
				return err
			}
			if compute != nil {
				found = append(found, *compute)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b provider.Compute) int {
		return cmp.Or(cmp.Compare(a.BuildID, b.BuildID), cmp.Compare(a.Pool, b.Pool))
	})
	return found, nil
}

// observeVersion returns nil for a version with no compute. It does not wait for one
// that is busy, since a write that hangs must not hold up a rollback to another.
func (p *Provider) observeVersion(ctx context.Context, folder string) (found *provider.Compute, _ error) {
	brief, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	err := p.withCompute(brief, folder, func(v *version) error {
		if v.rec.exists() {
			found = new(v.compute())
		}
		if v.rec != nil && v.rec.State == stateLost {
			// The supervisor sees only versions that have a record. A log is no reason for doubt.
			_ = v.trimLogs()
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return p.peek(folder)
	}
	return found, err
}

// Recall implements [provider.Recaller].
func (p *Provider) Recall(ctx context.Context, id provider.Version) (recalled *provider.Recalled, err error) {
	err = p.callForPools(ctx, id, func(v *version) error {
		if !v.rec.exists() || v.rec.Settings == nil {
			return nil
		}
		compute, err := api.NewCompute(api.ProviderProcess, cmp.Or(v.rec.AllPools, v.rec.Settings))
		recalled = &provider.Recalled{Settings: compute.Settings, Restarts: v.rec.Restarts}
		if v.rec.Program != nil {
			recalled.Artifact = v.rec.Program.Artifact
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return recalled, nil
}

// Validate implements [provider.Runner]. It checks that the program, the
// working directory and the secrets are there, and that no worker keeps crashing.
func (p *Provider) Validate(ctx context.Context, id provider.Version) (note string, err error) {
	err = p.callFor(ctx, id, func(v *version) error {
		if !v.rec.exists() || v.rec.Settings == nil || v.rec.Program == nil {
			return fmt.Errorf("build %q has no workers set up in %s", id.BuildID, v.path())
		}
		if id.Artifact != "" && id.Artifact != v.rec.Program.Artifact {
			return fmt.Errorf("build %q is set up to run %s, not %s", id.BuildID, v.rec.Program.Artifact, id.Artifact)
		}
		if _, err := v.resolve(v.rec.Namespace, v.rec.Settings, v.rec.Program); err != nil {
			return err
		}
		if !v.rec.Program.isFolder() && (!v.rec.Program.copied() || isScript(v.rec.Program.copyPath(v.path()))) {
			note = "it has no copy of its folder, so its next worker runs the files as they are then: roll out a new build id, with a dir, before you edit them"
		}
		for _, r := range v.rec.Replicas {
			if !r.Leaving && r.Failure != nil && r.Crashes >= loopingCrashes {
				return fmt.Errorf("a worker keeps failing: %s (its log is %s)", r.Failure, v.logPath(r))
			}
		}
		return nil
	})
	return note, err
}

// Remove implements [provider.Runner]. It keeps the program's copy and the logs.
func (p *Provider) Remove(ctx context.Context, id provider.Version) error {
	return p.callFor(ctx, id, func(v *version) error {
		if !v.rec.exists() {
			return v.dropUnfinishedCopies()
		}
		if err := v.checkSerial(id); err != nil {
			return err
		}
		if c := v.compute(); c.Desired > 0 || c.Running > 0 {
			return fmt.Errorf("build %q still has workers (%d desired, %d running): scale it down first", id.BuildID, c.Desired, c.Running)
		}
		if v.rec.State == stateLost {
			return nil
		}
		v.rec = &record{identity: v.rec.identity, State: stateRemoved, Program: v.rec.Program, Events: v.rec.Events}
		if err := v.save(); err != nil {
			return err
		}
		v.log().Info("compute removed")
		return nil
	})
}

// Discard implements [provider.Archiver]. It deletes the version's folders.
func (p *Provider) Discard(ctx context.Context, id provider.Version) error {
	return p.callForPools(ctx, id, func(v *version) error {
		if v.rec.exists() {
			return fmt.Errorf("build %q still has compute: remove that first", id.BuildID)
		}
		if err := removeTree(v.path()); err != nil {
			return err
		}
		if v.rec != nil {
			v.log().Info("program and logs discarded")
		}
		return nil
	})
}

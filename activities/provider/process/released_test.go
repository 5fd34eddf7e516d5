package process

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testing/releases"
)

// fullRecord has the fields that the record of a healthy worker lacks.
func fullRecord() record {
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	rec := record{
		identity: identity{Format: format, Home: "0b5e3f0c-6f0e-4c57-9d0b-2a51c1f7e7aa", Namespace: "default", Deployment: "Shop/orders", BuildID: "v1.2"},
		State:    stateFull, Serial: 7, Restarts: 1, Events: 3,
		Settings: &api.Process{
			Command: []string{"./worker", "--flag"}, Env: map[string]api.Text{"LOG_LEVEL": {Literal: "info"}, "TOKEN": {Secret: "orders-token"}},
			Dir: "/srv/orders", Replicas: 1, StopTimeout: new(api.Duration(30 * time.Second)),
		},
		Program: &program{Name: "./worker", Artifact: "sha256:87eba76e7f3164534045ba922e7770fb58bbd14ad732bbf5ba6f11cc56989e6e", Size: 6, Modified: at},
	}
	rec.Replicas = []*replica{{
		Number: 1, Revision: rec.revision(), Leaving: true, Crashes: 1, RetryAt: at,
		Worker: &worker{
			ID: "B", Started: at, Boot: "boot", PID: 4242, Birth: 100, Youngest: 101, Ready: true, KillAt: at, Killed: true, LogOffset: 12, Secrets: "5f1d7a0c9e21",
		},
		Failure: &failure{Worker: "A", Cause: "exit status 1", Output: "no database"},
	}}
	return rec
}

// A release that read these files differently would lose or restart every worker.
func TestReleasedStateFoldersOpenWhole(t *testing.T) {
	t.Parallel()
	full := fullRecord()
	data, err := encode(full)
	require.NoError(t, err)
	releases.Add(t, filepath.Join("process", versionsDir, full.folder(), recordFile), data)

	releases.Each(t, func(t *testing.T, set releases.Set) {
		s := &store{dir: t.TempDir()}
		set.Unpack(t, "dev/workers", s.dir)
		set.Unpack(t, "process", s.dir)
		stored, err := s.readHome()
		require.NoError(t, err)
		again, err := encode(stored)
		require.NoError(t, err)
		releases.AssertWhole(t, set.Read(t, "dev/workers/home.json"), again, homeFile)

		folders, err := s.folders()
		require.NoError(t, err)
		require.Len(t, folders, 3)
		for _, folder := range folders {
			rec, data, err := s.readRecord(folder)
			require.NoError(t, err)
			assert.Equal(t, rec.Replicas[0].Revision, rec.revision(), "the workers in %s would be replaced", folder)
			again, err := encode(*rec)
			require.NoError(t, err)
			releases.AssertWhole(t, data, again, folder)
		}
	})
}

func TestReleasedNamesAreKept(t *testing.T) {
	t.Parallel()
	full := fullRecord()
	releases.Keep(t, "process", slices.Concat(
		releases.Fields(recordFile, reflect.TypeFor[record]()), releases.Fields(markVariable, reflect.TypeFor[mark]()),
		releases.Values(t, "states", []state{stateFull, stateZero, stateRemoved}),
		// It is left out only beside pools, and a record's settings are those of one pool.
		[]string{recordFile + ".settings.command always"},
		// Two releases that share a folder must take the same lock.
		[]string{"lock " + filepath.Join(locksDir, lockName(full.folder())), "copy " + full.Program.copyPath(full.folder())},
	))
}

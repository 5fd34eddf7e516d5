package version

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Admission is what a provider says of settings that it allows.
type Admission struct {
	// Runs is true if it starts and stops the workers itself.
	Runs  bool
	Place string
	// Pools is nil unless it can run several, and size each.
	Pools []api.Pool
}

// Apply gives a version the settings of its spec, and reports whether its compute must change for them.
func Apply(s *Set, v *Version, settings api.Compute, admitted Admission) (changed bool) {
	v.compute.Unconfirmed = v.compute.Unconfirmed || admitted.Runs && v.compute.Settings == ""
	return configure(s, v, settings, admitted)
}

// Adopt gives a version the settings of compute that exists. Nothing is written to it until it drifts or retires.
func Adopt(s *Set, v *Version, settings api.Compute, admitted Admission, home string, stopped bool) {
	configure(s, v, settings, admitted)
	v.compute.needsWrite, v.compute.mayExist, v.compute.home = false, true, home
	v.IgnoreEarlierLooks()
	if !stopped {
		v.enter(Up)
	}
}

// Recall gives a version that an earlier workflow rolled out the settings that it has, unless it has been given some since.
// Nothing is written to it for that.
func Recall(s *Set, v *Version, existing *wire.Existing, runs bool) {
	c := &v.compute
	if c.Settings != "" || c.Provider != "" && c.Provider != existing.Provider {
		return
	}
	needsWrite := c.needsWrite
	configure(s, v, api.Compute{Provider: existing.Provider, Settings: existing.Settings}, Admission{Runs: runs, Place: existing.Place, Pools: existing.Pools})
	c.needsWrite, c.mayExist, c.restarts = needsWrite, runs, existing.Restarts
	c.Artifact, v.wasReady = cmp.Or(existing.Artifact, c.Artifact), true
}

func configure(s *Set, v *Version, settings api.Compute, admitted Admission) (changed bool) {
	key, packed := pack(s.settings, settings.Settings)
	s.settings[key] = packed
	c := &v.compute
	changed = admitted.Runs && c.Settings != key
	c.Provider, c.Runs, c.Place = settings.Provider, admitted.Runs, admitted.Place
	c.Settings, c.Fingerprint, c.needsWrite = key, buildid.Fingerprint(settings), c.needsWrite || changed
	if c.PoolSettings = admitted.Pools; admitted.Pools != nil {
		v.keepPools(nil)
	}
	return changed
}

// AddedSize returns how many bytes the state would grow by if it held these settings too.
func AddedSize(s *Set, computes []api.Compute) (size int) {
	scratch := maps.Clone(s.settings)
	for _, compute := range computes {
		if key, packed := pack(scratch, compute.Settings); scratch[key] == nil {
			// It holds nothing that JSON cannot.
			stored, _ := json.Marshal(packed)
			scratch[key], size = packed, size+len(stored)
		}
	}
	return size
}

// DropUnusedSettings forgets the settings that no version has or may go back to.
func DropUnusedSettings(s *Set) {
	used := map[string]bool{}
	use := func(key string) {
		if packed := s.settings[key]; packed != nil {
			used[key], used[packed.Base] = true, true
		}
	}
	for _, v := range s.versions {
		use(v.compute.Settings)
		if v.trial != nil {
			use(v.trial.Old.Settings)
		}
	}
	maps.DeleteFunc(s.settings, func(key string, _ *wire.Packed) bool { return !used[key] })
}

// pack returns the key for the settings and their smallest form.
func pack(stored wire.Settings, settings json.RawMessage) (string, *wire.Packed) {
	key := wire.Digest(settings)
	if known := stored[key]; known != nil {
		return key, known
	}
	best := &wire.Packed{Data: deflate(settings, nil)}
	// A base that saves less than half is too far off to serve later builds.
	limit := len(best.Data) / 2
	for _, base := range slices.Sorted(maps.Keys(stored)) {
		if stored[base].Base != "" {
			continue
		}
		if data := deflate(settings, stored.Unpack(base)); len(data) < limit {
			best, limit = &wire.Packed{Base: base, Data: data}, len(data)
		}
	}
	return key, best
}

func deflate(data, dictionary []byte) []byte {
	var out bytes.Buffer
	// The level is valid and a buffer takes every write, so nothing can fail.
	w, _ := flate.NewWriterDict(&out, flate.BestCompression, dictionary)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

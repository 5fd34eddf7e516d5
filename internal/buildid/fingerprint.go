package buildid

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tenure/tenure/internal/input"
)

// inPlaceSettings can change without making the workers another build, apart from
// the items of attach that [ConfigMaps] names.
var inPlaceSettings = []string{"replicas", "attach", "connection", "stopTimeout"}

// Fingerprint identifies what a build runs: it is a hash of the provider and
// its settings, without those that change in place, such as replicas. It is 32
// hexadecimal digits, and the same in every release. Two computes are the same
// build if their fingerprints and their [ConfigMaps] are equal.
//
// A setting that a later release gives a default must be left out while it has that
// value, or every running version would seem to have changed.
func Fingerprint(c Compute) string {
	if pools := namedPools(c); pools != nil {
		// Only what each pool ends up with counts, and not where that is written.
		byName := map[string]any{}
		for _, pool := range pools {
			byName[pool.Name] = Fingerprint(Compute{Provider: c.Provider, Settings: pool.Settings})
		}
		return hashOf(c.Provider, "pools", byName)
	}
	settings := hashedSettings(c)
	object, ok := decodeObject(settings)
	if !ok {
		return hashOf(c.Provider, string(settings))
	}
	for _, name := range inPlaceSettings {
		delete(object, name)
	}
	if c.Provider == "kubernetes" {
		delete(object, "strategy")
	}
	return hashOf(c.Provider, object)
}

// hashedSettings returns the settings in the one spelling that hashes are made from.
func hashedSettings(c Compute) json.RawMessage {
	r := input.Reader{Format: input.Format{Limits: input.SpecLimits()}}
	settings := json.RawMessage("{}")
	if n := r.ExpandJSON(c.Settings, nil, input.SettingsDepth); n != nil && !input.IsNull(n) {
		settings = r.Canonical(input.SpellSettings(c.Provider, n), nil)
	}
	if len(r.Faults) > 0 {
		// Stored settings are canonical already, even if this release refuses them.
		return c.Settings
	}
	return settings
}

// hashOf returns 32 hexadecimal digits for a sequence of JSON values.
func hashOf(values ...any) string {
	hash := sha256.New()
	for _, value := range values {
		writeValue(hash, value)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func decodeObject(text []byte) (object map[string]any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	ok = decoder.Decode(&object) == nil
	return object, ok
}

// writeValue gives a JSON value a form that is frozen. The output of
// encoding/json is not: its escapes have changed between Go releases.
func writeValue(w io.Writer, value any) {
	switch value := value.(type) {
	case map[string]any:
		fmt.Fprintf(w, "o%d:", len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			writeValue(w, key)
			writeValue(w, value[key])
		}
	case []any:
		fmt.Fprintf(w, "a%d:", len(value))
		for _, item := range value {
			writeValue(w, item)
		}
	case string:
		fmt.Fprintf(w, "s%d:%s", len(value), value)
	case json.Number:
		fmt.Fprintf(w, "n%d:%s", len(value), value)
	case bool:
		fmt.Fprintf(w, "%t:", value)
	default:
		fmt.Fprint(w, "null:")
	}
}

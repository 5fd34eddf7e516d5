package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
)

// The providers that come with Tenure. This package checks the settings of the
// first two; the others do so themselves.
const (
	ProviderProcess    = "process"
	ProviderExternal   = "external"
	ProviderKubernetes = "kubernetes"
	ProviderServerless = "serverless"
	ProviderLambda     = "lambda"
	ProviderCloudRun   = "cloudRun"
)

var ownProviders = []string{ProviderProcess, ProviderExternal, ProviderKubernetes, ProviderServerless, ProviderLambda, ProviderCloudRun}

const (
	noSettings  = "{}"
	oneProvider = "name exactly one provider and indent its settings under it, as in {process: {command: [./worker]}} or {external: {}}"
)

// NewCompute returns the compute with the given settings, which must marshal
// to a JSON object. It does not check their values: [Spec.Validate] does.
func NewCompute[T any](provider string, settings T) (Compute, error) {
	text, err := json.Marshal(settings)
	if err != nil {
		return Compute{}, fmt.Errorf("settings of provider %s: %w", input.Quote(provider), err)
	}
	r := newReader()
	c := Compute{Provider: provider, Settings: text}
	if n := expandSettings(r, c); n != nil {
		c.Settings = readOpaqueSettings(r, n, settingsPath(provider))
	}
	if len(r.Faults) > 0 {
		return Compute{}, faultsOf(r).withoutLines().err()
	}
	return c, nil
}

// DecodeSettings reads a provider's settings into a struct, by its JSON tags and
// as strictly as the rest of a spec. Its faults are [FieldError]s. The struct
// may hold strings, booleans, int, int32, int64, float64, [Duration], [Text],
// [json.RawMessage], and structs, pointers, slices and string-keyed maps of them.
func DecodeSettings[T any](provider string, settings json.RawMessage) (T, error) {
	r := newReader()
	var decoded, zero T
	if n := expandSettings(r, Compute{Provider: provider, Settings: settings}); n != nil {
		r.Decode(n, settingsPath(provider), &decoded)
	}
	if len(r.Faults) > 0 {
		return zero, faultsOf(r).withoutLines().err()
	}
	return decoded, nil
}

// MarshalJSON implements [json.Marshaler].
func (c Compute) MarshalJSON() ([]byte, error) {
	object := map[string]json.RawMessage{}
	switch {
	case len(c.Settings) > 0:
		object[c.Provider] = c.Settings
	case c.Provider != "":
		object[c.Provider] = nil
	}
	return json.Marshal(object)
}

// UnmarshalJSON implements [json.Unmarshaler]. It loads stored state, so it
// keeps the settings as they are and checks nothing that it can represent.
func (c *Compute) UnmarshalJSON(data []byte) error {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	if len(object) > 1 {
		return fmt.Errorf("compute has %d keys; %s", len(object), oneProvider)
	}
	*c = Compute{}
	for provider, settings := range object {
		c.Provider = provider
		if !bytes.Equal(settings, []byte("null")) {
			c.Settings = settings
		}
	}
	return nil
}

func settingsPath(provider string) *input.Path { return input.Field("compute").Key(provider) }

func expandSettings(r *input.Reader, c Compute) *yaml.Node {
	return r.ExpandJSON(c.Settings, settingsPath(c.Provider), input.SettingsDepth)
}

func readCompute(r *input.Reader, n *yaml.Node, at *input.Path, c *Compute) {
	switch {
	case n.Kind != yaml.MappingNode:
		r.Fail(n, at, "must be a mapping; %s", oneProvider)
	case len(n.Content) > 2:
		r.Fail(n.Content[2], at, "has both %s and %s; %s", input.Quote(n.Content[0].Value), input.Quote(n.Content[2].Value), oneProvider)
	case len(n.Content) == 2:
		key, settings := n.Content[0], n.Content[1]
		c.Provider = key.Value
		if err := checkProvider(c.Provider); err != nil {
			r.Fail(key, at.Key(c.Provider), "%v", err)
			r.Lose(at)
			return
		}
		c.Settings = readSettings(r, settings, c.Provider)
	}
}

// readSettings returns a provider's settings as canonical JSON, or nil for null.
func readSettings(r *input.Reader, n *yaml.Node, provider string) json.RawMessage {
	at := settingsPath(provider)
	if pools := input.Lookup(n, "pools"); pools != nil && pools.Kind == yaml.MappingNode && len(pools.Content) == 0 && provider == ProviderKubernetes {
		r.Fail(pools, at.Key("pools"), "is empty; name a pool, or remove it")
	}
	switch {
	case input.IsNull(n):
		return nil
	case provider == ProviderProcess:
		return readProcess(r, n).settings()
	case provider == ProviderExternal && (n.Kind != yaml.MappingNode || len(n.Content) > 0):
		r.Fail(n, at, "takes no settings, since someone else starts the workers; write external: {}")
		return nil
	}
	return readOpaqueSettings(r, input.SpellSettings(provider, n), at)
}

func readOpaqueSettings(r *input.Reader, n *yaml.Node, at *input.Path) json.RawMessage {
	if input.IsNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.Fail(n, at, "must be a mapping of settings; %s", oneProvider)
		return nil
	}
	return r.Canonical(n, at)
}

// checkProvider lets an embedder's provider pass, but not a slip of the finger,
// which would switch off every check of the settings.
func checkProvider(name string) error {
	if slices.Contains(ownProviders, name) {
		return nil
	}
	// By its first letter, "internal" is a word of its own.
	meant := input.Closest(name, ownProviders)
	if meant != "" && strings.EqualFold(name[:1], meant[:1]) {
		return fmt.Errorf("unknown provider; did you mean %q?", meant)
	}
	return protocol.CheckProviderName(name)
}

func (c Compute) validate(f *faults) {
	if c.Provider == "" {
		f.addf("compute", "is required; %s", oneProvider)
		return
	}
	if err := checkProvider(c.Provider); err != nil {
		f.check(settingsPath(c.Provider).String(), err)
		return
	}
	var found faults
	if c.Provider == ProviderProcess {
		_, found = c.process()
	} else {
		_, found = c.canonicalSettings()
	}
	for _, fault := range found {
		f.add(fault)
	}
	if c.canHavePools() {
		c.withDefaults().validatePools(f)
	}
}

// canonicalSettings returns the settings as the reader would have given them.
func (c Compute) canonicalSettings() (json.RawMessage, faults) {
	r := newReader()
	settings := json.RawMessage(noSettings)
	if n := expandSettings(r, c); n != nil && !input.IsNull(n) {
		settings = readSettings(r, n, c.Provider)
	}
	return settings, faultsOf(r).withoutLines()
}

// withDefaults leaves settings that cannot be read as they are, for Validate to report.
func (c Compute) withDefaults() Compute {
	settings, found := c.canonicalSettings()
	var p Process
	switch {
	case c.Provider == "" || len(found) > 0:
		settings = bytes.Clone(c.Settings)
	case c.Provider == ProviderProcess && json.Unmarshal(settings, &p) == nil:
		settings = p.withDefaults().settings()
	}
	return Compute{Provider: c.Provider, Settings: settings}
}

package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	slashpath "path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
)

// Process runs the workers as processes on the control plane's host.
type Process struct {
	// Command lists the program and its arguments. No shell reads it. It is required, unless every pool
	// has its own.
	//
	//schema:minItems 1
	Command []string `json:"command,omitempty"`
	// Env holds environment variables. A literal value is stored in the history, so pass each
	// credential as {secret: NAME}.
	Env map[string]Text `json:"env,omitempty"`
	// Dir is the working directory. A script runs in its version's own copy of it. On the command line,
	// the default is the spec file's folder.
	Dir string `json:"dir,omitempty"`
	// Exclude lists patterns, relative to dir, that the copy leaves out. A leading **/ matches at any
	// depth.
	Exclude []string `json:"exclude,omitempty"`
	// Replicas is how many processes run.
	//
	//schema:default defaultReplicas
	//schema:minimum 1
	//schema:maximum maxReplicas
	Replicas int `json:"replicas,omitempty"`
	// StopTimeout is how long a worker has between SIGTERM and SIGKILL.
	//
	//schema:default defaultStopTimeout
	StopTimeout *Duration `json:"stopTimeout,omitempty"`
	// Pools are several kinds of worker in one version, by name. Each pool inherits the settings that it
	// does not give itself.
	Pools map[string]ProcessPool `json:"pools,omitempty"`
}

// ProcessPool is one kind of worker of the process provider.
type ProcessPool struct {
	// TaskQueues are the queues that the pool must poll before the build gets traffic.
	//
	//schema:taskQueues
	TaskQueues []string `json:"taskQueues,omitempty"`
	// Scale overrides the spec's scale, field by field.
	Scale Scale `json:"scale,omitzero"`
	// Command is the program and its arguments.
	//
	//schema:minItems 1
	Command []string `json:"command,omitempty"`
	// Env holds all of the pool's environment variables. It is not merged with the one beside pools.
	Env map[string]Text `json:"env,omitzero"`
	// Dir is the workers' working directory.
	Dir string `json:"dir,omitempty"`
	// Exclude lists what a script's copy leaves out.
	Exclude []string `json:"exclude,omitzero"`
	// Replicas is how many processes run.
	//
	//schema:minimum 1
	//schema:maximum maxReplicas
	Replicas int `json:"replicas,omitempty"`
	// StopTimeout is how long a worker has between SIGTERM and SIGKILL.
	StopTimeout *Duration `json:"stopTimeout,omitempty"`
}

// Process returns the settings of the process provider, checked and with their
// defaults. Its faults are [FieldError]s.
func (c Compute) Process() (Process, error) {
	if c.Provider != ProviderProcess {
		return Process{}, &FieldError{Field: "compute", Message: fmt.Sprintf("the provider is %s, not %q", input.Quote(c.Provider), ProviderProcess)}
	}
	p, found := c.process()
	if len(found) > 0 {
		return Process{}, found.err()
	}
	return p.withDefaults(), nil
}

func (c Compute) process() (Process, faults) {
	r := newReader()
	var p Process
	if n := expandSettings(r, c); n != nil {
		p = readProcess(r, n)
	}
	var broken faults
	err := Compute{Provider: ProviderProcess, Settings: p.settings()}.CheckPools(func(pool Compute) error {
		var own Process
		var found faults
		_ = json.Unmarshal(pool.Settings, &own) // They were written from this type.
		own.validate(&found)
		return found.err()
	})
	for _, each := range errchain.Split(err) {
		if fault, ok := errors.AsType[*FieldError](each); ok {
			broken.add(fault)
		}
	}
	return p, faultsOf(r, broken...).withoutLines()
}

func readProcess(r *input.Reader, n *yaml.Node) Process {
	var p Process
	at := settingsPath(ProviderProcess)
	r.Decode(n, at, &p)
	refuseNoReplicas(r, n, at, p.Replicas)
	for name, written := range input.Entries(cmp.Or(input.Lookup(n, "pools"), &yaml.Node{})) {
		pool := p.Pools[name.Value]
		refuseNoReplicas(r, written, at.Key("pools").Key(name.Value), pool.Replicas)
		// A pool that gives an empty one does not inherit.
		if pool.Env == nil && input.Lookup(written, "env") != nil {
			pool.Env = map[string]Text{}
		}
		if pool.Exclude == nil && input.Lookup(written, "exclude") != nil {
			pool.Exclude = []string{}
		}
		p.Pools[name.Value] = pool
	}
	return p
}

// refuseNoReplicas is where a written 0 can still be told from none.
func refuseNoReplicas(r *input.Reader, n *yaml.Node, at *input.Path, replicas int) {
	field := at.Key("replicas")
	if written := input.Lookup(n, "replicas"); written != nil && replicas == 0 && !r.Lost(field.String()) {
		r.Fail(written, field, "%v", checkReplicas(0))
	}
}

func readEnv(r *input.Reader, n *yaml.Node, at *input.Path, env *map[string]Text) {
	if n.Kind != yaml.MappingNode {
		r.Fail(n, at, "must be a mapping from names to values, as in {LOG_LEVEL: info, TOKEN: {secret: orders-token}}")
	}
	for key, value := range input.Entries(n) {
		field := at.Key(key.Value)
		if input.IsNull(value) {
			r.Fail(key, field, `has no value; write NAME: value, or NAME: "" for an empty one`)
		}
		var text Text
		r.Decode(value, field, &text)
		if *env == nil {
			*env = map[string]Text{}
		}
		(*env)[key.Value] = text
	}
}

// settings returns the canonical JSON of settings that came from the reader.
func (p Process) settings() json.RawMessage {
	// Nothing here can fail: the reader never gives a Text both of its fields.
	text, _ := json.Marshal(p)
	var object map[string]json.RawMessage
	_ = json.Unmarshal(text, &object)
	sorted, _ := json.Marshal(object)
	return sorted
}

// reservedEnv tells a worker which version it is. A spec that changed one
// would start workers that Tenure never sees polling.
var reservedEnv = []string{"TEMPORAL_NAMESPACE", "TEMPORAL_DEPLOYMENT_NAME", "TEMPORAL_WORKER_BUILD_ID"}

func (p Process) validate(f *faults) {
	const at = "compute.process"
	switch {
	case len(p.Command) == 0:
		f.addf(at+".command", "is required; list the program and its arguments, as in [./worker, --port, 8080]")
	case strings.TrimSpace(p.Command[0]) == "":
		f.addf(at+".command[0]", "is empty; the first item is the program")
	}
	for i, argument := range p.Command {
		if err := checkNoNUL(argument); err != nil {
			f.check(indexed(at+".command", i), err)
		}
	}
	validateEnv(f, at+".env", p.Env)
	f.check(at+".dir", checkNoNUL(p.Dir))
	for i, pattern := range p.Exclude {
		f.check(indexed(at+".exclude", i), checkExclusion(pattern))
	}
	if p.Replicas != 0 {
		f.check(at+".replicas", checkReplicas(p.Replicas))
	}
	f.check(at+".stopTimeout", checkDuration(p.StopTimeout))
}

func checkExclusion(pattern string) error {
	clean := slashpath.Clean(pattern)
	_, err := slashpath.Match(clean, "")
	switch {
	case clean == "." || slashpath.IsAbs(clean) || strings.HasPrefix(clean, "!"):
		return fmt.Errorf(`is %s; name what to leave out relative to dir, as in data or "**/*.log"`, input.Quote(pattern))
	case err != nil:
		return fmt.Errorf(`is %s, which is not a pattern; close each [, or write \[ for the character`, input.Quote(pattern))
	case strings.Contains(strings.TrimPrefix(clean, "**/"), "**"):
		return fmt.Errorf(`is %s; ** may only begin a pattern, as in "**/*.log", and a folder's name leaves out all that it holds`, input.Quote(pattern))
	}
	return checkNoNUL(pattern)
}

func checkReplicas(n int) error { return checkBetween(&n, 1, maxReplicas) }

// CheckEnv reports, as [FieldError]s below field, each variable that a spec may
// not give a worker.
func CheckEnv(field string, env map[string]Text) error {
	var f faults
	validateEnv(&f, field, env)
	return f.err()
}

func validateEnv(f *faults, field string, env map[string]Text) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		f.check(field+input.Segment(name), checkVariable(name, env[name]))
	}
}

func checkVariable(name string, value Text) error {
	switch {
	case !protocol.IsVariableName(name):
		return errors.New("is not a variable's name; use ASCII letters, digits and _, with no digit first")
	case slices.Contains(reservedEnv, name):
		return errors.New("is set by Tenure for each worker; remove it")
	case value.Secret != "":
		return protocol.CheckSecretName(value.Secret)
	}
	return checkNoNUL(value.Literal)
}

func checkNoNUL(text string) error {
	if strings.ContainsRune(text, 0) {
		return errors.New("contains a NUL character, which cannot be passed to a process; remove it")
	}
	return nil
}

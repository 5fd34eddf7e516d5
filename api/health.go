package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/promql"
)

const (
	defaultTolerance    = 0.05
	defaultSlowdown     = 10.0
	maxSlowdown         = 1000000
	maxTypePolicies     = 200
	defaultGateTimeout  = Duration(5 * time.Minute)
	defaultCheckTimeout = Duration(time.Minute)
	maxChecks           = 10
)

// Gate is a workflow that must complete on the new build before it gets traffic.
type Gate struct {
	// Workflow is the workflow's type.
	//
	//schema:minLength 1
	Workflow string `json:"workflow"`
	// Input is the workflow's one argument, if any. {secret: NAME} can stand for a string.
	Input json.RawMessage `json:"input,omitempty"`
	// TaskQueue defaults to the build's first workflow task queue. On a queue that the build does not
	// serve, the workflow runs unpinned.
	//
	//schema:taskQueue
	TaskQueue string `json:"taskQueue,omitempty"`
	// Timeout is how long the workflow may run.
	//
	//schema:default defaultGateTimeout
	//schema:positive
	Timeout *Duration `json:"timeout,omitempty"`
}

// Health is the policy for judging a build by its traffic.
type Health struct {
	// Enabled says whether the build is judged.
	//
	//schema:default true
	Enabled *bool `json:"enabled,omitempty"`
	// Tolerance is how far the share of workflows that go wrong, per type, may exceed the last good
	// build's: 0.05, or 5%, allows 7% against 2%.
	//
	//schema:default defaultTolerance
	//schema:minimum 0
	//schema:exclusiveMaximum 1
	Tolerance *float64 `json:"tolerance,omitempty"`
	// Slowdown is how many times longer a workflow type may take than on the last good build. An extra 30s
	// is always allowed. It is at least 1, or 0 for no limit.
	//
	//schema:default defaultSlowdown
	//schema:slowdown
	Slowdown *float64 `json:"slowdown,omitempty"`
	// Types holds overrides for single workflow types, by exact name.
	//
	//schema:maxProperties maxTypePolicies
	Types map[string]TypePolicy `json:"types,omitempty"`
	// MinSamples is how many workflows must have closed on the new build before a step or the bake
	// ends.
	//
	//schema:default 0
	//schema:minimum 0
	MinSamples int64 `json:"minSamples,omitempty"`
	// Checks are your own tests. Each is a workflow, or a Prometheus query with min or max.
	//
	//schema:maxItems maxChecks
	Checks []Check `json:"checks,omitempty"`
}

// TypePolicy is how one workflow type is judged, where that differs from the rest.
type TypePolicy struct {
	// Tolerance overrides health.tolerance.
	//
	//schema:minimum 0
	//schema:exclusiveMaximum 1
	Tolerance *float64 `json:"tolerance,omitempty"`
	// Slowdown overrides health.slowdown.
	//
	//schema:slowdown
	Slowdown *float64 `json:"slowdown,omitempty"`
}

// ToleranceOf returns the tolerance that holds for a workflow type.
func (h Health) ToleranceOf(workflowType string) float64 {
	return *orDefault(cmp.Or(h.Types[workflowType].Tolerance, h.Tolerance), defaultTolerance)
}

// SlowdownOf returns the slowdown that holds for a workflow type.
func (h Health) SlowdownOf(workflowType string) float64 {
	return *orDefault(cmp.Or(h.Types[workflowType].Slowdown, h.Slowdown), defaultSlowdown)
}

// Check is a user's own measure of health: a workflow, or a Prometheus query.
//
//schema:check
type Check struct {
	// Workflow is the workflow's type.
	//
	//schema:minLength 1
	Workflow string `json:"workflow,omitempty"`
	// Input is the workflow's one argument, if any. {secret: NAME} can stand for a string.
	Input json.RawMessage `json:"input,omitempty"`
	// TaskQueue defaults to the build's first workflow task queue.
	//
	//schema:taskQueue
	TaskQueue string `json:"taskQueue,omitempty"`
	// Timeout is how long the workflow may run.
	//
	//schema:default defaultCheckTimeout
	//schema:positive
	Timeout *Duration `json:"timeout,omitempty"`

	// Prometheus is an instant query. Inside its quoted strings, {{buildId}} and {{deployment}}
	// stand for the new build.
	//
	//schema:maxLength maxQueryBytes
	Prometheus string `json:"prometheus,omitempty"`
	// Min is the lowest value that a series may have.
	Min *float64 `json:"min,omitempty"`
	// Max is the highest value that a series may have.
	Max *float64 `json:"max,omitempty"`
}

func (g *Gate) withDefaults() *Gate {
	if g == nil {
		return nil
	}
	return &Gate{Workflow: g.Workflow, Input: bytes.Clone(g.Input), TaskQueue: g.TaskQueue, Timeout: orDefault(g.Timeout, defaultGateTimeout)}
}

func (h Health) withDefaults() Health {
	h.Enabled, h.Tolerance = orDefault(h.Enabled, true), orDefault(h.Tolerance, defaultTolerance)
	h.Slowdown, h.Checks = orDefault(h.Slowdown, defaultSlowdown), cloneList(h.Checks)
	if h.Types = maps.Clone(h.Types); len(h.Types) == 0 {
		h.Types = nil
	}
	//workflowcheck:ignore Each entry is copied by itself.
	for name, policy := range h.Types {
		h.Types[name] = TypePolicy{Tolerance: clonePointer(policy.Tolerance), Slowdown: clonePointer(policy.Slowdown)}
	}
	for i := range h.Checks {
		c := &h.Checks[i]
		c.Input, c.Timeout, c.Min, c.Max = bytes.Clone(c.Input), clonePointer(c.Timeout), clonePointer(c.Min), clonePointer(c.Max)
		if c.Workflow != "" {
			c.Timeout = orDefault(c.Timeout, defaultCheckTimeout)
		}
	}
	return h
}

func (g Gate) validate(f *faults, at string) {
	if g.Workflow == "" {
		f.addf(at+".workflow", "is required; give the type of the workflow to run")
	}
	f.check(at+".workflow", checkText(g.Workflow, maxTaskQueueBytes))
	if g.TaskQueue != "" {
		f.check(at+".taskQueue", checkTaskQueue(g.TaskQueue))
	}
	if g.Timeout != nil && *g.Timeout == 0 {
		f.addf(at+".timeout", "is 0, in which no workflow can run; write it as in 5m")
	}
	f.check(at+".timeout", checkDuration(g.Timeout))
	if len(g.Input) > 0 && !json.Valid(g.Input) {
		f.addf(at+".input", "is not JSON")
	}
}

func (h Health) validate(f *faults) {
	const at = "rollout.health"
	TypePolicy{Tolerance: h.Tolerance, Slowdown: h.Slowdown}.validate(f, at)
	validateTypePolicies(f, h.Types, at+".types")
	if h.MinSamples < 0 {
		f.addf(at+".minSamples", "is negative; write 0 or more")
	}
	if h.Enabled != nil && !*h.Enabled && (len(h.Checks) > 0 || h.MinSamples > 0) {
		f.addf(at+".enabled", "is false, so checks and minSamples would do nothing; remove them, or this field")
	}
	if len(h.Checks) > maxChecks {
		f.addf(at+".checks", "has %d checks; use %d at most", len(h.Checks), maxChecks)
		return
	}
	for i, check := range h.Checks {
		check.validate(f, indexed(at+".checks", i))
	}
}

func validateTypePolicies(f *faults, types map[string]TypePolicy, at string) {
	if len(types) > maxTypePolicies {
		f.addf(at, "has %d workflow types; name %d at most", len(types), maxTypePolicies)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if name == "" {
			f.addf(at, "has an empty name; write a workflow type's, as in {Backfill: {slowdown: 0}}")
		} else if strings.HasPrefix(name, "*") || strings.HasSuffix(name, "*") {
			f.addf(at, "has the name %s, and takes no patterns; name each type, or set the field under rollout.health for all of them", input.Quote(name))
		} else if err := checkText(name, maxTaskQueueBytes); err != nil {
			f.addf(at, "has the name %s, which %v", input.Quote(name), err)
		} else {
			types[name].validate(f, at+"."+name)
		}
	}
}

// validate is written so that NaN is out of range.
func (p TypePolicy) validate(f *faults, at string) {
	if t := p.Tolerance; t != nil && !(*t >= 0 && *t < 1) {
		f.addf(at+".tolerance", "is %v; write a fraction from 0 and below 1, as in 0.05 or 5%%", *t)
	}
	if s := p.Slowdown; s != nil && *s != 0 && !(*s >= 1 && *s <= maxSlowdown) {
		f.addf(at+".slowdown", "is %v; write how many times longer a workflow may take, from 1 to %d, or 0 for no limit", *s, maxSlowdown)
	}
}

func (c Check) validate(f *faults, at string) {
	const either = "write {workflow: Name} or {prometheus: QUERY, max: 0.01}"
	ofWorkflow := c.Workflow != "" || len(c.Input) > 0 || c.TaskQueue != "" || c.Timeout != nil
	switch ofQuery := c.Prometheus != "" || c.Min != nil || c.Max != nil; {
	case ofWorkflow && ofQuery:
		f.addf(at, "mixes the fields of a workflow and of a query; %s", either)
	case ofWorkflow:
		Gate{Workflow: c.Workflow, Input: c.Input, TaskQueue: c.TaskQueue, Timeout: c.Timeout}.validate(f, at)
	case c.Prometheus == "":
		f.addf(at, "names no workflow and no query; %s", either)
	case c.Min == nil && c.Max == nil:
		f.addf(at+".max", "is required, or min; without a bound the check could never fail")
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		f.check(at+".min", fmt.Errorf("is above max, so the check could never pass; write %v or less", *c.Max))
	default:
		err := checkText(c.Prometheus, maxQueryBytes)
		if err == nil {
			_, err = promql.Fill(c.Prometheus, "name", "build")
		}
		f.check(at+".prometheus", err)
	}
}

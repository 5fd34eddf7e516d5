package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/buildid"
)

const (
	defaultDeadline       = Duration(10 * time.Minute)
	defaultBake           = Duration(2 * time.Minute)
	defaultProbation      = Duration(day)
	defaultProbeInterval  = Duration(time.Hour)
	defaultScaleDownAfter = Duration(time.Hour)
	defaultDeleteAfter    = Duration(day)
	defaultReplicas       = 1
	defaultStopTimeout    = Duration(30 * time.Second)
)

// WithDefaults returns a copy of s, sharing no memory with it, in which every
// field that has a default is set and the settings are canonical JSON. Two
// specs that mean the same are then equal, apart from their requests.
func (s Spec) WithDefaults() Spec {
	s.APIVersion = cmp.Or(s.APIVersion, APIVersion)
	if s.BuildID == "" {
		s.BuildID, _ = buildid.Derive(s.Compute)
	}
	s.TaskQueues = cloneList(s.TaskQueues)
	s.Compute = s.Compute.withDefaults()
	s.Rollout = s.Rollout.withDefaults()
	s.Probe.Interval = orDefault(s.Probe.Interval, defaultProbeInterval)
	s.Retire, s.Scale = s.Retire.withDefaults(), s.Scale.WithDefaults()
	s.Request.IfRevision = clonePointer(s.Request.IfRevision)
	s.Request.Sequence = clonePointer(s.Request.Sequence)
	return s
}

func (r Rollout) withDefaults() Rollout {
	if len(r.Steps) > 0 {
		r.Strategy = cmp.Or(r.Strategy, StrategyProgressive)
	}
	r.Strategy = cmp.Or(r.Strategy, StrategyAllAtOnce)
	r.Steps = cloneList(r.Steps)
	r.Deadline = orDefault(r.Deadline, defaultDeadline)
	r.Bake = orDefault(r.Bake, defaultBake)
	if *r.Bake == 0 {
		r.Probation = orDefault(r.Probation, 0)
	}
	r.Probation = orDefault(r.Probation, defaultProbation)
	r.DropTaskQueues, r.TakeTaskQueues = cloneList(r.DropTaskQueues), cloneList(r.TakeTaskQueues)
	r.Replay, r.Gate, r.Health = r.Replay.WithDefaults(), r.Gate.withDefaults(), r.Health.withDefaults()
	return r
}

// withDefaults moves a default that would contradict the delay that was given.
func (r Retire) withDefaults() Retire {
	latest := orDefault(r.DeleteAfter, defaultDeleteAfter)
	r.ScaleDownAfter = orDefault(r.ScaleDownAfter, min(defaultScaleDownAfter, *latest))
	r.DeleteAfter = orDefault(r.DeleteAfter, max(defaultDeleteAfter, *r.ScaleDownAfter))
	return r
}

func (p Process) withDefaults() Process {
	p.Replicas = cmp.Or(p.Replicas, defaultReplicas)
	p.StopTimeout = orDefault(p.StopTimeout, defaultStopTimeout)
	return p
}

func orDefault[T any](value *T, fallback T) *T {
	return clonePointer(cmp.Or(value, &fallback))
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// cloneList makes an empty list nil, as storing it would.
func cloneList[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return slices.Clone(list)
}

package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
)

var strategies = []string{string(StrategyManual), string(StrategyAllAtOnce), string(StrategyProgressive)}

// Validate reports every rule that the spec breaks, each as a [FieldError]. The
// answer is the same with and without the defaults.
func (s Spec) Validate() error { return s.faults().err() }

func (s Spec) faults() faults {
	var f faults
	s.validate(&f)
	return f
}

func (s Spec) validate(f *faults) {
	if s.APIVersion != "" && s.APIVersion != APIVersion {
		f.addf("apiVersion", "%s is not one that this release reads; write %s or remove the field", input.Quote(s.APIVersion), APIVersion)
	}
	if s.Name == "" {
		f.addf("name", "is required; give the name of the Worker Deployment")
	} else {
		f.check("name", protocol.CheckName(s.Name))
	}
	if s.BuildID == "" {
		_, err := buildid.Derive(s.Compute)
		f.check("buildId", err)
	}
	validateBuildID(f, "buildId", s.BuildID)
	validateTaskQueues(f, "taskQueues", s.TaskQueues, nil)
	s.Compute.validate(f)
	s.Rollout.validate(f)
	validateTaskQueues(f, "rollout.dropTaskQueues", s.Rollout.DropTaskQueues, s.AllTaskQueues())
	validateTaskQueues(f, "rollout.takeTaskQueues", s.Rollout.TakeTaskQueues, nil)
	f.check("probe.interval", checkLength(s.Probe.Interval))
	s.Retire.validate(f)
	s.Scale.validate(f, "scale", s.Compute.mostWorkers())
	s.validateRange(f)
	s.Request.validate(f)
	if len(*f) == 0 {
		f.check("", s.checkSize())
	}
}

// checkSize measures the spec as it is stored, so that neither the file's
// layout nor the request decides whether it fits.
func (s Spec) checkSize() error {
	s.Request = Request{}
	stored, err := json.Marshal(s.WithDefaults())
	if err != nil {
		return err
	}
	limits := input.SpecLimits()
	if len(stored) > input.MaxSpecBytes {
		return errors.New(limits.TooLarge)
	}
	// The text is valid JSON of a depth already checked, so only the count can fail.
	limits.Values = input.MaxSpecValues
	if _, fault := input.ParseJSON(stored, limits); fault != nil {
		return errors.New(limits.TooMany)
	}
	return nil
}

// validateBuildID checks a build id that may be left out.
func validateBuildID(f *faults, field, id string) {
	if id != "" {
		f.check(field, protocol.CheckBuildID(id))
	}
}

func validateTaskQueues(f *faults, field string, queues, served []string) {
	if len(queues) > maxTaskQueues {
		f.addf(field, "has %d task queues; list %d at most", len(queues), maxTaskQueues)
		return
	}
	for i, queue := range queues {
		switch err := checkTaskQueue(queue); {
		case err != nil:
			f.check(indexed(field, i), err)
		case slices.Contains(queues[:i], queue):
			f.addf(indexed(field, i), "%s is listed twice; keep one", input.Quote(queue))
		case slices.Contains(served, queue):
			f.addf(indexed(field, i), "%s is in taskQueues too; a build either serves a queue or drops it, so remove one", input.Quote(queue))
		}
	}
}

func (r Rollout) validate(f *faults) {
	switch {
	case r.Strategy == "":
	case !slices.Contains(strategies, string(r.Strategy)):
		advice := "write one of: " + strings.Join(strategies, ", ")
		if meant := input.Closest(string(r.Strategy), strategies); meant != "" {
			advice = fmt.Sprintf("did you mean %q?", meant)
		}
		f.addf("rollout.strategy", "%s is not a strategy; %s", input.Quote(string(r.Strategy)), advice)
	case r.Strategy == StrategyProgressive && len(r.Steps) == 0:
		f.addf("rollout.steps", "strategy progressive needs steps; add some, as in [{percent: 10, hold: 5m}], or use allAtOnce")
	case r.Strategy != StrategyProgressive && len(r.Steps) > 0:
		f.addf("rollout.steps", "strategy %s takes no steps; remove them or use progressive", r.Strategy)
	}
	validateSteps(f, r.Steps)
	if r.Deadline != nil && *r.Deadline == 0 {
		f.addf("rollout.deadline", "is 0, which would fail every rollout; give the workers time to start, as in 10m")
	}
	f.check("rollout.deadline", checkDuration(r.Deadline))
	f.check("rollout.bake", checkDuration(r.Bake))
	f.check("rollout.probation", checkDuration(r.Probation))
	r.Replay.validate(f)
	if r.Gate != nil {
		r.Gate.validate(f, "rollout.gate")
	}
	r.Health.validate(f)
}

func validateSteps(f *faults, steps []Step) {
	if len(steps) > maxSteps {
		f.addf("rollout.steps", "has %d steps; use %d at most", len(steps), maxSteps)
		return
	}
	var reached float32
	for i, step := range steps {
		at := indexed("rollout.steps", i)
		// Written so that NaN, which Temporal accepts, is out of range.
		switch inRange := step.Percent >= 0 && step.Percent <= 100; {
		case !inRange:
			f.addf(at+".percent", "is %v; write a number from 0 to 100", step.Percent)
		case step.Percent < reached:
			f.addf(at+".percent", "falls from %v to %v; put the steps in rising order", reached, step.Percent)
		default:
			reached = step.Percent
		}
		f.check(at+".hold", checkDuration(&step.Hold))
	}
}

func (r Retire) validate(f *faults) {
	f.check("retire.scaleDownAfter", checkDuration(r.ScaleDownAfter))
	err := checkDuration(r.DeleteAfter)
	if err == nil && r.DeleteAfter != nil && r.DeleteAfter.Value() < r.ScaleDownAfter.Value() {
		err = fmt.Errorf("%s is less than scaleDownAfter; both count from Drained, so write %s or more", r.DeleteAfter, r.ScaleDownAfter)
	}
	f.check("retire.deleteAfter", err)
	if r.Keep < 0 || r.Keep > maxKeep {
		f.addf("retire.keep", "is %d; write a number from 0 to %d", r.Keep, maxKeep)
	}
}

func checkDuration(d *Duration) error {
	switch {
	case d == nil:
	case *d < 0:
		return fmt.Errorf("%s is negative; remove the minus sign", d)
	case *d > maxDuration:
		return fmt.Errorf("%s %w", d, errTooLong)
	}
	return nil
}

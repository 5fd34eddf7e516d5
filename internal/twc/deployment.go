package twc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
)

func (c *converter) convert(m *manifest) Deployment {
	before := c.failures
	from, ok := use[workerDeployment](c, m)
	if !ok {
		return Deployment{}
	}
	options := from.WorkerOptions
	if options.TemporalNamespace == "" {
		c.fail(m.at(NamespaceField, "is required; name the workers' Temporal namespace"))
	}
	c.note(m.at(NamespaceField, "is not part of a spec; send this one with --namespace %s", options.TemporalNamespace))

	groups := c.groups(m, from)
	c.noteUnknownGroups(m, groups)
	spec := api.Spec{
		APIVersion: api.APIVersion,
		Name:       c.key(m).namespace + "/" + m.Metadata.Name,
		BuildID:    options.UnsafeCustomBuildID,
		Compute:    c.compute(m, groups, options),
		Rollout:    c.rollout(m, from.Rollout),
		Retire:     c.retire(m, from.Sunset),
	}
	if groups[0].name == "" {
		spec.Scale.Draining = groups[0].draining.Replicas
	}
	// One deadline covers all the groups.
	slowest := slices.MaxFunc(groups, func(a, b group) int { return cmp.Compare(deadlineOf(a), deadlineOf(b)) })
	spec.Rollout.Deadline = c.deadline(m, slowest.at+".progressDeadlineSeconds", slowest.pods.ProgressDeadlineSeconds)
	// The controller holds the manager identity wherever it does the routing.
	spec.Exclusive = spec.Rollout.Strategy != api.StrategyManual
	if spec.BuildID != "" {
		c.note(m.at("spec.workerOptions.unsafeCustomBuildID", "becomes buildId; 'tenure apply' refuses a changed template under the same id, and 'tenure compute set' rolls the pods in place"))
	}
	if c.failures == before {
		c.check(m, spec, groups)
	}
	if c.failures == before {
		spec = c.readBack(m, spec)
	}
	return Deployment{Spec: spec, TemporalNamespace: options.TemporalNamespace}
}

func deadlineOf(g group) int32 {
	return *cmp.Or(g.pods.ProgressDeadlineSeconds, new(int32(defaultProgressDeadline)))
}

// readBack returns a spec as Tenure reads it once printed. The reader puts copied
// JSON in order, and refuses some that is valid, such as a key given twice.
func (c *converter) readBack(m *manifest, spec api.Spec) api.Spec {
	buildID := spec.BuildID
	// One that cannot be derived has its note already.
	spec.BuildID = cmp.Or(buildID, "unset")
	text, err := json.Marshal(spec)
	if err == nil {
		spec, err = api.Decode[api.Spec](text)
	}
	for _, fault := range errchain.Split(err) {
		c.fail(m.at("", "%s gives a spec that Tenure refuses: %v", m, fault))
	}
	spec.BuildID = buildID
	return spec
}

// workload returns the form of the pods' settings that counts, and its path.
func (c *converter) workload(m *manifest, from workerDeployment) (workload, string) {
	if from.Deployment == nil {
		return from.workload, "spec"
	}
	const ignored = "not carried over: spec.deployment takes its place"
	if from.Replicas != nil {
		c.note(m.at("spec.replicas", ignored))
	}
	if from.Template != nil {
		c.note(m.at("spec.template", ignored))
	}
	if from.MinReadySeconds != 0 {
		c.note(m.at("spec.minReadySeconds", ignored))
	}
	if seconds := from.ProgressDeadlineSeconds; seconds != nil && *seconds != defaultProgressDeadline {
		c.note(m.at("spec.progressDeadlineSeconds", ignored))
	}
	return *from.Deployment, "spec.deployment"
}

// check holds a spec to Tenure's rules, and blames the fields that it came from.
func (c *converter) check(m *manifest, spec api.Spec, groups []group) {
	var pairs []string
	for _, g := range groups {
		for _, field := range []string{".template", ".replicas", ".minReadySeconds", ".strategy"} {
			pairs = append(pairs, g.field()+field, g.at+field)
		}
		pairs = append(pairs, g.field()+".scale.draining", g.drainingAt)
	}
	workloadAt := groups[0].at
	source := strings.NewReplacer(append(pairs,
		"scale.draining", groups[0].drainingAt,
		"compute.kubernetes.namespace", "metadata.namespace",
		"rollout.deadline", workloadAt+".progressDeadlineSeconds",
		"rollout.gate.workflow", "spec.rollout.gate.workflowType",
		"rollout.", "spec.rollout.",
		"].percent", "].rampPercentage",
		"].hold", "].pauseDuration",
		"retire.scaleDownAfter", "spec.sunset.scaledownDelay",
		"retire.deleteAfter", "spec.sunset.deleteDelay",
		"buildId", "spec.workerOptions.unsafeCustomBuildID",
	)...)
	for _, err := range errchain.Split(errors.Join(spec.Validate(), kubernetes.CheckSettings(spec.Compute.Settings))) {
		found, _ := errors.AsType[*api.FieldError](err)
		switch fault := cmp.Or(found, &api.FieldError{Message: err.Error()}); {
		case fault.Field == "buildId" && spec.BuildID == "":
			c.note(m.at(workloadAt+".template", "buildId %s. Until then, apply and adopt need --build-id", fault.Message))
		case fault.Field == "name":
			c.fail(m.at("metadata.name", "%s", fault.Message))
		default:
			c.fail(c.blame(m, groups, source.Replace(fault.Field), fault.Message))
		}
	}
}

// connectionFields names the fields of a spec's connection as the controller's Connection does.
var connectionFields = strings.NewReplacer("address", "hostPort", "tlsSecretRef", "mutualTLSSecretRef")

// blame finds the Connection or the resource template that a fault is in.
func (c *converter) blame(m *manifest, groups []group, field, message string) error {
	if rest, ok := strings.CutPrefix(field, "compute.kubernetes.connection."); ok {
		return c.connections[m].at("spec."+connectionFields.Replace(rest), "%s", message)
	}
	for _, g := range groups {
		for i, template := range c.templatesFor(m, g) {
			if rest, ok := strings.CutPrefix(field, fmt.Sprintf("%s.attach[%d]", g.field(), i)); ok {
				return template.at("spec.template"+rest, "%s", message)
			}
		}
	}
	if name, ok := strings.CutPrefix(field, "compute.kubernetes.pools"); ok {
		return m.at("spec.workerGroups", "%s", strings.TrimLeft(name+" "+message, ". "))
	}
	return m.at(field, "%s", message)
}

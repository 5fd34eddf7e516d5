package twc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/api"
)

// group is one Deployment of each version. It has no name unless it is a worker group.
type group struct {
	name     string
	pods     workload
	draining draining
	// at is the path of the pods' settings, and drainingAt that of the count for a draining version.
	at, drainingAt string
}

// field returns where a spec has the group's settings.
func (g group) field() string {
	if g.name == "" {
		return "compute.kubernetes"
	}
	return "compute.kubernetes.pools." + g.name
}

// groups returns at least one.
func (c *converter) groups(m *manifest, from workerDeployment) (groups []group) {
	if len(from.WorkerGroups) == 0 {
		pods, at := c.workload(m, from)
		return []group{{pods: pods, draining: from.DrainingDeployment, at: at, drainingAt: "spec.drainingDeployment.replicas"}}
	}
	if from.Deployment != nil || from.Template != nil || from.DrainingDeployment.Replicas != nil {
		c.fail(m.at("spec.workerGroups", "cannot be used with spec.deployment, spec.template or spec.drainingDeployment; give each group its own"))
	}
	for i, each := range from.WorkerGroups {
		at := fmt.Sprintf("spec.workerGroups[%d]", i)
		if each.Name == "" || slices.ContainsFunc(groups, func(g group) bool { return g.name == each.Name }) {
			c.fail(m.at(at+".name", "must be given, and differ from that of every other group"))
		}
		groups = append(groups, group{name: each.Name, pods: each.Deployment, draining: each.DrainingDeployment, at: at + ".deployment", drainingAt: at + ".drainingDeployment.replicas"})
	}
	c.note(m.at("spec.workerGroups", "become pools. Add the taskQueues that each polls, so that a build gets no traffic before all of them do, and each can sleep by itself"))
	return groups
}

func (c *converter) pool(m *manifest, g group, conn connection) kubernetes.Pool {
	pool := kubernetes.Pool{Replicas: g.pods.Replicas, Strategy: withControllersDefaults(g.pods.Strategy), Scale: api.Scale{Draining: g.draining.Replicas}}
	if g.pods.MinReadySeconds != 0 {
		pool.MinReadySeconds = &g.pods.MinReadySeconds
	}
	if g.pods.Template != nil {
		pool.Template = c.podTemplate(m, g.at+".template", *g.pods.Template, conn)
	}
	for _, template := range c.templatesFor(m, g) {
		object := c.attached(template)
		if pool.Attach = append(pool.Attach, object); !api.IsAutoscaler(object) {
			continue
		}
		if pool.Replicas != nil {
			c.note(m.at(g.at+".replicas", "not carried over: the autoscaler of %s owns the count, which can have only one owner", template))
			pool.Replicas = nil
		}
		if g.draining.Replicas != nil {
			c.note(m.at(g.drainingAt, "has no effect while the autoscaler of %s owns the count. With scale.min and scale.max in its place, it would", template))
		}
	}
	if pool.Replicas != nil && *pool.Replicas == 0 {
		c.note(m.at(g.at+".replicas", "is 0, and becomes 1: Tenure gives traffic only to a build whose workers poll. For workers that take only activities and should run only when there are some, use scale: {min: 0, max: N}"))
		pool.Replicas = new(int32(1))
	}
	return pool
}

// withControllersDefaults keeps Kubernetes' default for what a strategy leaves out, where Tenure has another.
func withControllersDefaults(s *kubernetes.Strategy) *kubernetes.Strategy {
	if s == nil || s.Type == "Recreate" || *s == (kubernetes.Strategy{}) {
		return s
	}
	rolling := *cmp.Or(s.RollingUpdate, &kubernetes.RollingUpdate{})
	if rolling.MaxUnavailable == nil {
		rolling.MaxUnavailable = json.RawMessage(`"25%"`)
	}
	return &kubernetes.Strategy{Type: s.Type, RollingUpdate: &rolling}
}

// templatesFor returns the resource templates of which a group's Deployment gets a copy. Tenure attaches the
// same whatever a version's status, so it goes by what the current version has.
func (c *converter) templatesFor(m *manifest, g group) []*manifest {
	return slices.DeleteFunc(c.templatesOf(m), func(template *manifest) bool {
		spec, _ := use[resourceTemplate](c, template)
		switch statuses := spec.VersionStatuses; {
		case len(spec.WorkerGroups) > 0 && !slices.Contains(spec.WorkerGroups, g.name):
			return true
		case len(statuses) == 0:
		case slices.ContainsFunc(statuses, func(status string) bool { return !slices.Contains(versionStatuses, status) }):
			c.fail(template.at("spec.versionStatuses", "has a status that Tenure does not know; use %s", strings.Join(versionStatuses, ", ")))
		case slices.Contains(statuses, "Current"):
			c.note(template.at("spec.versionStatuses", "not carried over: a version has this object for as long as it has workers, also while it drains"))
		default:
			c.note(template.at("spec.versionStatuses", "%s is left out, since a version keeps the objects that it had as the current one. "+
				"For draining versions that shrink or sleep, use scale.min, scale.max and scale.draining in place of an autoscaler", template))
			return true
		}
		return false
	})
}

var versionStatuses = []string{"Current", "Ramping", "Inactive", "Created", "NotRegistered", "Draining", "Drained"}

// noteUnknownGroups names each group that a resource template is limited to, and that the deployment does not have.
func (c *converter) noteUnknownGroups(m *manifest, groups []group) {
	for _, template := range c.templatesOf(m) {
		spec, _ := use[resourceTemplate](c, template)
		for _, name := range spec.WorkerGroups {
			if !slices.ContainsFunc(groups, func(g group) bool { return g.name == name }) {
				c.note(template.at("spec.workerGroups", "%s has no group %q, so nothing gets a copy for that", m, name))
			}
		}
	}
}

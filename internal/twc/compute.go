package twc

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
)

func (c *converter) compute(m *manifest, groups []group, options workerOptions) api.Compute {
	from := c.connection(m, options)
	to := kubernetes.Settings{
		Namespace: c.key(m).namespace,
		Connection: kubernetes.Connection{
			Address: from.HostPort, ServerName: from.TLS.ServerName, APIKeySecretRef: from.APIKeySecretRef, TLSSecretRef: from.MutualTLSSecretRef,
		},
		Pools: map[string]kubernetes.Pool{},
	}
	for _, g := range groups {
		if pool := c.pool(m, g, from); g.name != "" {
			to.Pools[g.name] = pool
		} else {
			to.Replicas, to.MinReadySeconds, to.Strategy, to.Template, to.Attach = pool.Replicas, g.pods.MinReadySeconds, pool.Strategy, pool.Template, pool.Attach
		}
	}
	compute, err := api.NewCompute(api.ProviderKubernetes, to)
	for _, err := range errchain.Split(err) {
		c.fail(m.at("spec", "%v", err))
	}
	return compute
}

func (c *converter) connection(m *manifest, options workerOptions) connection {
	const field = "spec.workerOptions.connectionRef"
	ref := cmp.Or(options.ConnectionRef.ObjectRef, &options.ConnectionRef.objectReference)
	key := objectKey{cmp.Or(ref.Kind, kindConnection), c.key(m).namespace, ref.Name}
	if key.kind == kindClusterConnection {
		key.namespace = ""
	}
	found := c.objects[key]
	switch {
	case ref.Name == "":
		c.fail(m.at(field, "is required; name the workers' Connection"))
		return connection{}
	case found == nil:
		c.fail(m.at(field, "%s %q is in none of the files%s; add it with -f, since it has the workers' address and credentials", key.kind, key.name, c.others(key.kind)))
		return connection{}
	}
	c.connections[m] = found
	spec, ok := use[connection](c, found)
	if ok && spec.HostPort == "" {
		c.fail(found.at("spec.hostPort", "is required; give Temporal's HOST:PORT"))
	}
	if spec.TLS.CACertSecretRef != nil {
		c.note(found.at("spec.tls.caCertSecretRef", "becomes a volume and two variables in the pod template, so another Secret's name makes a new build"))
	}
	return spec
}

// others names the objects of a kind that there are, for one that is missing.
func (c *converter) others(kind string) string {
	var names []string
	for _, m := range c.all(kind) {
		names = append(names, strconv.Quote(path.Join(c.key(m).namespace, m.Metadata.Name)))
	}
	if len(names) == 0 {
		return ""
	}
	return ", which have " + strings.Join(names, ", ")
}

// templatesOf returns a deployment's resource templates.
func (c *converter) templatesOf(deployment *manifest) []*manifest {
	return slices.DeleteFunc(c.all(kindTemplate), func(m *manifest) bool {
		spec, _, err := decodeSpec[resourceTemplate](m)
		c.fail(err)
		name := cmp.Or(spec.WorkerDeploymentRef.Name, spec.TemporalWorkerDeploymentRef.Name)
		return c.key(m).namespace != c.key(deployment).namespace || name != deployment.Metadata.Name
	})
}

// shortToken is filled in by a controller that was told to strip the prefix temporal_.
var shortToken = regexp.MustCompile(`\{\{(worker_deployment_name|worker_build_id|namespace)\}\}`)

// attached returns a template's object under the template's name, by which
// adoption knows its copies.
func (c *converter) attached(m *manifest) json.RawMessage {
	spec, _ := use[resourceTemplate](c, m)
	var object unstructured.Unstructured
	if spec.Template == nil || kjson.UnmarshalCaseSensitivePreserveInts(*spec.Template, &object.Object) != nil {
		c.fail(m.at("spec.template", "must be the manifest of the object that each version gets"))
		return nil
	}
	object.SetName(m.Metadata.Name)
	object.SetNamespace("")
	text, err := json.Marshal(object.Object)
	c.fail(err)
	if token := shortToken.Find(text); token != nil {
		c.note(m.at("spec.template", "%s is not filled in: Tenure's tokens and metric labels all begin with temporal_", token))
	}
	return text
}

package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
)

// Settings runs each version as a Kubernetes Deployment.
type Settings struct {
	// Namespace is where the version runs. It defaults to the namespace of the control plane's kubeconfig.
	Namespace string `json:"namespace,omitempty"`
	// Replicas is a fixed count. Leave it out if an autoscaler sets the count.
	//
	//schema:minimum 1
	Replicas *int32 `json:"replicas,omitempty"`
	// MinReadySeconds is how long a pod must be ready before it counts.
	//
	//schema:minimum 0
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// Strategy says how pods are replaced within a version, as for a restart. By default Kubernetes adds 25%
	// more pods, and stops no pod until another is ready.
	Strategy *Strategy `json:"strategy,omitempty"`
	// Template is a pod template. Its first container is the worker. 'tenure validate' checks each
	// field of it. It is required, unless every pool has its own.
	//
	//schema:podTemplate
	Template json.RawMessage `json:"template,omitempty"`
	// Attach holds manifests, such as an autoscaler, of which each version gets its own copies.
	//
	//schema:manifests
	//schema:maxItems maxAttachments
	Attach []json.RawMessage `json:"attach,omitempty"`
	// Connection is how the workers reach Temporal. It defaults to the control plane's address.
	Connection Connection `json:"connection,omitzero"`
	// Pools are several kinds of worker in one version, by name, each with a Deployment of its own. Each pool
	// inherits the settings that it does not give itself.
	Pools map[string]Pool `json:"pools,omitempty"`
}

// Pool is one kind of worker. All of a version's pools run in one namespace.
type Pool struct {
	// TaskQueues are those that the pool's workers poll. The build gets no traffic until they do.
	//
	//schema:taskQueues
	TaskQueues []string `json:"taskQueues,omitempty"`
	// Scale takes the place of the spec's own, field by field.
	Scale api.Scale `json:"scale,omitzero"`
	// Replicas is a fixed count.
	//
	//schema:minimum 1
	Replicas *int32 `json:"replicas,omitempty"`
	// MinReadySeconds is how long a pod must be ready before it counts.
	//
	//schema:minimum 0
	MinReadySeconds *int32 `json:"minReadySeconds,omitempty"`
	// Strategy says how the pool's pods are replaced.
	Strategy *Strategy `json:"strategy,omitempty"`
	// Template is the pool's whole pod template. It is not merged with the one beside pools.
	//
	//schema:podTemplate
	Template json.RawMessage `json:"template,omitempty"`
	// Attach holds manifests of which the pool gets its own copies. An empty list is none.
	//
	//schema:manifests
	//schema:maxItems maxAttachments
	Attach []json.RawMessage `json:"attach,omitzero"`
	// Connection is how the pool's workers reach Temporal.
	Connection Connection `json:"connection,omitzero"`
}

// Connection is how one version's workers reach Temporal.
type Connection struct {
	// Address is host:port, or a gRPC target such as dns:///host:port. It defaults to the control
	// plane's, if nothing else is set.
	//
	//schema:type string
	//schema:pattern `^(((dns|passthrough|xds)://[^/@ $]*/|unix:(//)?/|unix-abstract:)[^/@ $][^@ $]*|[^/@ $]+)$`
	Address string `json:"address,omitempty"`
	// ServerName is the name to expect in the TLS certificate.
	ServerName string `json:"serverName,omitempty"`
	// APIKeySecretRef names the key of a Secret that holds an API key.
	APIKeySecretRef *SecretKeyRef `json:"apiKeySecretRef,omitempty"`
	// TLSSecretRef names a Secret with tls.crt and tls.key.
	TLSSecretRef *SecretRef `json:"tlsSecretRef,omitempty"`
}

// SecretRef names a Secret in the workers' namespace.
type SecretRef struct {
	// Name is the Secret's name.
	Name string `json:"name"`
}

// SecretKeyRef names one key of a Secret in the workers' namespace.
type SecretKeyRef struct {
	// Name is the Secret's name.
	Name string `json:"name"`
	// Key is the key in the Secret.
	Key string `json:"key"`
}

// CheckSettings checks all that needs neither a cluster nor the operator's
// allow-lists. Its faults are [api.FieldError]s.
func CheckSettings(settings json.RawMessage) error {
	return checkPools(settings, func(*blueprint) error { return nil })
}

// blueprint is the settings of one pool, decoded.
type blueprint struct {
	Settings
	// raw is empty if nothing is known of a version's settings. whole are those of all its pools.
	raw, whole  json.RawMessage
	template    corev1.PodTemplateSpec
	attachments []attachment
}

// recall decodes settings that were accepted once. It refuses nothing, so that
// a stricter release can still retire what an older one made.
func recall(raw json.RawMessage) *blueprint {
	b := &blueprint{raw: raw, whole: raw}
	if err := json.Unmarshal(raw, &b.Settings); err != nil {
		// The reader of specs takes more spellings of a value than the JSON decoder.
		if b.Settings, err = api.DecodeSettings[Settings](api.ProviderKubernetes, raw); err != nil {
			return &blueprint{}
		}
	}
	_ = json.Unmarshal(b.Template, &b.template) // It keeps what it can.
	b.attachments = decodeAttachments(b.Attach)
	return b
}

func readBlueprint(raw json.RawMessage) (*blueprint, error) {
	settings, err := api.DecodeSettings[Settings](api.ProviderKubernetes, raw)
	if err != nil {
		return nil, err
	}
	b := &blueprint{Settings: settings, raw: raw, whole: raw, attachments: decodeAttachments(settings.Attach)}

	var f faults
	if b.Namespace != "" {
		f.checkName("namespace", b.Namespace, validation.IsDNS1123Label)
	}
	if b.Replicas != nil && *b.Replicas < 1 {
		f.addf("replicas", "must be at least 1, or no task would run; leave it out if an autoscaler sets the count")
	}
	if b.MinReadySeconds < 0 {
		f.addf("minReadySeconds", "must not be negative")
	}
	b.Strategy.check(&f)
	b.Connection.check(&f)
	b.readTemplate(&f)
	b.checkAttachments(&f)
	return b, f.err()
}

func (c Connection) check(f *faults) {
	switch {
	case c == Connection{}:
	case c.Address == "":
		f.addf("connection.address", "is required beside the other connection settings, so that credentials never go to an address that was not named with them")
	case !isAddress(c.Address):
		f.addf("connection.address", "must be host:port, as in temporal-frontend.temporal:7233, or a gRPC target such as dns:///temporal-frontend.temporal:7233")
	}
	if c.APIKeySecretRef != nil && c.TLSSecretRef != nil {
		f.addf("connection.tlsSecretRef", "cannot be used with apiKeySecretRef; keep one of them")
	}
	if ref := c.APIKeySecretRef; ref != nil {
		f.checkName("connection.apiKeySecretRef.name", ref.Name, validation.IsDNS1123Subdomain)
		f.checkName("connection.apiKeySecretRef.key", ref.Key, validation.IsConfigMapKey)
	}
	if ref := c.TLSSecretRef; ref != nil {
		f.checkName("connection.tlsSecretRef.name", ref.Name, validation.IsDNS1123Subdomain)
	}
}

// resolvedTarget is an address that names one of gRPC's resolvers. A URL of the web is none.
var resolvedTarget = regexp.MustCompile(`^((dns|passthrough|xds)://[^/]*/|unix:(//)?/|unix-abstract:)[^/]`)

// isAddress takes what an SDK can dial. It refuses a login, which would be stored in the clear, and $, which Kubernetes expands.
func isAddress(address string) bool {
	if strings.ContainsAny(address, "@$") || strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' }) {
		return false
	}
	if resolvedTarget.MatchString(address) {
		return true
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		// Without a port, gRPC takes 443.
		host, port, _ = net.SplitHostPort(address + ":443")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return host != "" && !strings.Contains(host, "/") && err == nil && number > 0
}

// readTemplate leaves most rules to the API server, which knows its own.
func (b *blueprint) readTemplate(f *faults) {
	if b.Template == nil {
		f.addf("template", "is required; write a pod template, as in {spec: {containers: [{name: worker, image: orders:v1}]}}")
		return
	}
	if !checkShape(f, "template", b.Template, reflect.TypeFor[corev1.PodTemplateSpec]()) {
		return
	}
	_ = json.Unmarshal(b.Template, &b.template) // Its shape is right.
	checkMetadata(f, "template.metadata", b.template.ObjectMeta)
	pod := b.template.Spec
	if len(pod.Containers) == 0 {
		f.addf("template.spec.containers", "is required; name the worker's container and its image")
	}
	own := b.Connection.variables()
	for i, container := range pod.Containers {
		at := fmt.Sprintf("template.spec.containers[%d]", i)
		if container.Image == "" {
			f.addf(at+".image", "is required")
		}
		for j, variable := range container.Env {
			if slices.Contains(identityVariables, variable.Name) || hasVariable(own, variable.Name) {
				f.addf(fmt.Sprintf("%s.env[%d]", at, j), "Tenure sets %s itself; remove it", variable.Name)
			}
		}
	}
	for i, volume := range pod.Volumes {
		if volume.Name == tlsVolume && b.Connection.TLSSecretRef != nil {
			f.addf(fmt.Sprintf("template.spec.volumes[%d].name", i), "is the name of the volume for connection.tlsSecretRef; choose another")
		}
	}
}

// checkMetadata keeps a spec from forging a mark, or placing or tying an object itself.
func checkMetadata(f *faults, at string, meta metav1.ObjectMeta) {
	for _, key := range slices.Sorted(maps.Keys(meta.Labels)) {
		if strings.HasPrefix(key, markPrefix) || key == labelDeploymentName || key == labelBuildID {
			f.addf(at+".labels"+input.Segment(key), "Tenure sets this label itself; remove it")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(meta.Annotations)) {
		if strings.HasPrefix(key, markPrefix) {
			f.addf(at+".annotations"+input.Segment(key), "annotations under %s are Tenure's own; remove it", markPrefix)
		}
	}
	if meta.Namespace != "" {
		f.addf(at+".namespace", "cannot be set here, since all of a version is in one namespace; set %s.namespace", settingsField)
	}
	meta.Name, meta.Namespace, meta.Labels, meta.Annotations = "", "", nil, nil
	if !reflect.ValueOf(meta).IsZero() {
		f.addf(at, "may have only name, labels and annotations; remove the rest")
	}
}

const (
	settingsField = "compute." + api.ProviderKubernetes
	maxFaults     = 20
)

// faults collects what is wrong with settings.
type faults []error

func (f *faults) addf(field, format string, args ...any) {
	*f = append(*f, &api.FieldError{Field: settingsField + "." + field, Message: fmt.Sprintf(format, args...)})
}

func (f *faults) checkName(field, name string, rule func(string) []string) {
	if name == "" {
		f.addf(field, "is required")
	} else if broken := rule(name); len(broken) > 0 {
		reason, _, _ := strings.Cut(broken[0], " (e.g.")
		f.addf(field, "is not a name that Kubernetes allows: %s", reason)
	}
}

func (f faults) err() error {
	if len(f) > maxFaults {
		f = append(f[:maxFaults], &api.FieldError{Field: settingsField, Message: "more faults follow; mend these first"})
	}
	return errors.Join(f...)
}

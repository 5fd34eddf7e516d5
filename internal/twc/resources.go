package twc

import (
	"encoding/json"

	"github.com/tenure/tenure/activities/provider/kubernetes"
)

// The controller's API, as far as Tenure reads it.
const (
	apiGroup   = "temporal.io"
	apiVersion = apiGroup + "/v1alpha1"

	kindDeployment        = "WorkerDeployment"
	kindConnection        = "Connection"
	kindClusterConnection = "ClusterConnection"
	kindTemplate          = "WorkerResourceTemplate"
	kindConfigMap         = "ConfigMap"
)

// presentKind gives the kinds that the controller has renamed.
var presentKind = map[string]string{
	"TemporalWorkerDeployment": kindDeployment,
	"TemporalConnection":       kindConnection,
}

type workerDeployment struct {
	workload
	// Deployment takes the place of the fields of workload, if it is set.
	Deployment         *workload     `json:"deployment"`
	DrainingDeployment draining      `json:"drainingDeployment"`
	WorkerGroups       []workerGroup `json:"workerGroups"`
	Rollout            rollout       `json:"rollout"`
	Sunset             sunset        `json:"sunset"`
	WorkerOptions      workerOptions `json:"workerOptions"`
}

type workload struct {
	Replicas                *int32               `json:"replicas"`
	Template                *json.RawMessage     `json:"template"`
	MinReadySeconds         int32                `json:"minReadySeconds"`
	ProgressDeadlineSeconds *int32               `json:"progressDeadlineSeconds"`
	Strategy                *kubernetes.Strategy `json:"strategy"`
}

type workerGroup struct {
	Name               string   `json:"name"`
	Deployment         workload `json:"deployment"`
	DrainingDeployment draining `json:"drainingDeployment"`
}

type draining struct {
	Replicas *int `json:"replicas"`
}

type rollout struct {
	Strategy string `json:"strategy"`
	Steps    []struct {
		RampPercentage float32 `json:"rampPercentage"`
		PauseDuration  string  `json:"pauseDuration"`
	} `json:"steps"`
	Gate *gate `json:"gate"`
}

type gate struct {
	WorkflowType string           `json:"workflowType"`
	Input        *json.RawMessage `json:"input"`
	InputFrom    struct {
		ConfigMapKeyRef *keyReference `json:"configMapKeyRef"`
		SecretKeyRef    *keyReference `json:"secretKeyRef"`
	} `json:"inputFrom"`
	Encoding string `json:"encoding"`
}

type sunset struct {
	ScaledownDelay string `json:"scaledownDelay"`
	DeleteDelay    string `json:"deleteDelay"`
}

type workerOptions struct {
	ConnectionRef struct {
		objectReference
		ObjectRef *objectReference `json:"objectRef"`
	} `json:"connectionRef"`
	TemporalNamespace   string `json:"temporalNamespace"`
	UnsafeCustomBuildID string `json:"unsafeCustomBuildID"`
}

type connection struct {
	HostPort string `json:"hostPort"`
	TLS      struct {
		ServerName      string     `json:"serverName"`
		CACertSecretRef *reference `json:"caCertSecretRef"`
	} `json:"tls"`
	MutualTLSSecretRef *kubernetes.SecretRef    `json:"mutualTLSSecretRef"`
	APIKeySecretRef    *kubernetes.SecretKeyRef `json:"apiKeySecretRef"`
}

type resourceTemplate struct {
	WorkerDeploymentRef         reference `json:"workerDeploymentRef"`
	TemporalWorkerDeploymentRef reference `json:"temporalWorkerDeploymentRef"`
	// WorkerGroups and VersionStatuses limit which Deployments get a copy. If empty, all do.
	WorkerGroups    []string         `json:"workerGroups"`
	VersionStatuses []string         `json:"versionStatuses"`
	Template        *json.RawMessage `json:"template"`
}

type reference struct {
	Name string `json:"name"`
}

type keyReference struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

type objectReference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

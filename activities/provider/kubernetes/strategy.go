package kubernetes

import (
	"cmp"
	"encoding/json"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Strategy is that of a Kubernetes Deployment.
type Strategy struct {
	// Type is RollingUpdate, which is the default, or Recreate to stop every pod before the first new one starts.
	Type string `json:"type,omitempty"`
	// RollingUpdate bounds how many pods are added and missing meanwhile.
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// RollingUpdate has numbers of pods, or percentages such as 25%.
type RollingUpdate struct {
	// MaxSurge is how many pods may be added. The default is 25%.
	MaxSurge json.RawMessage `json:"maxSurge,omitempty"`
	// MaxUnavailable is how many pods may be missing. The default is 0.
	MaxUnavailable json.RawMessage `json:"maxUnavailable,omitempty"`
}

var podsOrPercent = regexp.MustCompile(`^(\d{1,6}|"(100|\d{1,2})%")$`)

func (s *Strategy) check(f *faults) {
	switch {
	case s == nil:
	case s.Type == string(appsv1.RecreateDeploymentStrategyType):
		if s.RollingUpdate != nil {
			f.addf("strategy.rollingUpdate", "cannot be used with the type Recreate; remove one of them")
		}
	case s.Type != "" && s.Type != string(appsv1.RollingUpdateDeploymentStrategyType):
		f.addf("strategy.type", "must be RollingUpdate or Recreate")
	case s.RollingUpdate != nil:
		const form = "must be a number of pods, or a percentage from 0%% to 100%%"
		surge, missing := s.RollingUpdate.MaxSurge, s.RollingUpdate.MaxUnavailable
		if surge != nil && !podsOrPercent.Match(surge) {
			f.addf("strategy.rollingUpdate.maxSurge", form)
		}
		if missing != nil && !podsOrPercent.Match(missing) {
			f.addf("strategy.rollingUpdate.maxUnavailable", form)
		}
		if isNone := func(n json.RawMessage) bool { return string(n) == "0" || string(n) == `"0%"` }; isNone(surge) && (missing == nil || isNone(missing)) {
			f.addf("strategy.rollingUpdate.maxUnavailable", "must be more than 0 while maxSurge is 0, or no pod could be replaced")
		}
	}
}

// ofDeployment gives nil its defaults too. By those, a restart onto a bad key costs the version no worker.
func (s *Strategy) ofDeployment() appsv1.DeploymentStrategy {
	s = cmp.Or(s, &Strategy{})
	if s.Type == string(appsv1.RecreateDeploymentStrategyType) {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	rolling := &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
	// Numbers and percentages decode, and what is not given keeps its default.
	text, _ := json.Marshal(cmp.Or(s.RollingUpdate, &RollingUpdate{}))
	_ = json.Unmarshal(text, rolling)
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: rolling}
}

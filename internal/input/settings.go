package input

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SpellSettings returns a provider's settings in the one spelling in which they are
// stored: text stays as it was typed, and the way a value was written never makes
// another build. It knows the built-in providers that check their own settings.
func SpellSettings(provider string, settings *yaml.Node) *yaml.Node {
	switch provider {
	case "kubernetes":
		return Retype(settings, kubernetesType)
	case "serverless":
		return Retype(settings, serverlessType)
	case "lambda", "cloudRun":
		return Retype(settings, plainType)
	}
	return settings
}

func plainType(route Route) Type {
	if route.Is("replicas") || route.Is("minReadySeconds") {
		return AsInteger
	}
	return AsText
}

func kubernetesType(route Route) Type {
	if route.Starts("pools", "*") {
		route = route[2:]
	}
	switch {
	case route.Is("scale", "min"), route.Is("scale", "max"), route.Is("scale", "draining"):
		return AsInteger
	case route.Is("strategy", "rollingUpdate", "*"):
		// It is a number or a percentage, and a percentage stays as it is.
		return AsInteger
	case route.Starts("template"):
		return InPodTemplate(route[1:])
	case route.Starts("attach"):
		return InManifest(route[1:])
	}
	return plainType(route)
}

var (
	taskQueueType = OneOf("workflow", "activity", "nexus")
	scalerType    = OneOf("no-sync", "rate-based")
	// computeTypes are those whose details are known to be text.
	computeTypes = []string{"aws-lambda", "aws-ecs", "gcp-cloud-run", "k8s", "subprocess"}
)

func serverlessType(route Route) Type {
	if !route.Starts("scalingGroups", "*") {
		return nil
	}
	switch inGroup := route[2:]; {
	case inGroup.Is("taskQueueTypes"):
		return taskQueueType
	case inGroup.Is("scaler", "type"):
		return scalerType
	case inGroup.Is("provider", "type"):
		return OneOf(computeTypes...)
	case inGroup.Starts("provider", "details") && slices.Contains(computeTypes, strings.ToLower(inGroup[1].Beside("type"))):
		return AsText
	}
	return nil
}

// RequireQuotes refuses a number or a boolean where the settings of kubernetes take text. It is for
// what goes through kubectl, which turns 1.10 into 1.1, 0755 into 493 and on into true.
func (r *Reader) RequireQuotes(settings *yaml.Node, at *Path) { r.requireQuotes(settings, at, nil) }

func (r *Reader) requireQuotes(n *yaml.Node, at *Path, route Route) {
	switch n.Kind {
	case yaml.MappingNode:
		for key, child := range Entries(n) {
			r.requireQuotes(child, at.Key(key.Value), append(route, Step{key.Value, n}))
		}
	case yaml.SequenceNode:
		for i, item := range n.Content {
			r.requireQuotes(item, at.index(i), route)
		}
	default:
		if n.Tag != tagString && retypeScalar(n, kubernetesType(route)).Tag == tagString && !isQuantity(route) {
			r.Fail(n, at, "is text, and kubectl may change what looks like a number or a boolean; put it in quotes")
		}
	}
}

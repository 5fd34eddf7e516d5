package serverless

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
)

// The server's scalers.
const (
	noSync    = "no-sync"
	rateBased = "rate-based"
)

var scalers = []string{noSync, rateBased}

// knownType is a type of compute whose details are checked before they are
// sent. The server ignores a key that it does not know and a value that is no
// string, so either slip would otherwise go unseen.
type knownType struct {
	scaler  string
	details []detail
}

type detail struct {
	key string
	// about describes the detail in the JSON Schema.
	about    string
	required bool
	// needs is a key that must be given if this one is.
	needs string
	// check may be nil. Its error never quotes the value, which can be a secret.
	check func(value string) error
}

var (
	role       = detail{key: "role", about: "The ARN of the IAM role that Temporal assumes.", check: ondemand.CheckRole}
	externalID = detail{key: "role_external_id", about: "The external id that the role's trust policy asks for.", needs: "role", check: ondemand.CheckExternalID}

	knownTypes = map[string]knownType{
		"aws-lambda": {scaler: noSync, details: []detail{
			{key: "arn", about: "The ARN of a published function version. It may not be unqualified or $LATEST.", required: true, check: checkFunctionARN},
			role, externalID,
		}},
		"aws-ecs": {scaler: rateBased, details: []detail{
			{
				key: "cluster", about: "The cluster's name or ARN.", required: true,
				check: matches(`[\w-]{1,255}|arn:aws[a-z-]*:ecs:[a-z0-9-]+:\d{12}:cluster/[\w-]+`, "a cluster's name or ARN"),
			},
			{
				key: "service", about: "The service's name or ARN.", required: true,
				check: matches(`[\w-]{1,255}|arn:aws[a-z-]*:ecs:[a-z0-9-]+:\d{12}:service/[\w/-]+`, "a service's name or ARN"),
			},
			{key: "region", about: "Required unless cluster is an ARN.", check: ondemand.CheckRegion},
			role, externalID,
		}},
		"gcp-cloud-run": {scaler: rateBased, details: []detail{
			{
				key: "project", about: "The project's id or number.", required: true,
				check: matches(`[a-z0-9][a-z0-9.:-]*`, "a project's id or number"),
			},
			{
				key: "region", about: "Such as us-central1.", required: true,
				check: matches(`[a-z]+(-[a-z0-9]+)+`, "a region, such as us-central1"),
			},
			{
				key: "worker_pool", about: "The pool's id.", required: true,
				check: matches(`[a-z]([a-z0-9-]{0,47}[a-z0-9])?`, "a pool's id: under 50 lower-case letters, digits and hyphens"),
			},
			{
				key: "service_account", about: "A service account's email address.",
				check: matches(`[^@\s/]+@[^@\s/]+`, "a service account's e-mail address"),
			},
		}},
		"k8s": {scaler: rateBased, details: []detail{
			{
				key: "namespace", about: "The Kubernetes namespace.", required: true,
				check: matches(`[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`, "the name of a Kubernetes namespace"),
			},
			{
				key: "deployment", about: "The Deployment's name.", required: true,
				check: matches(`[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?`, "the name of a Deployment"),
			},
			{key: "kubeconfig", about: "The content of a kubeconfig, not its path.", check: checkKubeconfig},
			{key: "context", about: "A context of that kubeconfig.", needs: "kubeconfig"},
		}},
		"subprocess": {scaler: noSync, details: []detail{
			{key: "command", about: "The program.", required: true},
			{key: "args", about: "One string, with commas between the arguments."},
			{key: "timeout", about: "How long the process runs, as in 30s.", check: checkTimeout},
		}},
	}
)

func checkDetails(f *faults, at string, p part) {
	known, ok := knownTypes[p.Type]
	var given map[string]json.RawMessage
	if !ok || json.Unmarshal(p.details(), &given) != nil {
		return
	}
	var keys []string
	values := map[string]api.Text{}
	for _, d := range known.details {
		keys = append(keys, d.key)
		raw, has := given[d.key]
		value, isText := asText(raw)
		switch field := at + "." + d.key; {
		case has && !isText:
			f.addf(field, "must be a string or {secret: NAME}%s", listHint(d.key))
		case value == api.Text{} && d.required:
			f.addf(field, "is required for type %s", p.Type)
		case value == api.Text{}:
		case d.needs != "" && given[d.needs] == nil:
			f.addf(field, "has no effect without %s; add that, or remove this", d.needs)
		case value.Secret == "" && d.check != nil:
			f.check(field, d.check(value.Literal))
		}
		values[d.key] = value
	}
	if cluster := values["cluster"].Literal; cluster != "" && !strings.HasPrefix(cluster, "arn:") && values["region"] == (api.Text{}) {
		f.addf(at+".region", "is required unless cluster is an ARN")
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if slices.Contains(keys, key) {
			continue
		}
		advice := "which has " + strings.Join(keys, ", ")
		if meant := input.Closest(key, keys); meant != "" {
			advice += fmt.Sprintf("; did you mean %q?", meant)
		}
		f.addf(at+input.Segment(key), "is not a detail of type %s, %s", p.Type, advice)
	}
}

func listHint(key string) string {
	if key == "args" {
		return ", with commas between the arguments"
	}
	return ""
}

func checkScaler(f *faults, field, computeType, scaler string) {
	if known, ok := knownTypes[computeType]; ok && scaler != known.scaler && (scaler == noSync || scaler == rateBased) {
		f.addf(field, "%s cannot scale compute of type %s; use %s, or leave the scaler out", scaler, computeType, known.scaler)
	}
}

func matches(pattern, what string) func(string) error {
	whole := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return func(value string) error {
		if !whole.MatchString(value) {
			return errors.New("must be " + what)
		}
		return nil
	}
}

var functionARN = regexp.MustCompile(`^arn:aws[a-z-]*:lambda:[a-z0-9-]+:\d{12}:function:[\w-]{1,64}(?::([\w$.-]{1,128}))?$`)

func checkFunctionARN(value string) error {
	const fix = "so the code could change under pinned workflows; publish a version and end the ARN in its number, as in :function:orders:7"
	switch match := functionARN.FindStringSubmatch(value); {
	case match == nil:
		return errors.New("must be the ARN of a function version, as in arn:aws:lambda:us-east-1:123456789012:function:orders:7")
	case match[1] == "":
		return errors.New("is unqualified, " + fix)
	case strings.HasPrefix(match[1], "$"):
		return errors.New("names $LATEST, " + fix)
	}
	return nil
}

// checkKubeconfig catches a path, which is what the name suggests.
func checkKubeconfig(value string) error {
	if !strings.Contains(value, "clusters") {
		return errors.New("must be the content of a kubeconfig, not its path; put the file in the secrets folder and write {secret: NAME}")
	}
	return nil
}

func checkTimeout(value string) error {
	if d, err := time.ParseDuration(value); err != nil || d <= 0 {
		return errors.New("must be a duration above zero, such as 30s")
	}
	return nil
}

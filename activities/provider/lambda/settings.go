package lambda

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	computepb "go.temporal.io/api/compute/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

const (
	at = "compute.lambda."
	// groupID names the one scaling group of a version.
	groupID = "default"
)

// settings publishes an AWS Lambda function version for each build, which Temporal invokes.
//
//schema:imageOrS3
type settings struct {
	// Function is the bare name of a function that exists.
	//
	//schema:pattern functionName
	Function string `json:"function"`
	// Region is the function's region, such as us-east-1.
	//
	//schema:type string
	Region string `json:"region"`
	// Image is an image in ECR. With a fixed tag or a digest, the build id may be left out.
	//
	//schema:type string null
	Image string `json:"image,omitempty"`
	// S3 is a zip file, in place of an image.
	S3 *s3Object `json:"s3,omitempty"`
	// Env holds environment variables. A literal value is stored in the history, so pass each
	// credential as {secret: NAME}.
	Env map[string]api.Text `json:"env,omitempty"`
	// InvokeRole is the ARN of the role that Temporal assumes to invoke the function.
	//
	//schema:type string
	InvokeRole string `json:"invokeRole"`
	// ExternalID is the external id that the role's trust policy asks for.
	ExternalID api.Text `json:"externalId"`
}

type s3Object struct {
	// Bucket is the bucket's name.
	Bucket string `json:"bucket"`
	// Key is the zip file's key.
	Key string `json:"key"`
	// Version is the object's version.
	Version string `json:"version,omitempty"`
}

var (
	// functionName has no room for a qualifier, so a name always means the whole function.
	functionName = regexp.MustCompile(`^[\w-]{1,64}$`)
	imageURI     = regexp.MustCompile(`^[\w.:-]+/[\w./-]+(:[\w.-]+)?(@sha256:[0-9a-f]{64})?$`)
	bucketName   = regexp.MustCompile(`^[\w.-]{3,63}$`)
	variableName = regexp.MustCompile(`^[a-zA-Z]\w+$`)
	// lambdaOwn are the variables that Lambda sets and lets nobody else set.
	lambdaOwn = regexp.MustCompile(`^(AWS_(DEFAULT_REGION|REGION|EXECUTION_ENV|ACCESS_KEY|ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)` +
		`|AWS_LAMBDA_(FUNCTION_(NAME|MEMORY_SIZE|VERSION)|INITIALIZATION_TYPE|LOG_(GROUP|STREAM)_NAME|RUNTIME_API)|LAMBDA_(TASK_ROOT|RUNTIME_DIR))$`)
)

// CheckSettings says what is wrong with the settings under compute.lambda,
// whatever the control plane. Its faults are [api.FieldError]s.
func CheckSettings(raw json.RawMessage) error {
	_, err := read(raw)
	return err
}

func read(raw json.RawMessage) (settings, error) {
	s, err := api.DecodeSettings[settings](api.ProviderLambda, raw)
	if err != nil {
		return s, err
	}
	return s, errors.Join(s.checkFunction(), fault("region", ondemand.CheckRegion(s.Region)), s.checkSource(), s.checkEnv(),
		fault("invokeRole", ondemand.CheckRole(s.InvokeRole)), s.checkExternalID())
}

// fault is nil if err is.
func fault(field string, err error) error {
	if err == nil {
		return nil
	}
	return faultf(field, "%v", err)
}

func faultf(field, format string, args ...any) error {
	return &api.FieldError{Field: at + field, Message: fmt.Sprintf(format, args...)}
}

func (s settings) checkFunction() error {
	switch {
	case s.Function == "":
		return faultf("function", "is required; name a function that exists")
	case !functionName.MatchString(s.Function):
		return faultf("function", "must be a function's bare name, with no ARN, version or alias; Tenure publishes the versions")
	}
	return nil
}

func (s settings) checkSource() error {
	switch {
	case s.Image == "" && s.S3 == nil:
		return faultf("image", "is required, or else s3: {bucket, key} for a function that runs a zip file")
	case s.Image != "" && s.S3 != nil:
		return faultf("s3", "cannot go with image; a function runs one or the other")
	case s.S3 == nil && !imageURI.MatchString(s.Image):
		return faultf("image", "must be an image in ECR, as in 123456789012.dkr.ecr.us-east-1.amazonaws.com/orders:1.4.0")
	case s.S3 == nil:
		return nil
	case !bucketName.MatchString(s.S3.Bucket):
		return faultf("s3.bucket", "must be a bucket's name, with no s3:// before it")
	case s.S3.Key == "" || len(s.S3.Key) > 1024:
		return faultf("s3.key", "must be the zip file's key, of 1 to 1,024 bytes")
	}
	return nil
}

func (s settings) checkEnv() error {
	if err := api.CheckEnv(at+"env", s.Env); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		switch {
		case !variableName.MatchString(name):
			return faultf("env."+name, "is not a name that Lambda accepts; start with a letter, and use two characters or more")
		case lambdaOwn.MatchString(name):
			return faultf("env."+name, "is set by Lambda; remove it")
		case name == claimVariable || strings.HasPrefix(name, shadowPrefix):
			return faultf("env."+name, "is set by Tenure; use another name")
		}
	}
	return nil
}

func (s settings) checkExternalID() error {
	switch {
	case s.ExternalID.Secret != "":
		return fault("externalId", protocol.CheckSecretName(s.ExternalID.Secret))
	case s.ExternalID.Literal == "":
		return faultf("externalId", "is required; give the id that the trust policy of invokeRole asks for")
	}
	return fault("externalId", ondemand.CheckExternalID(s.ExternalID.Literal))
}

func (s settings) checkSecrets(dir secrets.Dir) error {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if secret := s.Env[name].Secret; secret != "" && dir.Check(secret) != nil {
			return fault("env."+name, dir.Check(secret))
		}
	}
	if s.ExternalID.Secret != "" {
		return fault("externalId", dir.Check(s.ExternalID.Secret))
	}
	return nil
}

func (s settings) place() string { return s.Region + "/" + s.Function }

// source identifies where the code comes from.
func (s settings) source() string {
	if s.S3 != nil {
		return digest.Of("s3", s.S3.Bucket, s.S3.Key, s.S3.Version)[:sourceDigits]
	}
	return digest.Of("image", s.Image)[:sourceDigits]
}

// resolve reads the secrets.
func (s settings) resolve(dir secrets.Dir, hidden *secrets.Values) (env variables, externalID string, err error) {
	env = variables{}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if env[name], err = dir.Text(s.Env[name], hidden); err != nil {
			return nil, "", err
		}
	}
	if externalID, err = dir.Text(s.ExternalID, hidden); err != nil {
		return nil, "", err
	}
	return env, externalID, provider.Permanent(fault("externalId", ondemand.CheckExternalID(externalID)))
}

// details are what Temporal needs to invoke a function.
type details struct {
	ARN        string `json:"arn"`
	Role       string `json:"role"`
	ExternalID string `json:"role_external_id"`
}

func (s settings) groups(arn, externalID string) ondemand.Groups {
	// Strings always have a JSON form.
	data, _ := json.Marshal(details{ARN: arn, Role: s.InvokeRole, ExternalID: externalID})
	return ondemand.Groups{groupID: {
		Provider: &computepb.ComputeProvider{Type: "aws-lambda", Details: ondemand.Payload(data)},
		Scaler:   &computepb.ComputeScaler{Type: "no-sync", Details: ondemand.Payload([]byte("{}"))},
	}}
}

// invoked returns the ARN that a group invokes, or "" if it names none.
func invoked(group *computepb.ComputeConfigScalingGroup) string {
	var d details
	if json.Unmarshal(group.GetProvider().GetDetails().GetData(), &d) != nil {
		return ""
	}
	return d.ARN
}

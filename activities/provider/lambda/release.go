package lambda

import (
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awslambda "github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
)

// What every worker is told.
const (
	addressVariable    = "TEMPORAL_ADDRESS"
	namespaceVariable  = "TEMPORAL_NAMESPACE"
	deploymentVariable = "TEMPORAL_DEPLOYMENT_NAME"
	buildVariable      = "TEMPORAL_WORKER_BUILD_ID"
)

// release is the function version that a build should have.
type release struct {
	mark
	settings settings
	env      variables
	// address is for a function that ends up with no TEMPORAL_ADDRESS.
	address string
	// pinned is the CodeSha256 that it must have, or empty if the source decides.
	pinned string
	// runtime is what [runtimeOf] must give, or empty if the function decides.
	runtime string
}

// newRelease takes the build's function versions, newest first.
func newRelease(w provider.Workload, s settings, owner string, env variables, address string, existing []version) release {
	r := release{
		mark:     mark{owner: owner, source: s.source(), restarts: w.Restarts, buildID: w.BuildID},
		settings: s, env: maps.Clone(env), address: address,
	}
	r.env[namespaceVariable], r.env[deploymentVariable], r.env[buildVariable] = w.Namespace, w.Deployment, w.BuildID
	if w.Fresh {
		return r
	}
	if i := slices.IndexFunc(existing, func(v version) bool { return v.source == r.source }); i >= 0 {
		// The answer that held the artifact may have been lost, and a worker may have run since.
		r.pinned, r.runtime = existing[i].code, existing[i].runtime
	}
	if before, code, ok := strings.Cut(w.Artifact, r.source+":"); ok {
		r.pinned, r.runtime = code, cmp.Or(strings.TrimSuffix(before, runtimeSeparator), r.runtime)
	}
	return r
}

func (r release) buildKey() string { return buildKey(r.owner, r.buildID) }

func (r release) settingsKey() string {
	parts := []string{r.String()}
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		parts = append(parts, name, r.env[name])
	}
	return digest.Of(parts...)
}

// matches reports whether the version was published with this release's settings.
func (r release) matches(v version) bool {
	return v.mark == r.mark && v.claim.settings == r.settingsKey()
}

// find returns the version that already is this release with the given code.
func (r release) find(existing []version, code string) (version, bool) {
	i := slices.IndexFunc(existing, func(v version) bool { return r.matches(v) && v.code == code })
	if i < 0 {
		return version{}, false
	}
	return existing[i], true
}

// isStaged reports whether $LATEST has this release's variables.
func (r release) isStaged(latest variables) bool {
	return latest.claim().settings == r.settingsKey() && latest.holds(r.env)
}

// stage returns the variables that $LATEST must get.
func (r release) stage(latest variables) variables {
	env := maps.Clone(r.env)
	if _, given := env[addressVariable]; !given && latest.own()[addressVariable] == "" && r.address != "" {
		env[addressVariable] = r.address
	}
	return latest.with(env, claim{build: r.buildKey(), settings: r.settingsKey(), nonce: rand.Text()[:8]})
}

// imageDigest matches the CodeSha256 of an image. That of a zip file is in base64.
var imageDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// upload asks for a pinned image by its digest, so that a moved tag does no harm.
func (r release) upload() *awslambda.UpdateFunctionCodeInput {
	if s3 := r.settings.S3; s3 != nil {
		in := &awslambda.UpdateFunctionCodeInput{S3Bucket: &s3.Bucket, S3Key: &s3.Key}
		if s3.Version != "" {
			in.S3ObjectVersion = &s3.Version
		}
		return in
	}
	image := r.settings.Image
	if imageDigest.MatchString(r.pinned) {
		repository, _, _ := strings.Cut(image, "@")
		// A colon before the last slash belongs to the registry's port.
		if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
			repository = repository[:colon]
		}
		image = repository + "@sha256:" + r.pinned
	}
	return &awslambda.UpdateFunctionCodeInput{ImageUri: aws.String(image)}
}

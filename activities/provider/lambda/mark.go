package lambda

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/tenure/tenure/activities/provider/internal/digest"
)

const sourceDigits = 12

// mark is the description of a function version that Tenure published. It is
// given with the publish, so unlike a variable it is not copied to a version
// that somebody publishes by hand. Its form is frozen.
type mark struct {
	owner, source string
	restarts      int
	buildID       string
}

var (
	markForm = regexp.MustCompile(`^tenure/1 owner=([0-9a-f]{32}) source=([0-9a-f]{12}) restarts=(\d{1,9}) build=(\S+)$`)
	// versionNumber matches neither $LATEST, nor an alias, nor the empty qualifier.
	versionNumber = regexp.MustCompile(`^[1-9]\d{0,17}$`)
)

func (m mark) String() string {
	return fmt.Sprintf("tenure/1 owner=%s source=%s restarts=%d build=%s", m.owner, m.source, m.restarts, m.buildID)
}

// version is a published function version that carries a mark.
type version struct {
	mark
	number int64
	arn    string
	// code is its CodeSha256, and runtime is [runtimeOf] it.
	code, runtime string
	// claim is that under which it was published.
	claim claim
	// timeout is in seconds.
	timeout int32
}

func readVersion(config types.FunctionConfiguration) (v version, marked bool) {
	match := markForm.FindStringSubmatch(aws.ToString(config.Description))
	if match == nil || !versionNumber.MatchString(aws.ToString(config.Version)) {
		return v, false
	}
	v.mark = mark{owner: match[1], source: match[2], buildID: match[4]}
	// Both have matched as short runs of digits.
	v.restarts, _ = strconv.Atoi(match[3])
	v.number, _ = strconv.ParseInt(*config.Version, 10, 64)
	v.arn, v.code, v.timeout = aws.ToString(config.FunctionArn), aws.ToString(config.CodeSha256), aws.ToInt32(config.Timeout)
	v.claim, v.runtime = variablesOf(&config).claim(), runtimeOf(&config)
	return v, true
}

func (v version) qualifier() string { return strconv.FormatInt(v.number, 10) }

// artifact says which code the source gave, and how the function ran it.
func (v version) artifact() string { return v.runtime + runtimeSeparator + v.source + ":" + v.code }

// runtimeSeparator is in no CodeSha256. An artifact of release v0.1.0 lacks it, and what comes before it.
const runtimeSeparator = "@"

// runtimeOf sums up those of a function's settings that decide, beside its package, which code runs.
func runtimeOf(config *types.FunctionConfiguration) string {
	parts := []string{string(config.Runtime), aws.ToString(config.Handler)}
	for _, layer := range config.Layers {
		parts = append(parts, aws.ToString(layer.Arn))
	}
	if response := config.ImageConfigResponse; response != nil && response.ImageConfig != nil {
		image := response.ImageConfig
		parts = append(parts, fmt.Sprintf("%q %q %q", image.EntryPoint, image.Command, aws.ToString(image.WorkingDirectory)))
	}
	return digest.Of(parts...)[:sourceDigits]
}

// buildKey identifies a build among all that share a function.
func buildKey(owner, buildID string) string { return digest.Of(owner, buildID) }

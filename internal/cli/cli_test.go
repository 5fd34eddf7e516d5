package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

// run calls the CLI in this process, cut off from the user's own settings.
func run(args ...string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = Main(append(args, "--disable-config-file", "--disable-config-env"), strings.NewReader(""), &out, &errOut)
	return code, out.String(), errOut.String()
}

var quoted = regexp.MustCompile(`"[^"]*"`)

func commands() []*cobra.Command {
	return slices.DeleteFunc(new(app).root().Commands(), func(cmd *cobra.Command) bool { return !cmd.IsAvailableCommand() })
}

func TestABadCallIsExit2AndReachesNoServer(t *testing.T) {
	address := deafAddress(t)
	for line, want := range map[string]string{
		"aply":                                   "Did you mean this?\n   apply",
		"help nope":                              `unknown command "nope"`,
		"status --colour":                        "unknown flag: --colour\n  See 'tenure status --help'.",
		"status -o yaml":                         "--output must be text or json",
		"status a b":                             `unexpected argument "b"`,
		"status a.b":                             `NAME: "a.b" contains '.'`,
		"status --namespace=":                    "--namespace is empty",
		"status --grpc-meta token":               "--grpc-meta takes KEY=VALUE",
		"status --tls-ca-path=a --tls-ca-data=b": "not both",
		"status --tls-cert-path missing.pem":     "invalid TLS config",
		"pause":                                  "missing NAME",
		"pause orders --if-revision=-1":          "--if-revision cannot be negative",
		"pause orders --if-revision=seven":       "--if-revision",
		"pause orders --reason=" + strings.Repeat("x", 9000): "--reason: ",
		"retire orders":                                 "missing BUILD",
		"rollback orders --to=":                         "--to is empty",
		"rollback orders --to=v1:x":                     "--to: ",
		"retry orders --build-id=v/1":                   "the build id: ",
		"promote orders --timeout=1m":                   "add --wait",
		"promote orders --wait --timeout=-1s":           "--timeout cannot be negative",
		"promote orders --wait --timeout=30":            `"30" has no unit`,
		"promote orders --timeout=1d":                   "add --wait",
		"delete orders --orphan --force":                "--force: cannot go with orphan",
		"wait orders --for=Done":                        "use one of Starting, ",
		"apply":                                         "name the spec with -f",
		"apply orders.yaml":                             "name the spec with -f",
		"apply -f=- --build-id=":                        "--build-id is empty",
		"apply -f=- --build-id=v:1":                     "--build-id: ",
		"apply -f=- --sequence=-2":                      "--sequence cannot be negative",
		"apply -f missing.yaml":                         "missing.yaml: cannot read the spec: no such file",
		"apply -f testdata":                             "testdata: cannot read the spec: is a directory",
		"serve --providers=process,lamda":               `no provider "lamda"; it has cloudRun, external, kubernetes, lambda, process, serverless`,
		"serve --providers=":                            "--providers is empty",
		"serve --log-level=loud":                        "--log-level must be",
		"serve --max-versions=1":                        "--max-versions must be at least 2",
		"serve --rate-factor=0":                         "--rate-factor must be from 0.25 to 1000",
		"serve --secrets-dir=missing":                   "--secrets-dir: missing is not a folder",
		"dev --port=70000 --ui-port=0":                  "between 0 and 65535",
		"dev --port=0 --ui-port=0 --dynamic-config=x=1": "no such setting",
		"completion":                                    "bash, zsh, fish, powershell",
		"completion tcsh":                               "bash, zsh, fish, powershell",
		"version now":                                   `unexpected argument "now"`,
	} {
		code, stdout, stderr := run(append(strings.Fields(line), "--address", address)...)
		assert.Equal(t, exitBadCall, code, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
		assert.NotContains(t, stderr, "Cannot connect", line)
	}
	assert.NoDirExists(t, ".tenure")
}

func TestEveryCommandHasHelpWithExamplesThatParse(t *testing.T) {
	require.Len(t, commands(), 31)
	for _, cmd := range commands() {
		code, stdout, _ := run(cmd.Name(), "--help")
		assert.Equal(t, exitOK, code)
		assert.Contains(t, stdout, "Examples:\n  tenure "+cmd.Name())
		for example := range strings.Lines(cmd.Example) {
			if _, piped, ok := strings.Cut(example, " | "); ok {
				example = piped
			}
			example, _, _ = strings.Cut(example, " > ")
			words := strings.Fields(quoted.ReplaceAllString(example, "text"))
			fresh, rest, err := new(app).root().Find(words[1:])
			require.NoError(t, err, example)
			require.NoError(t, fresh.ParseFlags(rest), example)
			assert.NoError(t, fresh.ValidateArgs(fresh.Flags().Args()), example)
		}
	}
}

func TestEveryDurationFlagTakesDays(t *testing.T) {
	var seen int
	takesDays := func(flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			seen++
			require.NoError(t, flag.Value.Set("2d"), flag.Name)
			assert.Equal(t, "48h", flag.Value.String(), flag.Name)
		}
	}
	for todo := []*cobra.Command{new(app).root()}; len(todo) > 0; todo = append(todo[1:], todo[0].Commands()...) {
		todo[0].LocalFlags().VisitAll(takesDays)
	}
	assert.Positive(t, seen)
}

func TestCompletionPrintsAScript(t *testing.T) {
	code, stdout, _ := run("completion", "bash")
	assert.Equal(t, exitOK, code)
	assert.Contains(t, stdout, "__start_tenure")
}

func TestTheMostUrgentOutcomeGivesTheExitCode(t *testing.T) {
	superseded := fmt.Errorf("rollout %w", starter.ErrSuperseded)
	timedOut := &exitError{code: exitTimedOut}
	for _, tc := range []struct {
		errs []error
		want int
	}{
		{nil, 0},
		{[]error{starter.ErrNotFound}, 1},
		{[]error{&api.Refusal{Code: api.RefusedCondition}}, 1},
		{[]error{&api.Refusal{Code: api.RefusedExpired}}, 1},
		{[]error{&api.Refusal{Code: api.RefusedInvalid}}, 2},
		{[]error{&api.Refusal{Code: api.RefusedSequence}}, 3},
		{[]error{nil, superseded}, 3},
		{[]error{superseded, starter.ErrOutcomeUnknown}, 1},
		{[]error{superseded, timedOut}, 4},
		{[]error{superseded, errors.Join(timedOut, starter.ErrFailed)}, 1},
		{[]error{starter.ErrFailed, &api.FieldError{}}, 2},
		{[]error{&api.FieldError{}, &starter.UnavailableError{}}, 5},
	} {
		a := &app{stderr: newStream(io.Discard)}
		a.root()
		assert.Equal(t, tc.want, a.report(errors.Join(tc.errs...)), "%v", tc.errs)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAResultThatIsLostIsNoSuccess(t *testing.T) {
	var stderr strings.Builder
	assert.Equal(t, exitFailed, Main([]string{"version"}, nil, fullDisk{}, &stderr))
	assert.Contains(t, stderr.String(), "no space left")
}

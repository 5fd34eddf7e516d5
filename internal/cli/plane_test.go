package cli

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestBadOperatorFlagsAreExit2AndShowNoSecret(t *testing.T) {
	address, dir := deafAddress(t), t.TempDir()
	refused := func(line, want string) {
		code, stdout, stderr := run(append(strings.Fields(line), "--address", address)...)
		assert.Equal(t, exitBadCall, code, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
		assert.NotContains(t, stderr, "hunter", line)
	}
	for line, want := range map[string]string{
		"serve --http-address 9090":                                                         "must be HOST:PORT",
		"serve --http-address 127.0.0.1:70000":                                              "must be HOST:PORT",
		"serve --log-format xml":                                                            "--log-format must be text or json",
		"serve --webhook-url hooks.example/hunter2":                                         "--webhook-url is not a URL",
		"serve --webhook-url https://hooks.example/%hunter2":                                "--webhook-url is not a URL",
		"serve --prometheus-url ftp://me:hunter2@host":                                      "--prometheus-url is not a URL",
		"status --codec-endpoint me:hunter2@host":                                           "the codec endpoint is not a URL",
		"status --codec-auth hunter2":                                                       "nothing would be encrypted",
		"status --codec-header hunter2 --codec-endpoint http://" + address:                  "--codec-header takes KEY=VALUE",
		"status --api-key hunter2 --api-key-file key":                                       "not both",
		"status --api-key-file missing":                                                     "--api-key-file: open missing",
		"status --api-key-file " + writeFile(t, filepath.Join(dir, "empty"), "\n"):          "must hold the key",
		"status --api-key-file " + writeFile(t, filepath.Join(dir, "two"), "hunter2\nmore"): "must hold the key",
	} {
		refused(line, want)
	}
	t.Setenv(webhookVariable, "hunter2")
	refused("serve", "TENURE_WEBHOOK_URL is not a URL")
}

func TestATakenHTTPAddressStopsServeBeforeItCallsTemporal(t *testing.T) {
	taken := deafAddress(t)
	code, _, stderr := run("serve", "--address", taken, "--http-address", taken)
	assert.Equal(t, exitFailed, code)
	assert.Contains(t, stderr, "--http-address: listen tcp "+taken)
}

// fadingTemporal answers serve's first question, and not the worker's.
type fadingTemporal struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (fadingTemporal) DescribeNamespace(context.Context, *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

func (fadingTemporal) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	return nil, status.Error(codes.DeadlineExceeded, "too late")
}

func TestAServerThatGoesAwayWhileServeStartsIsExit5(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(server, fadingTemporal{})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)

	code, stdout, stderr := run("serve", "--address", listener.Addr().String())
	assert.Equal(t, exitNoAnswer, code)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "Temporal does not answer at "+listener.Addr().String())
}

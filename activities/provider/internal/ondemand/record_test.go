package ondemand

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/internal/testing/ondemandtest"
)

// forgetful leaves the compute config out of its next descriptions.
type forgetful struct {
	*ondemandtest.Temporal
	lapses int
}

func (f *forgetful) DescribeWorkerDeploymentVersion(
	ctx context.Context, req *workflowservice.DescribeWorkerDeploymentVersionRequest, opts ...grpc.CallOption,
) (*workflowservice.DescribeWorkerDeploymentVersionResponse, error) {
	resp, err := f.Temporal.DescribeWorkerDeploymentVersion(ctx, req, opts...)
	if err == nil && f.lapses > 0 {
		f.lapses--
		resp.WorkerDeploymentVersionInfo.ComputeConfig = nil
	}
	return resp, err
}

func TestConfigThatOneDescriptionLacksIsNotTakenForGone(t *testing.T) {
	temporal := &forgetful{Temporal: ondemandtest.New()}
	c := New(temporal, "mine")
	c.Limiter.SetLimit(rate.Inf)
	require.NoError(t, c.Ensure(t.Context(), full(v1), one(`{"arn": "orders"}`), nil))

	temporal.lapses = 1
	_, _, err := c.Validate(t.Context(), v1)
	require.NoError(t, err)

	temporal.lapses = configTries
	_, _, err = c.Validate(t.Context(), v1)
	require.ErrorContains(t, err, "has no compute config")

	require.NoError(t, c.Idle(t.Context(), v1))
	temporal.lapses = 1
	_, err = c.Remove(t.Context(), v1)
	require.NoError(t, err)
	require.Empty(t, stored(temporal.Temporal))
}

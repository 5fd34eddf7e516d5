package stories

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"

	"github.com/tenure/tenure/api"
)

type versionSummary = deploymentpb.WorkerDeploymentInfo_WorkerDeploymentVersionSummary

// moments are the times at which the proxy did something.
type moments struct {
	mu    sync.Mutex
	times []time.Time
}

func (m *moments) add() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.times = append(m.times, time.Now())
}

func (m *moments) all() []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.times)
}

func TestCountThatFailsOrNeverAnswersIsNotZero(t *testing.T) {
	s := begin(t)
	inject(s.proxy, func(context.Context, *countRequest, func() (*countResponse, error)) (*countResponse, error) {
		return nil, errInjected
	})
	s.apply(spec{build: "v1", rollout: manual})
	s.apply(spec{build: "v2"})

	v1 := s.awaitWaitingFor("v1", "the database is on fire")
	require.Contains(t, v1.WaitingFor, "a count of its pinned workflows")
	require.Nil(t, v1.Pinned)
	s.tempt()
	s.requireRetained("v1")

	inject(s.proxy, func(ctx context.Context, _ *countRequest, _ func() (*countResponse, error)) (*countResponse, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	s.awaitWaitingFor("v1", "deadline exceeded")
	s.probe()
	s.requireRetained("v1")

	s.proxy.heal()
	s.awaitRetired("v1")
}

func TestRefusedDeleteKeepsTheCompute(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1", rollout: manual})
	lingerer := s.startOwnWorker("v1")
	s.awaitWorkers("v1", 2)
	s.apply(spec{build: "v2"})

	s.awaitWaitingFor("v1", "it still lists pollers")
	s.outlastPollers()
	s.tempt()
	require.Equal(t, []int{lingerer.cmd.Process.Pid}, s.workers("v1"))
	require.Empty(t, s.proxy.accepted("delete"))
	s.requireVersions("v1", "v2")
	require.True(t, s.hasCompute("v1"))

	lingerer.kill()
	s.awaitRetired("v1")
}

func TestDeleteIsRememberedUntilItIsConfirmed(t *testing.T) {
	s := begin(t)
	var failed, answerLost, computeKept atomic.Bool
	inject(s.proxy, func(_ context.Context, _ *deleteRequest, forward func() (*deleteResponse, error)) (*deleteResponse, error) {
		if !failed.Swap(true) {
			return nil, errInjected
		}
		resp, err := forward()
		if err == nil && !answerLost.Swap(true) {
			return nil, errInjected
		}
		computeKept.Store(s.hasCompute("v1"))
		return resp, err
	})
	s.apply(spec{build: "v1", rollout: manual})
	s.apply(spec{build: "v2"})

	s.awaitRetired("v1")
	require.Equal(t, []string{"delete v1", "delete v1"}, s.proxy.accepted("delete"), "the delete whose answer was lost, and its confirmation")
	require.True(t, computeKept.Load(), "the compute went before the delete was confirmed")
	require.Contains(t, fmt.Sprint(s.events(api.EventWarning)), "DeleteVersion failed for v1: the database is on fire")
}

func TestVersionThatNeverGoesHoldsUpNoOther(t *testing.T) {
	s := begin(t)
	var failed moments
	inject(s.proxy, func(_ context.Context, req *deleteRequest, forward func() (*deleteResponse, error)) (*deleteResponse, error) {
		if req.GetDeploymentVersion().GetBuildId() != "v1" {
			return forward()
		}
		failed.add()
		return nil, errInjected
	})
	for _, build := range []string{"v1", "v2"} {
		s.apply(spec{build: build, rollout: manual})
	}
	s.apply(spec{build: "v3"})

	s.awaitRetired("v2")
	s.awaitWaitingFor("v1", "the database is on fire")
	s.await("eight attempts", func() error { return expect(len(failed.all()) >= 8, "they were at %v", failed.all()) })
	attempts := failed.all()
	for i := 2; i < len(attempts); i++ {
		// Tenure counts from when it heard of the first failure, which was before the second attempt.
		pause := max(time.Second, attempts[i-1].Sub(attempts[1])/4)
		require.GreaterOrEqual(t, attempts[i].Sub(attempts[i-1]), pause, "pause before attempt %d", i+1)
	}
	s.requireVersions("v1", "v3")
	require.True(t, s.hasCompute("v1"))

	s.proxy.heal()
	s.awaitRetired("v1")
}

func TestDemotedVersionThatShowsInactiveOrMissingIsLeftAlone(t *testing.T) {
	s := begin(t)
	isV1 := func(v *versionSummary) bool { return v.GetDeploymentVersion().GetBuildId() == "v1" }
	s.apply(spec{build: "v1"})
	s.proxy.distort(func(d *description) {
		for _, v := range d.GetWorkerDeploymentInfo().GetVersionSummaries() {
			if isV1(v) && (v.GetStatus() == draining || v.GetStatus() == drained) {
				v.Status, v.FirstActivationTime, v.DrainageInfo = inactive, nil, nil
			}
		}
	})
	// With no delay and nothing pinned, doubt alone protects v1.
	s.apply(spec{build: "v2", retire: noDelays})

	s.awaitWaitingFor("v1", "it had traffic, yet shows as Inactive")
	s.tempt()
	s.requireRetained("v1")

	s.proxy.distort(func(d *description) {
		d.WorkerDeploymentInfo.VersionSummaries = slices.DeleteFunc(d.WorkerDeploymentInfo.VersionSummaries, isV1)
	})
	s.awaitWaitingFor("v1", "the deployment does not list this version")
	s.tempt()
	s.requireRetained("v1")

	s.proxy.heal()
	s.awaitRetired("v1")
}

func TestPropagationThatNeverEndsIsBoundedAndReported(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	s.proxy.distort(func(d *description) {
		if info := d.GetWorkerDeploymentInfo(); info.GetRoutingConfig().GetCurrentDeploymentVersion().GetBuildId() == "v2" {
			info.RoutingConfigUpdateState = enumspb.ROUTING_CONFIG_UPDATE_STATE_IN_PROGRESS
		}
	})
	inject(s.proxy, func(_ context.Context, _ *queueRequest, forward func() (*queueResponse, error)) (*queueResponse, error) {
		resp, err := forward()
		if info := resp.GetVersioningInfo(); info != nil {
			info.CurrentDeploymentVersion = &deploymentpb.WorkerDeploymentVersion{DeploymentName: s.name, BuildId: "v1"}
		}
		return resp, err
	})

	status := s.apply(spec{build: "v2"})
	require.Equal(t, api.PhaseReady, status.Phase)
	require.Contains(t, fmt.Sprint(status.Warnings), "has not confirmed that every task queue has the change")
	s.requireRouted("current v1", "current v2")
	require.Equal(t, "v2", s.order())
}

func TestPropagationThatIsOnlyMisreportedIsReadBackFromTheQueues(t *testing.T) {
	s := begin(t)
	s.proxy.distort(func(d *description) {
		if info := d.GetWorkerDeploymentInfo(); info.GetRoutingConfig().GetCurrentDeploymentVersion() != nil {
			info.RoutingConfigUpdateState = enumspb.ROUTING_CONFIG_UPDATE_STATE_IN_PROGRESS
		}
	})

	require.Equal(t, api.PhaseReady, s.apply(spec{build: "v1"}).Phase)
	require.Contains(t, fmt.Sprint(s.events(api.EventWarning)), "every task queue has it")
	s.requireRouted("current v1")
	require.Equal(t, "v1", s.order())
}

func TestRampThatArrivesAfterItsAbortCannotLand(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	late := make(chan func() (*rampResponse, error), 1)
	inject(s.proxy, func(_ context.Context, _ *rampRequest, forward func() (*rampResponse, error)) (*rampResponse, error) {
		select {
		case late <- forward:
		default:
		}
		return nil, errInjected
	})
	// The pin keeps v2's record, so that nothing but the fence can stop the ramp.
	s.submit(spec{build: "v2", rollout: halfAndWait})
	s.await("the ramp", func() error { return expect(len(late) == 1, "none was sent") })
	s.pin("v2")
	s.steer("abort")

	_, err := (<-late)()
	require.ErrorContains(t, err, "conflict token mismatch")
	s.requireRouting("v1")
}

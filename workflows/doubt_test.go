package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/api"
)

func TestDoubtRetains(t *testing.T) {
	for _, tc := range []struct {
		name, call string
		err        error
		reason     string
	}{
		{"the count fails", "Count", serviceerror.NewUnavailable("visibility is down"), "a count of its pinned workflows: visibility is down"},
		{"the count has no answer", "Count", errNoAnswer, "a count of its pinned workflows: the answer from Temporal is empty"},
		{"the describe fails", "Describe", serviceerror.NewInternal("shard lost"), "Temporal to describe the deployment: shard lost"},
		{"the provider fails", "Observe", errors.New("forbidden"), "its provider to show its workers: forbidden"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := superseded(t)
			s.failing(tc.call, tc.err)
			s.apply("v2", manual)
			s.run(afterLunch)
			s.intact("v1")
			require.Equal(t, tc.reason, s.version("v1").WaitingFor)

			s.fail = nil
			s.untilGone(20*time.Minute, "v1")
		})
	}
}

func TestUnknownStatusRetains(t *testing.T) {
	s := superseded(t)
	s.distort = func(build string, status *enumspb.WorkerDeploymentVersionStatus) bool {
		if build == "v1" {
			*status = 99
		}
		return false
	}
	s.promoteV2()
	s.run(afterLunch)
	s.intact("v1")
	require.Equal(t, api.StateUnknown, s.version("v1").State)
}

func TestJustDemotedVersionSurvivesAConfusedDescribe(t *testing.T) {
	type status = enumspb.WorkerDeploymentVersionStatus
	for label, tc := range map[string]struct {
		distort func(*status) (omit bool)
		reason  string
	}{
		"it shows Inactive":      {func(s *status) bool { *s = inactive; return false }, "it had traffic, yet shows as Inactive"},
		"it still shows Current": {func(s *status) bool { *s = current; return false }, "routing does not name it"},
		"it is missing":          {func(*status) bool { return true }, "does not list this version"},
	} {
		t.Run(label, func(t *testing.T) {
			s := newSim(t)
			s.release("v1")
			s.distort = func(build string, st *status) bool { return build == "v1" && s.current == "v2" && tc.distort(st) }
			s.release("v2", noBake, noDelays)
			s.run(10 * time.Minute)
			s.intact("v1")
			require.Contains(t, s.version("v1").WaitingFor, tc.reason)

			s.distort = nil
			s.untilGone(20*time.Minute, "v1")
		})
	}
}

func TestOneNotFoundFromBothCallsIsNotGone(t *testing.T) {
	s := newSim(t)
	s.release("v1")
	s.release("v2", noBake, noDelays)
	s.run(time.Second)
	s.distort = func(build string, _ *enumspb.WorkerDeploymentVersionStatus) bool { return build == "v1" }
	s.failing("DescribeVersion v1", serviceerror.NewNotFound("not found"))
	s.do(api.CommandProbe, nil)
	s.run(2 * time.Second)
	require.Equal(t, "Temporal to confirm that its record is gone", s.version("v1").WaitingFor)
	s.distort, s.fail = nil, nil
	s.run(time.Minute)
	s.intact("v1")
}

func TestOneNotFoundForTheDeploymentChangesNothing(t *testing.T) {
	s := newSim(t)
	s.release("v1")
	s.run(time.Minute)
	s.failing("Describe", serviceerror.NewNotFound("not found"))
	s.do(api.CommandProbe, nil)
	s.run(time.Second)
	s.fail = nil
	s.run(time.Hour)
	require.Equal(t, api.PhaseReady, s.status().Phase)
	require.Empty(t, s.events(api.EventRoutingChanged))
}

func TestCountThatLayUnreadPermitsNothing(t *testing.T) {
	s := superseded(t)
	s.run(time.Second)
	s.once("CountPinnedWorkflows", mishap{slowAnswer: 2 * time.Minute})
	s.apply("v2", runs(settings{Silent: true}))
	s.run(time.Second)
	s.pin("v1")
	s.run(10 * time.Minute)
	require.NotContains(t, s.writes, "ScaleDown v1")
}

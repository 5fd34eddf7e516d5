package stories

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/testing/fakecloudrun"
)

// startCloudRun gives the next control plane a Cloud Run of the story's own.
func (s *story) startCloudRun() *fakecloudrun.Server {
	cloud, err := fakecloudrun.Start(fakecloudrun.Options{Delay: 200 * time.Millisecond, PageSize: 1})
	require.NoError(s.t, err)
	s.t.Cleanup(cloud.Close)
	s.serveFlags = append(s.serveFlags, "--providers", api.ProviderCloudRun, "--cloud-run-endpoint", cloud.Endpoint())
	return cloud
}

// workerImage is the test worker with the flags built in.
func (s *story) workerImage(flags ...string) fakecloudrun.Image {
	return fakecloudrun.Image{Command: append(append([]string{workerBinary}, s.workerFlags(s.queue)...), flags...)}
}

// applyOnCloudRun applies a build of the image orders:BUILD, and waits.
func (s *story) applyOnCloudRun(want int, project, build string) api.Status {
	s.t.Helper()
	file := s.write(build+".yaml", fmt.Sprintf(
		"name: %s\nbuildId: %s\ntaskQueues: [%s]\ncompute: {cloudRun: {project: %s, region: us-central1, image: 'orders:%[2]s'}}\nrollout: {bake: 0s}\nretire: {%[5]s}\n",
		s.name, build, s.queue, project, noDelays), 0o600)
	return decode[api.Status](s, s.tenure(want, "apply", "--wait", "-f", file))
}

func TestCloudRunBuildsServeInTurnAndLeaveNothing(t *testing.T) {
	s := prepare(t)
	cloud := s.startCloudRun()
	cloud.Push("orders:v1", s.workerImage("-code", "first"))
	cloud.Push("orders:v2", s.workerImage("-code", "second"))
	s.serve()

	s.applyOnCloudRun(exitDone, fakecloudrun.Project, "v1")
	order := s.open("v1")
	s.applyOnCloudRun(exitDone, fakecloudrun.Project, "v2")
	s.awaitOrdersOn("second")
	s.awaitWaitingFor("v1", "1 pinned workflow")
	s.requireUndisturbed("v1", 1)
	require.Equal(t, "first", s.finish(order))
	s.awaitRetired("v1")
	pools := cloud.Pools()
	require.Len(t, pools, 1)
	require.Contains(t, pools[0].Name, s.name+"-v2-")

	s.command("delete", "--wait")
	s.requireDeleted("v1", "v2")
	require.Empty(t, cloud.Pools())
}

func TestBrokenCloudRunPoolShowsAfterAProbeAndClearsWhenMended(t *testing.T) {
	s := prepare(t)
	cloud := s.startCloudRun()
	cloud.Push("orders:v1", s.workerImage("-code", "first"))
	s.serve()
	s.applyOnCloudRun(exitDone, fakecloudrun.Project, "v1")
	awaitCondition := func(message string) {
		s.await("the pool's condition", func() error {
			pool := cloud.Pools()[0]
			return expect(!pool.Reconciling && pool.TerminalCondition.Message == message, "it is %v", pool.TerminalCondition)
		})
	}

	const cause = "The encryption key is revoked."
	mend := cloud.Break(cloud.Pools()[0].Name, cause)
	awaitCondition(cause)
	broken := versionIn(decode[api.Status](s, s.tenure(exitFailed, "probe", s.name)), "v1")
	require.Contains(t, broken.Validation.ErrorMessage, cause)
	require.Equal(t, &api.Workers{Desired: 1}, broken.Workers)
	s.requireRouting("v1")
	require.Len(t, cloud.Pools(), 1)

	mend()
	awaitCondition("")
	mended := versionIn(decode[api.Status](s, s.command("probe")), "v1")
	require.Empty(t, mended.Validation.ErrorMessage)
	require.Equal(t, &api.Workers{Desired: 1, Ready: 1}, mended.Workers)

	// A restart replaces the worker, and with the same code though the tag has moved.
	cloud.Push("orders:v1", s.workerImage("-code", "other"))
	s.awaitWorkers("v1", 1)
	old := s.workers("v1")[0]
	s.command("restart")
	s.await("a new worker", func() error {
		pids := s.workers("v1")
		return expect(len(pids) == 1 && pids[0] != old, "the workers are %v", pids)
	})
	require.Equal(t, "first", s.order())
}

func TestMistakesOnCloudRunFailAtOnceAndHoldNothingUp(t *testing.T) {
	s := prepare(t)
	cloud := s.startCloudRun()
	cloud.Push("orders:v3", s.workerImage())
	s.serve()

	typo := strings.TrimSuffix(fakecloudrun.Project, "d")
	require.Contains(t, s.applyOnCloudRun(exitFailed, typo, "v1").Message, "Permission denied on resource project "+typo)
	require.Contains(t, s.applyOnCloudRun(exitFailed, fakecloudrun.Project, "v2").Message, "Image 'orders:v2' not found")
	s.applyOnCloudRun(exitDone, fakecloudrun.Project, "v3")
	s.awaitRetired("v1")
	s.awaitRetired("v2")
	require.Len(t, cloud.Pools(), 1)
}

func TestFailedComputeSetOnCloudRunGoesBackToTheOldCode(t *testing.T) {
	s := prepare(t)
	cloud := s.startCloudRun()
	first := cloud.Push("orders:v1", s.workerImage("-code", "first"))
	crasher := s.workerImage("-crash", "no licence")
	crasher.Exits = true
	cloud.Push("orders:bad", crasher)
	cloud.Push("orders:good", s.workerImage("-code", "second"))
	s.serve()
	s.applyOnCloudRun(exitDone, fakecloudrun.Project, "v1")
	set := func(want int, tag string) string {
		file := s.write("compute.yaml", fmt.Sprintf("cloudRun: {project: %s, region: us-central1, image: 'orders:%s'}", fakecloudrun.Project, tag), 0o600)
		p := s.tenure(want, "compute", "set", s.name, "--build-id", "v1", "-f", file)
		return p.stdout.String() + p.stderr.String()
	}

	cloud.Push("orders:v1", s.workerImage("-code", "other"))
	require.Contains(t, set(exitFailed, "bad"), "no licence")
	s.await("the old image", func() error {
		pool := cloud.Pools()[0]
		return expect(!pool.Reconciling && pool.Template.Containers[0].Image == first, "the pool is %v", pool)
	})
	require.Equal(t, "first", s.order())

	set(exitDone, "good")
	require.Equal(t, "second", s.order())
}

func TestPoolInAFormerRegionIsRetiredAfterATermination(t *testing.T) {
	s := prepare(t)
	cloud := s.startCloudRun()
	cloud.Push("orders:v1", s.workerImage())
	cloud.Push("orders:v2", s.workerImage())
	s.serve()
	s.applyOnCloudRun(exitDone, fakecloudrun.Project, "v1")
	s.probe()
	require.NoError(t, s.temporal.TerminateWorkflow(t.Context(), protocol.WorkflowID(s.name), "", "by accident"))

	s.tenure(exitDone, "apply", "--wait", "-f", s.write("v2.yaml", fmt.Sprintf(
		"name: %s\nbuildId: v2\ncompute: {cloudRun: {project: %s, region: europe-west1, image: 'orders:v2'}}\nrollout: {bake: 0s}\nretire: {%s}\n",
		s.name, fakecloudrun.Project, noDelays), 0o600))
	s.awaitRetired("v1")
	require.Len(t, cloud.Pools(), 1)
	require.Contains(t, cloud.Pools()[0].Name, "europe-west1")
}

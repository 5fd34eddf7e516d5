package cloudrun

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/run/apiv2/runpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/testing/fakecloudrun"
)

var otherIdler = fakecloudrun.Image{Command: []string{"cat", "-"}}

func requirePermanent(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.True(t, provider.IsPermanent(err), "not permanent: %v", err)
}

func requirePassing(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.False(t, provider.IsPermanent(err), "permanent: %v", err)
}

func TestPoolIsWhatTheSettingsSay(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith("orders:1", `, "args": ["-u"], "cpu": "2", "memory": "1Gi", "subnet": "workers", "serviceAccount": "`+account+`"`)
	r.up()
	found := r.pool()
	container := found.Template.Containers[0]
	assert.Equal(t, r.digest, r.w.Artifact)
	assert.Equal(t, r.digest, container.Image)
	assert.Equal(t, []string{"-u"}, container.Args)
	assert.Equal(t, map[string]string{"cpu": "2000m", "memory": "1Gi"}, container.Resources.Limits)
	assert.Equal(t, account, found.Template.ServiceAccount)
	assert.Equal(t, "workers", found.Template.VpcAccess.NetworkInterfaces[0].Subnetwork)
	assert.Equal(t, map[string]string{
		"TOKEN": password, "TEMPORAL_ADDRESS": "temporal.test:7233", "TEMPORAL_NAMESPACE": "default",
		"TEMPORAL_DEPLOYMENT_NAME": "orders", "TEMPORAL_WORKER_BUILD_ID": "v1",
	}, variables(container))
	assert.Equal(t, map[string]string{"managed-by": "tenure", "tenure-deployment": "orders", "tenure-build": "v1"}, found.Labels)
	assert.Equal(t, []string{
		"tenure/artifact", "tenure/baseline", "tenure/build-id", "tenure/deployment", "tenure/namespace", "tenure/serial", "tenure/settings",
	}, slices.Sorted(maps.Keys(found.Annotations)))
	assert.NotContains(t, fmt.Sprint(found.Annotations, found.Template.Annotations), password)

	pids := r.instances()
	require.Len(t, pids, 2)
	r.up()
	assert.Equal(t, pids, r.instances(), "what Cloud Run respells is no change")
	r.down()
	for _, pid := range pids {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
}

func TestEnvMayNameAnotherAddress(t *testing.T) {
	r := newRig(t)
	r.w.Settings = bytes.Replace(r.w.Settings, []byte(`"TOKEN"`), []byte(`"TEMPORAL_ADDRESS": "proxy.test:1", "TOKEN"`), 1)
	r.up()
	assert.Equal(t, "proxy.test:1", variables(r.pool().Template.Containers[0])["TEMPORAL_ADDRESS"])
}

func TestTagIsNeverGivenInstances(t *testing.T) {
	r := newRig(t)
	r.fake.Intercept(func(_ string, _ proto.Message, serve func() error) error {
		err := serve()
		for _, found := range r.fake.Pools() {
			p := pool{found}
			assert.True(t, hasDigest(p.image()) || p.count() == 0 || p.held(), "%s has %d instances", p.image(), p.count())
		}
		return err
	})
	r.up()
	old := r.instances()
	moved := r.fake.Push("orders:1", otherIdler)
	r.w.Fresh = true
	r.up()
	assert.Equal(t, moved, r.w.Artifact)
	assert.NotSubset(t, old, r.instances()[:1])
	assert.False(t, r.pool().held())
}

func TestDigestNeedsOneWrite(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith(r.digest, "")
	r.up()
	assert.EqualValues(t, 1, r.pool().Generation)
}

func TestLostAnswerKeepsTheDigestThoughTheTagMoves(t *testing.T) {
	r := newRig(t)
	r.up()
	r.fake.Push("orders:1", otherIdler)
	r.w.Artifact = ""
	r.up()
	assert.Equal(t, r.digest, r.w.Artifact)
}

func TestScalingKeepsTheWorkersAndWhatIsKnownOfThem(t *testing.T) {
	r := newRig(t)
	before, pids := r.up(), r.instances()
	resume := r.fake.Pause()
	r.w.Settings = bytes.Replace(r.w.Settings, []byte(`"replicas": 2`), []byte(`"replicas": 3`), 1)
	r.ensure(provider.Full)
	r.ensure(provider.Full)
	want := provider.Compute{BuildID: "v1", Place: place, Desired: 3, Running: 3, Ready: 2, ReadySince: before.ReadySince}
	assert.Equal(t, want, r.compute())
	require.NoError(t, r.validate())
	resume()
	want.Ready = 3
	assert.Equal(t, want, r.settle())
	assert.Equal(t, pids, r.instances()[:2])
}

func TestWorkersCountUntilCloudRunHasStoppedThem(t *testing.T) {
	r := newRig(t)
	r.up()
	resume := r.fake.Pause()
	r.ensure(provider.Zero)
	r.ensure(provider.Zero)
	assert.Equal(t, provider.Compute{BuildID: "v1", Place: place, Running: 2}, r.compute())
	require.ErrorContains(t, r.remove(), "still has workers")
	resume()
	assert.Zero(t, r.settle().Running)
	require.NoError(t, r.remove())
	assert.Empty(t, r.fake.Pools())
}

func TestFailedScaleDownIsNotZero(t *testing.T) {
	r := newRig(t)
	r.up()
	r.fake.FailNextOperation("the control plane is unwell")
	r.ensure(provider.Zero)
	assert.Equal(t, provider.Compute{BuildID: "v1", Place: place, Running: 2, Problem: "the control plane is unwell"}, r.settle())
	require.Len(t, r.instances(), 2)
	require.Error(t, r.remove())
	r.down()
}

func TestBrokenPoolCanRetire(t *testing.T) {
	r := newRig(t)
	r.up()
	r.fake.Break(poolName(r.w.Version), "the key is revoked")
	r.await(func() bool { return r.compute().Ready == 0 })
	requirePermanent(t, r.validate(), "the key is revoked")
	r.down()
	require.NoError(t, r.remove())
}

func TestRestartRereadsSecretsAndIsNotUndoneByALaterWrite(t *testing.T) {
	r := newRig(t)
	before := r.up()
	r.setSecret("rotated")
	resume := r.fake.Pause()
	r.w.Settings, r.w.Restarts = nil, 1
	r.ensure(provider.Full)
	r.ensure(provider.Full)
	assert.Equal(t, before, r.compute(), "the old workers serve meanwhile")
	assert.True(t, provider.IsInconclusive(r.validate()), "they do not vouch for the new")
	resume()
	assert.True(t, r.settle().ReadySince.After(before.ReadySince))
	assert.Equal(t, "rotated", variables(r.pool().Template.Containers[0])["TOKEN"])
}

func TestMissingImageIsRefusedAndLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith("orders:2", "")
	requirePermanent(t, r.try(provider.Full), "Image 'orders:2' not found")
	assert.Empty(t, r.fake.Pools())
	r.fake.Push("orders:2", idler)
	r.up()
}

func TestMissingDigestIsAProblem(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith("other"+r.digest, "")
	r.ensure(provider.Full)
	c := r.settle()
	assert.Zero(t, c.Ready)
	assert.Contains(t, c.Problem, "not found")
	r.down()
	require.NoError(t, r.remove())
}

func TestRefusedReplacementLeavesTheWorkers(t *testing.T) {
	r := newRig(t)
	before, pids := r.up(), r.instances()
	r.w.Settings, r.w.Fresh = settingsWith("orders:2", ""), true
	requirePermanent(t, r.try(provider.Full), "not found")
	assert.Equal(t, before, r.compute())
	assert.Equal(t, pids, r.instances())
	assert.Equal(t, r.digest, r.pool().image())
	require.NoError(t, r.validate())
}

func TestRefusalThatCannotBeUndoneIsNotPermanent(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith("orders:2", "")
	r.refuse("DeleteWorkerPool", status.Error(codes.PermissionDenied, "may not delete"))
	requirePassing(t, r.try(provider.Full), "not undone yet")
}

func TestFailureOfCloudRunItselfIsTriedAgain(t *testing.T) {
	r := newRig(t)
	r.fake.FailNextOperation("the control plane is unwell")
	requirePassing(t, r.try(provider.Full), "unwell")
	r.up()
}

func TestSlowOperationIsTakenUpByTheNextCall(t *testing.T) {
	r := newRig(t)
	resume := r.fake.Pause()
	ctx, cancel := context.WithCancel(r.context())
	r.onCall("GetWorkerPool", 3, func(serve func() error) error { cancel(); return serve() })
	r.w.Size = provider.Full
	_, err := r.Ensure(ctx, r.w)
	requirePassing(t, err, "worker pool")
	resume()
	r.up()
	assert.EqualValues(t, 2, r.pool().Generation, "one write for the tag, and one for the digest")
}

func TestWaitEndsInTimeToSayWhatFor(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), lastWord)
	defer cancel()
	assert.False(t, newBackoff().sleep(ctx))
	assert.True(t, (&backoff{pause: time.Millisecond}).sleep(t.Context()))
}

func TestAnyCallMayLoseItsAnswer(t *testing.T) {
	t.Parallel()
	for _, code := range []codes.Code{codes.Unavailable, codes.DeadlineExceeded} {
		for _, call := range []struct {
			method string
			n      int
		}{{"GetWorkerPool", 1}, {"GetWorkerPool", 2}, {"CreateWorkerPool", 1}, {"GetRevision", 1}, {"UpdateWorkerPool", 1}, {"UpdateWorkerPool", 2}, {"DeleteWorkerPool", 1}, {"GetOperation", 1}} {
			t.Run(fmt.Sprint(code, call), func(t *testing.T) {
				r := newRig(t)
				reached := r.onCall(call.method, call.n, func(serve func() error) error {
					_ = serve()
					return status.Error(code, "lost")
				})
				twice := func(do func() error) {
					if err := do(); err != nil {
						requirePassing(t, err, "lost")
						require.NoError(t, do())
					}
				}
				twice(func() error { return r.try(provider.Full) })
				require.Equal(t, 2, r.settle().Ready)
				require.Equal(t, r.digest, r.w.Artifact)
				twice(func() error { return r.try(provider.Zero) })
				r.settle()
				twice(r.remove)
				assert.Empty(t, r.fake.Pools())
				assert.True(t, reached())
			})
		}
	}
}

func TestWriteThatIsOvertakenOnTheWayChangesNothing(t *testing.T) {
	r := newRig(t)
	r.up()
	later := r.w
	later.Serial += 100
	r.onCall("UpdateWorkerPool", 1, func(serve func() error) error {
		if _, err := r.Ensure(r.context(), later); err != nil {
			return err
		}
		return serve()
	})
	requirePassing(t, r.try(provider.Zero), "skipped the outdated update")
	assert.Equal(t, 2, r.settle().Ready)
}

func TestDeleteThatIsOvertakenOnTheWayChangesNothing(t *testing.T) {
	r := newRig(t)
	r.up()
	later := r.w
	later.Serial += 100
	r.down()
	r.onCall("DeleteWorkerPool", 1, func(serve func() error) error {
		if _, err := r.Ensure(r.context(), later); err != nil {
			return err
		}
		return serve()
	})
	requirePassing(t, r.remove(), "skipped the outdated update")
	assert.Equal(t, 2, r.settle().Ready)
}

func TestFailedDeleteIsReported(t *testing.T) {
	r := newRig(t)
	r.up()
	r.down()
	r.fake.FailNextOperation("cannot let go of " + password)
	requirePassing(t, r.remove(), "cannot let go of ***")
	require.Len(t, r.observe(), 1)
	r.down()
	require.NoError(t, r.remove())
}

func TestPoolThatIsBeingDeleted(t *testing.T) {
	r := newRig(t)
	r.up()
	resume := r.fake.Pause()
	_, err := r.cloud.pools.DeleteWorkerPool(r.context(), &runpb.DeleteWorkerPoolRequest{Name: poolName(r.w.Version)})
	require.NoError(t, err)
	assert.Equal(t, provider.Compute{BuildID: "v1", Place: place, Running: 2}, r.compute())
	require.ErrorContains(t, r.validate(), "does not exist")
	requirePassing(t, r.try(provider.Full), "being deleted")
	resume()
	r.await(func() bool { return len(r.observe()) == 0 })
	r.fake.Push("orders:1", crasher)
	r.up()
}

func TestSomebodyElsesPoolIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.createByHand(poolID(r.w.Owner, "v1"), nil)
	before := r.pool()
	requirePermanent(t, r.try(provider.Full), "leaves it alone")
	r.ensure(provider.Zero)
	r.await(func() bool { return r.pool().ready() })
	require.NoError(t, r.remove())
	require.ErrorContains(t, r.validate(), "leaves it alone")
	assert.Empty(t, r.observe())
	assert.Equal(t, before.Etag, r.pool().Etag)
}

func TestCopyOfAPoolIsNotOurs(t *testing.T) {
	r := newRig(t)
	before := r.up()
	r.createByHand("copy", r.pool().Annotations)
	assert.Equal(t, before, r.compute())
}

func TestChangesByHand(t *testing.T) {
	r := newRig(t)
	r.up()
	r.editByHand("annotations", func(p *runpb.WorkerPool) { p.Annotations["team"], p.Annotations[markSerial] = "shop", "many" })
	r.settle()

	resume := r.fake.Pause()
	r.editByHand("scaling", func(p *runpb.WorkerPool) { p.Scaling.ManualInstanceCount = proto.Int32(0) })
	assert.Equal(t, provider.Compute{BuildID: "v1", Place: place, Running: 1}, r.compute(), "a change that is not Tenure's leaves doubt")
	resume()

	r.fake.Push("orders:2", otherIdler)
	r.editByHand("template", func(p *runpb.WorkerPool) { p.Template.Containers[0].Image = "orders:2" })
	require.ErrorContains(t, r.validate(), `has image "orders:2"`)

	assert.Equal(t, 2, r.up().Ready)
	require.NoError(t, r.validate())
	assert.Equal(t, "shop", r.pool().Annotations["team"])
}

func TestErrorsHideSecrets(t *testing.T) {
	r := newRig(t)
	good := r.w.Settings
	r.w.Settings = bytes.Replace(good, []byte("TOKEN"), []byte("X_GOOGLE_TOKEN"), 1)
	requirePermanent(t, r.try(provider.Full), `X_GOOGLE_TOKEN="***"`)

	r.w.Settings = good
	r.up()
	r.setSecret(password + "-battery")
	r.refuse("UpdateWorkerPool", status.Errorf(codes.Internal, "%s became %[1]s-battery", password))
	requirePassing(t, r.try(provider.Full), ": *** became *** (Internal)")
}

func TestProblemHidesASecretThatWasRotatedSince(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith("crasher:1", "")
	r.ensure(provider.Full)
	r.setSecret("rotated")
	assert.Equal(t, "The user-provided container failed to start: exit status 3: token *** refused", r.settle().Problem)
}

func TestWhatEnsureRefusesBeforeItWrites(t *testing.T) {
	r := newRig(t)
	good := r.w.Settings
	r.w.Settings = nil
	requirePermanent(t, r.try(provider.Full), "settings are not known")
	r.w.Settings = bytes.Replace(good, []byte("us-central1"), []byte("us-east1"), 1)
	requirePermanent(t, r.try(provider.Full), "cannot move")
	r.w.Settings = bytes.Replace(good, []byte(`"token"`), []byte(`"other"`), 1)
	requirePermanent(t, r.try(provider.Full), `secret "other" does not exist`)
	r.w.Settings = good
	r.setSecret("\xff")
	requirePermanent(t, r.try(provider.Full), "TOKEN is not UTF-8")
	r.w.Place = "projects/shop-prd/locations/us-central1"
	requirePermanent(t, r.try(provider.Full), "Permission denied on resource project shop-prd")
	assert.Empty(t, r.fake.Pools())
}

func TestStoredSettingsAreHeldToWhatIsAllowedNow(t *testing.T) {
	r := newRig(t)
	r.w.Settings = settingsWith("orders:1", `, "serviceAccount": "`+account+`"`)
	r.up()
	r.w.Settings, r.opts.ServiceAccounts = nil, nil
	requirePermanent(t, r.try(provider.Full), "--allow-gcp-service-account")
	r.down()
}

package lambda

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	computepb "go.temporal.io/api/compute/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/activities/provider/providertest"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testing/fakeaws"
	"github.com/tenure/tenure/internal/testing/ondemandtest"
)

func TestConformance(t *testing.T) {
	r := newRig(t)
	r.aws.Create(fakeaws.Function{Region: "eu-west-1", Name: "orders"})
	const image = `"image": "` + repository + `:1", "env": {"TOKEN": {"secret": "token"}}`
	r.aws.Put(repository+":1", "good")
	providertest.Run(t, providertest.Config{
		Open:       func() (provider.Provider, error) { return r.replica(), nil },
		Settings:   settingsWith(image),
		Elsewhere:  settingsWith(image + `, "region": "eu-west-1"`),
		Impossible: settingsWith(`"image": "` + repository + `:missing"`),
		Secrets:    []string{password},
		BreakSource: func() (func(), error) {
			r.aws.Put(repository+":1", "other")
			return func() { r.aws.Put(repository+":1", "good") }, nil
		},
		BreakCompute: func(v provider.Version) (func(), error) {
			number := r.inForce(provider.Workload{Version: v}).Number
			r.function.SetState(number, "Failed", "token "+password+" was refused")
			return func() { r.function.SetState(number, "Active", "") }, nil
		},
		Obscure: func(provider.Version) (func(), error) {
			r.on("ListVersionsByFunction", func(int) *fakeaws.Fault { return fakeaws.Denied })
			return func() { r.aws.Intercept(nil) }, nil
		},
		Concurrent: true,
		Quiet:      20 * time.Millisecond,
	})
	assert.Empty(t, r.function.Versions())
	assert.Empty(t, r.aws.FunctionIn("eu-west-1", "orders").Versions())
	r.requireLatestAsItWas()
}

func TestEachFaultOfTheSettingsNamesItsField(t *testing.T) {
	const image = `"image": "` + repository + `:1", `
	require.NoError(t, CheckSettings(settingsWith(`"s3": {"bucket": "builds", "key": "v1.zip"}, "externalId": {"secret": "id"}`)))
	for members, want := range map[string]string{
		`"env": {}`:         "image: is required",
		`"image": "orders"`: "image: must be an image in ECR",
		image + `"s3": {"bucket": "abc", "key": "k"}`: "s3: cannot go with image",
		`"s3": {"bucket": "s3://abc", "key": "k"}`:    "s3.bucket: must be",
		`"s3": {"bucket": "abc"}`:                     "s3.key: must be",
		image + `"function": ""`:                      "function: is required",
		image + `"function": "orders:$LATEST"`:        "function: must be a function's bare name",
		image + `"region": "example.com/"`:            "region: must be an AWS region",
		image + `"invokeRole": "admin"`:               "invokeRole: must be the ARN",
		image + `"externalId": ""`:                    "externalId: is required",
		image + `"externalId": "a b"`:                 "externalId: must be 2 to",
		image + `"externalId": {"secret": "../x"}`:    "externalId: the secret's name",
		image + `"env": {"AWS_REGION": "x"}`:          "env.AWS_REGION: is set by Lambda",
		image + `"env": {"X": "x"}`:                   "env.X: is not a name that Lambda accepts",
		image + `"env": {"TENURE_CLAIM": "x"}`:        "env.TENURE_CLAIM: is set by Tenure",
		image + `"env": {"TEMPORAL_NAMESPACE": "x"}`:  "env.TEMPORAL_NAMESPACE: is set by Tenure",
		image + `"replicas": 2`:                       "replicas: ",
	} {
		err := CheckSettings(settingsWith(members))
		_, typed := errors.AsType[*api.FieldError](err)
		assert.True(t, typed, members)
		require.ErrorContains(t, err, "compute.lambda."+want)
	}
	bare, err := New(Options{Service: ondemandtest.New()})
	require.NoError(t, err)
	require.ErrorContains(t, bare.Check(settingsWith(image+`"env": {"TOKEN": {"secret": "token"}}`)), "--secrets-dir")
}

func TestStoredFormsAreFrozen(t *testing.T) {
	r := newRig(t)
	w := r.up(r.build("v1", `"OWN": "shadowed", "TOKEN": {"secret": "token"}`))
	v := r.inForce(w)
	assert.Equal(t, "tenure/1 owner=bc81b8a1b6ccb6db8e5f6eac4de42031 source=d55609353871 restarts=0 build=v1", v.Description)
	assert.Regexp(t, "^[0-9a-f]{12}@d55609353871:3bfc269594ef649228e9a74bab00f042efc91d5acc6fbee31a382e80d42388fe$", w.Artifact)
	assert.Regexp(t, `^6dea400785ebf449f0a1c9e032074646:1061728adc549015ee7f182ea2ad4c81:\w{8}:OWN,TEMPORAL_ADDRESS,TEMPORAL_DEPLOYMENT_NAME,TEMPORAL_NAMESPACE,TEMPORAL_WORKER_BUILD_ID,TOKEN$`, v.Env["TENURE_CLAIM"])
	delete(v.Env, "TENURE_CLAIM")
	assert.Equal(t, map[string]string{
		"OWN": "shadowed", "TENURE_WAS_OWN": "kept", "TOKEN": password, "TEMPORAL_ADDRESS": "temporal:7233",
		"TEMPORAL_NAMESPACE": "shop", "TEMPORAL_DEPLOYMENT_NAME": "orders", "TEMPORAL_WORKER_BUILD_ID": "v1",
	}, v.Env)
	r.requireLatestAsItWas()

	longest := mark{owner: digest.Of(), source: digest.Of()[:sourceDigits], restarts: 999999999, buildID: strings.Repeat("b", 128)}
	assert.LessOrEqual(t, len(longest.String()), 256, "Lambda's limit for a description")
}

func TestFunctionsOwnAddressBeatsTheDefault(t *testing.T) {
	r := newRig(t)
	r.function.SetVariable("TEMPORAL_ADDRESS", "own:7233")
	assert.Equal(t, "own:7233", r.inForce(r.up(r.build("v1", ""))).Env["TEMPORAL_ADDRESS"])
	assert.Equal(t, "spec:7233", r.inForce(r.up(r.build("v2", `"TEMPORAL_ADDRESS": "spec:7233"`))).Env["TEMPORAL_ADDRESS"])
}

func TestOnlyTheBuildsOwnVersionsAreDeleted(t *testing.T) {
	r := newRig(t)
	// The build's version is on the third page.
	for i := range 110 {
		r.function.SetCode(strings.Repeat("x", i))
		r.function.Publish("by hand")
	}
	w := r.up(r.build("v1", ""))
	r.up(r.build("v10", ""))
	// The same names on another Temporal server.
	staging := &rig{t: t, aws: r.aws, function: r.function, temporal: ondemandtest.New(), secrets: r.secrets}
	staging.temporal.ID = "staging"
	staging.Provider = staging.replica()
	staging.up(staging.build("v1", ""))
	assert.Len(t, staging.observe(), 1)
	r.up(w)
	before := r.function.Versions()
	require.Len(t, before, 113)

	require.NoError(t, r.retire(w))
	assert.Equal(t, append(before[:110:110], before[111:]...), r.function.Versions())
	assert.Equal(t, 1, r.aws.Count("DeleteFunction"))
}

func TestVersionThatOthersUseStays(t *testing.T) {
	r := newRig(t)
	w := r.up(r.build("v1", ""))
	r.function.Alias("1", true)
	require.ErrorContains(t, r.retire(w), "move or delete the alias")
	assert.Equal(t, []provider.Compute{{BuildID: "v1", Place: place, OnDemand: true}}, r.observe())
	r.function.Alias("1", false)

	r.temporal.Edit(w.Version, func(v *ondemandtest.Version) {
		v.Groups = settings{}.groups("arn:aws:lambda:us-east-1:"+fakeaws.Account+":function:orders:1", "")
	})
	require.ErrorContains(t, r.Remove(t.Context(), w.Version), "still names")
	require.ErrorContains(t, r.try(r.build("v1", `"NEW": "x"`)), "did not set")
	require.Len(t, r.function.Versions(), 1)

	r.temporal.Delete(w.Version)
	require.NoError(t, r.Remove(t.Context(), w.Version))
	assert.Empty(t, r.function.Versions())
}

func TestDeletedVersionOrRecordShowsAndIsRebuilt(t *testing.T) {
	r := newRig(t)
	w := r.up(r.build("v1", ""))
	r.temporal.Delete(w.Version)
	assert.Zero(t, r.observe()[0].Desired)
	assert.Equal(t, "1", r.inForce(r.up(w)).Number, "the record is made again for the version that exists")

	r.function.Delete("1")
	r.aws.Put(repository+":v1", "moved")
	r.function.SetCode("something else")
	assert.Empty(t, r.observe())
	assert.Equal(t, "v1", r.inForce(r.up(w)).Code)

	forgotten, err := r.replica().Observe(t.Context(), orders)
	require.NoError(t, err)
	assert.Equal(t, []provider.Compute{{BuildID: "v1", Place: place, OnDemand: true, Desired: 1}}, forgotten, "the mark in Temporal knows the place")
}

func TestZipFileThatChangedIsRefused(t *testing.T) {
	r := newRig(t)
	r.aws.Create(fakeaws.Function{Name: "orders", Zip: true, Env: map[string]string{"OWN": "kept"}})
	r.aws.Put("s3://builds/v1.zip", "first")
	r.aws.Put("s3://builds/v2.zip?abc", "second")
	w, other := r.build("v1", ""), r.build("v2", "")
	w.Settings = settingsWith(`"s3": {"bucket": "builds", "key": "v1.zip"}`)
	other.Settings = settingsWith(`"s3": {"bucket": "builds", "key": "v2.zip", "version": "abc"}`)
	w = r.up(w)
	assert.Equal(t, "second", r.inForce(r.up(other)).Code)
	require.NoError(t, r.retire(w))

	r.aws.Put("s3://builds/v1.zip", "rebuilt")
	err := r.try(w)
	require.ErrorContains(t, err, "now holds other code")
	assert.True(t, provider.IsPermanent(err))
	assert.Len(t, r.function.Versions(), 1)
	r.requireLatestAsItWas()
}

func TestRestartRereadsSecretsAndKeepsTheCode(t *testing.T) {
	r := newRig(t)
	r.function.SetTimeout(3)
	w := r.up(r.build("v1", `"TOKEN": {"secret": "token"}`))
	assert.Contains(t, r.observe()[0].Problem, "timeout is 3 s")

	r.function.SetTimeout(60)
	w.Restarts++
	r.up(w)
	assert.Empty(t, r.observe()[0].Problem)

	r.setSecret("rotated")
	r.aws.Put(repository+":v1", "moved")
	r.up(r.build("v2", ""))
	w.Restarts++
	w.Artifact = ""
	v := r.inForce(r.up(w))
	assert.Equal(t, []string{"v1", "rotated"}, []string{v.Code, v.Env["TOKEN"]})

	require.NoError(t, r.retire(w))
	assert.Len(t, r.function.Versions(), 1)
}

func TestReplacementCanBeUndoneAndARefusedOneLeavesNothing(t *testing.T) {
	r := newRig(t)
	old := r.up(r.build("v1", ""))
	replacement := r.build("v2", "")
	replacement.BuildID = "v1"

	r.temporal.Fail(ondemandtest.Update, serviceerror.NewInvalidArgument("default: AccessDenied"))
	assert.True(t, provider.IsPermanent(r.try(replacement)))
	restarted := old
	restarted.Settings = settingsWith(`"image": "` + repository + `:v1", "externalId": "another"`)
	assert.True(t, provider.IsPermanent(r.try(restarted)))
	assert.Equal(t, "v1", r.inForce(old).Code)
	assert.Len(t, r.function.Versions(), 1)

	r.temporal.Fail(ondemandtest.Update, nil)
	assert.Equal(t, "v2", r.inForce(r.up(replacement)).Code)
	assert.Equal(t, "1", r.inForce(r.up(old)).Number)

	replacement.Settings = settingsWith(`"image": "` + repository + `:v2", "function": "other"`)
	require.ErrorContains(t, r.try(replacement), "cannot move")
}

func TestValidationLooksAtTheFunctionVersion(t *testing.T) {
	r := newRig(t)
	w := r.up(r.build("v1", ""))
	r.up(r.build("v2", ""))
	verdict := func() string {
		switch _, err := r.Validate(t.Context(), w.Version); {
		case err == nil:
			return "passes"
		case provider.IsInconclusive(err) && !provider.IsPermanent(err):
			return "inconclusive"
		}
		return "fails"
	}
	for state, want := range map[string]string{"Active": "passes", "Inactive": "fails", "Pending": "inconclusive", "Failed": "fails"} {
		r.function.SetState("1", state, "")
		assert.Equal(t, want, verdict(), state)
	}
	r.function.SetState("1", "Active", "")
	r.on("GetFunction", func(int) *fakeaws.Fault { return fakeaws.Denied })
	assert.Equal(t, "inconclusive", verdict(), "the control plane's own access says nothing of Temporal's")
	r.aws.Intercept(nil)

	for _, qualifier := range []string{"", ":$LATEST", ":2"} {
		r.temporal.Edit(w.Version, func(v *ondemandtest.Version) {
			data, _ := json.Marshal(details{ARN: "arn:aws:lambda:us-east-1:" + fakeaws.Account + ":function:orders" + qualifier})
			v.Groups[groupID].Provider = &computepb.ComputeProvider{Details: ondemand.Payload(data)}
		})
		assert.Equal(t, "fails", verdict(), qualifier)
	}
}

func TestHomeIsTheAccount(t *testing.T) {
	r := newRig(t)
	r.on("GetCallerIdentity", func(n int) *fakeaws.Fault { return map[int]*fakeaws.Fault{1: fakeaws.Denied}[n] })
	_, err := r.Home(t.Context())
	require.ErrorContains(t, err, "check its credentials")
	for range 2 {
		home, err := r.Home(t.Context())
		require.NoError(t, err)
		assert.Equal(t, fakeaws.Account, home)
	}
	assert.Equal(t, 2, r.aws.Count("GetCallerIdentity"))
}

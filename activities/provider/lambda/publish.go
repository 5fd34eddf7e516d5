package lambda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awslambda "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/sleep"
)

// lease is how long after its last change another build's claim is respected.
// It only keeps builds from undoing each other's work; safety does not rest on it.
const lease = 5 * time.Minute

// errStartOver marks an attempt that cannot go on, though a new one may succeed.
var errStartOver = errors.New("it will be tried again")

// upload is what Lambda made of a release's source, under one claim.
type upload struct{ claim, code string }

// publish returns the release's function version, and makes it if there is none.
// An attempt that runs out of time keeps its claim, and the next goes on from there.
func (f *function) publish(ctx context.Context, r release, existing []version) (version, error) {
	v, found := r.find(existing, r.pinned)
	if !found {
		select {
		case f.turn <- struct{}{}:
			defer func() { <-f.turn }()
		case <-ctx.Done():
			return v, fmt.Errorf("function %s is busy publishing another build: %w", f.name, ctx.Err())
		}
		var err error
		if v, err = f.work(ctx, r, existing); provider.IsPermanent(err) || provider.IsAtLimit(err) || errors.Is(err, errStartOver) {
			// If this fails too, the next Ensure or Remove does it.
			_ = f.letGo(ctx, r.buildKey())
		}
		if err != nil {
			return v, err
		}
	}
	if err := f.letGo(ctx, r.buildKey()); err != nil {
		// The version exists by now, so this is no refusal of the settings.
		return v, errors.New(err.Error())
	}
	return v, nil
}

// work brings $LATEST to the release and publishes it. Each step is decided from
// one read and names that read's revision, and the publish comes only after a read
// that shows both this build's variables and the code that its own upload gave.
// So whatever others write meanwhile, no version mixes two builds.
//
// The variables go first, because they hold the claim. But Lambda checks the code
// on every update, so code that an earlier build left, such as an image that has
// been deleted, can make them fail. A failure therefore counts against this build
// only after its own code has been uploaded.
func (f *function) work(ctx context.Context, r release, existing []version) (version, error) {
	var wrote, uploaded bool
	for pause := firstPause; ; {
		latest, env, err := f.awaitIdle(ctx)
		if err == nil {
			err = f.checkRuntime(r, latest)
		}
		if err != nil {
			return version{}, err
		}
		upload := func() error {
			err := f.upload(ctx, r, latest, env)
			uploaded = uploaded || err == nil
			return err
		}
		staged, code := r.isStaged(env), f.codeOf(r, latest, env)
		failed := latest.LastUpdateStatus == types.LastUpdateStatusFailed
		f.noteLapse(latest)
		switch {
		case failed && (wrote && uploaded || staged && f.uploaded.claim == env[claimVariable]):
			return version{}, f.updateError(latest)
		case failed && (wrote || staged):
			err = upload()
		case f.isHeldAgainst(r, env):
			err = &types.ResourceConflictException{Message: aws.String("another build is being published")}
		case !staged:
			err = f.setVariables(ctx, latest, r.stage(env))
			if !uploaded && mayBeTheOldCode(err) {
				err = upload()
			}
		case code == "":
			err = upload()
		case code != cmp.Or(r.pinned, code):
			return version{}, provider.Permanent(fmt.Errorf(
				"the source of build %s now holds other code than the build ran (SHA-256 %s, not %s): put the old code back, or use another build id", r.buildID, code, r.pinned))
		default:
			var v version
			if v, err = f.snapshot(ctx, r, latest, existing); err == nil {
				return v, nil
			}
		}
		if wrote = err == nil; wrote {
			continue
		}
		if err := f.backOff(ctx, err, &pause); err != nil {
			return version{}, err
		}
	}
}

// checkRuntime refuses to publish a build again under a function that would run its code in another way.
func (f *function) checkRuntime(r release, latest *types.FunctionConfiguration) error {
	if r.runtime == "" || r.runtime == runtimeOf(latest) {
		return nil
	}
	return provider.Permanent(fmt.Errorf(
		"function %s now has another handler, runtime, entry point or layer than build %s ran with: put that back, or use another build id", f.name, r.buildID))
}

// mayBeTheOldCode reports whether other code could make the variables go through. If
// a conflict is with somebody else's update, the revision stops the upload too.
func mayBeTheOldCode(err error) bool {
	return provider.IsPermanent(err) || errchain.Has[*types.ResourceConflictException](err)
}

// noteLapse remembers a claim that holds nobody up any more, since an upload under
// it would make it look recent again.
func (f *function) noteLapse(latest *types.FunctionConfiguration) {
	if latest.LastUpdateStatus == types.LastUpdateStatusFailed || !isRecent(latest) {
		f.lapsed = variablesOf(latest)[claimVariable]
	}
}

// isHeldAgainst reports whether another build has a claim that has not lapsed.
func (f *function) isHeldAgainst(r release, env variables) bool {
	holder := env.claim().build
	return holder != "" && holder != r.buildKey() && env[claimVariable] != f.lapsed
}

// codeOf returns the code of $LATEST if that is known to be the release's, or else "".
func (f *function) codeOf(r release, latest *types.FunctionConfiguration, env variables) string {
	if code := aws.ToString(latest.CodeSha256); code == r.pinned || f.uploaded == (upload{env[claimVariable], code}) {
		return code
	}
	return ""
}

func isRecent(latest *types.FunctionConfiguration) bool {
	changed, err := time.Parse("2006-01-02T15:04:05-0700", aws.ToString(latest.LastModified))
	return err == nil && time.Since(changed) < lease
}

// backOff waits if err says only that somebody else was at the function, and returns any other.
func (f *function) backOff(ctx context.Context, err error, pause *time.Duration) error {
	if !isContended(err) {
		return err
	}
	if ended := sleep.For(ctx, *pause); ended != nil {
		return fmt.Errorf("function %s is busy: %w", f.name, brief(err))
	}
	*pause = min(2**pause, longestPause)
	return nil
}

func (f *function) setVariables(ctx context.Context, latest *types.FunctionConfiguration, env variables) error {
	_, err := call(ctx, f, "set the variables of", f.api.UpdateFunctionConfiguration, &awslambda.UpdateFunctionConfigurationInput{
		FunctionName: &f.name, RevisionId: latest.RevisionId, Environment: &types.Environment{Variables: env},
	})
	if isContended(err) {
		return err
	}
	return append(env.hidden(), variablesOf(latest).hidden()...).RedactError(err)
}

func (f *function) upload(ctx context.Context, r release, latest *types.FunctionConfiguration, env variables) error {
	in := r.upload()
	in.FunctionName, in.RevisionId = &f.name, latest.RevisionId
	out, err := call(ctx, f, "set the code of", f.api.UpdateFunctionCode, in)
	// Under another build's claim, that build would take this code for its own.
	if err == nil && r.isStaged(env) {
		f.uploaded = upload{env[claimVariable], aws.ToString(out.CodeSha256)}
	}
	return err
}

// snapshot publishes $LATEST, unless an existing version is the same.
func (f *function) snapshot(ctx context.Context, r release, latest *types.FunctionConfiguration, existing []version) (version, error) {
	if v, found := r.find(existing, aws.ToString(latest.CodeSha256)); found {
		return v, nil
	}
	out, err := call(ctx, f, "publish", f.api.PublishVersion, &awslambda.PublishVersionInput{
		FunctionName: &f.name, RevisionId: latest.RevisionId, CodeSha256: latest.CodeSha256, Description: aws.String(r.String()),
	})
	if err != nil {
		return version{}, err
	}
	v, marked := readVersion(types.FunctionConfiguration{Description: out.Description, Version: out.Version, FunctionArn: out.FunctionArn, CodeSha256: out.CodeSha256})
	if !marked || v.mark != r.mark {
		return version{}, fmt.Errorf("somebody else published function %s first, as version %s: %w", f.name, aws.ToString(out.Version), errStartOver)
	}
	return v, nil
}

// letGo gives $LATEST its own variables back, if the build holds it.
func (f *function) letGo(ctx context.Context, build string) error {
	for pause := firstPause; ; {
		latest, err := f.describe(ctx, "")
		if err != nil {
			return err
		}
		if variablesOf(latest).claim().build != build {
			return nil
		}
		if err = f.setVariables(ctx, latest, variablesOf(latest).own()); err == nil {
			return nil
		}
		if err := f.backOff(ctx, err, &pause); err != nil {
			return err
		}
	}
}

// awaitIdle returns $LATEST once it takes changes.
func (f *function) awaitIdle(ctx context.Context) (*types.FunctionConfiguration, variables, error) {
	latest, err := f.await(ctx, "", func(c *types.FunctionConfiguration) bool {
		return c.State != types.StatePending && c.LastUpdateStatus != types.LastUpdateStatusInProgress
	})
	switch {
	case err != nil:
		return nil, nil, err
	case aws.ToString(latest.RevisionId) == "" || aws.ToString(latest.CodeSha256) == "":
		return nil, nil, fmt.Errorf("the description of function %s from Lambda is incomplete", f.name)
	case latest.Environment != nil && latest.Environment.Error != nil:
		// To go on would wipe out the variables that cannot be seen.
		return nil, nil, provider.Permanent(fmt.Errorf("the variables of function %s cannot be read (%s): let the control plane decrypt with its KMS key",
			f.name, aws.ToString(latest.Environment.Error.ErrorCode)))
	}
	return latest, variablesOf(latest), nil
}

func (f *function) await(ctx context.Context, qualifier string, done func(*types.FunctionConfiguration) bool) (*types.FunctionConfiguration, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		config, err := f.describe(ctx, qualifier)
		if err != nil || done(config) {
			return config, err
		}
		if err := sleep.For(ctx, pause); err != nil {
			return nil, fmt.Errorf("function %s is still being updated by Lambda: %w", f.name, err)
		}
	}
}

func (f *function) updateError(latest *types.FunctionConfiguration) error {
	reason := variablesOf(latest).hidden().Redact(aws.ToString(latest.LastUpdateStatusReason))
	err := fmt.Errorf("the update of function %s failed: %s: %s", f.name, latest.LastUpdateStatusReasonCode, reason)
	if latest.LastUpdateStatusReasonCode == types.LastUpdateStatusReasonCodeInternalError {
		return fmt.Errorf("%w: %w", err, errStartOver)
	}
	return provider.Permanent(err)
}

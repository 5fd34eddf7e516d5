package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
)

func newLogger(to io.Writer, levelName, format string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, badCall("--log-level must be debug, info, warn or error, not %q", levelName)
	}
	switch opts := (&slog.HandlerOptions{Level: level}); format {
	case formatText:
		return slog.New(slog.NewTextHandler(to, opts)), nil
	case formatJSON:
		return slog.New(slog.NewJSONHandler(to, opts)), nil
	default:
		return nil, badCall("--log-format must be text or json, not %q", format)
	}
}

// sdkLog is the logger of the Temporal SDK, through which deployments log their
// events too. Except at debug level, it keeps their lines short enough to read.
type sdkLog struct{ to *slog.Logger }

// routineTags are added by the SDK to every line.
var routineTags = []string{"Namespace", "TaskQueue", "WorkerID", "WorkflowType", "RunID", "ActivityID", "Attempt"}

const (
	// saidTwice is followed by "Stopped Worker".
	saidTwice = "Worker has been stopped."
	// largeMemo is said from 2 KiB on, which the memo of a deployment with a few versions has. Temporal takes 2 MiB.
	largeMemo = "[TMPRL1103] Attempted to upload memo with size that exceeded the warning limit"
)

func (l sdkLog) Debug(msg string, tags ...any) { l.log(slog.LevelDebug, msg, tags) }
func (l sdkLog) Info(msg string, tags ...any)  { l.log(slog.LevelInfo, msg, tags) }
func (l sdkLog) Warn(msg string, tags ...any)  { l.log(slog.LevelWarn, msg, tags) }
func (l sdkLog) Error(msg string, tags ...any) { l.log(slog.LevelError, msg, tags) }

func (l sdkLog) log(level slog.Level, msg string, tags []any) {
	ctx := context.Background()
	if l.to.Enabled(ctx, slog.LevelDebug) {
		l.to.Log(ctx, level, msg, tags...)
		return
	}
	attrs := slog.Group("", tags...).Value.Group()
	if slices.ContainsFunc(attrs, isCancellation) || msg == saidTwice || strings.HasPrefix(msg, largeMemo) {
		return
	}
	named := slices.ContainsFunc(attrs, func(a slog.Attr) bool { return a.Key == "deployment" })
	l.to.LogAttrs(ctx, level, msg, slices.DeleteFunc(attrs, func(a slog.Attr) bool {
		return slices.Contains(routineTags, a.Key) || (named && a.Key == "WorkflowID")
	})...)
}

// isCancellation finds what the SDK logs as an error each time that a workflow
// calls off a wait which it no longer needs.
func isCancellation(attr slog.Attr) bool {
	err, ok := attr.Value.Any().(error)
	return ok && (errors.Is(err, context.Canceled) || temporal.IsCanceledError(err))
}

package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/sleep"
	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/starter"
)

const (
	watchInterval = time.Second
	trafficCells  = 30

	cursorHome = "\x1b[H"
	eraseLine  = "\x1b[2K"
	eraseBelow = "\x1b[J"
)

// reader may return something to show together with an error.
type reader[T any] func(context.Context) (*T, error)

// view is how something is read and shown. live is for a watch on a terminal.
type view[T any] struct {
	read        reader[T]
	plain, live func(*stream, T, time.Time)
}

// show prints the view once, or until the watch ends: redrawn on a terminal, and
// elsewhere on each change.
func (v view[T]) show(ctx context.Context, a *app, watch bool) error {
	redraw := watch && a.format == formatText && a.stdout.isTerminal()
	var last *T
	for ctx.Err() == nil && a.stdout.failure() == nil {
		next, err := v.read(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // an interrupt is how a watch ends
		case last != nil && errors.Is(err, starter.ErrNotFound):
			a.stderr.line(fmt.Sprintf("The watch is over: %v.", err))
			return nil
		case next != nil && redraw:
			width, height := a.stdout.size()
			var page bytes.Buffer
			v.live(&stream{w: &page, width: width}, *next, time.Now())
			fmt.Fprint(a.stdout, frame(page.String(), width, height))
		case next != nil && !reflect.DeepEqual(last, next):
			err = errors.Join(err, a.result(*next, func(out *stream) {
				if last != nil {
					out.line("---")
				}
				v.plain(out, *next, time.Now())
			}))
		}
		if err != nil || !watch {
			return err
		}
		last = next
		_ = sleep.For(ctx, watchInterval)
	}
	return nil
}

// frame returns what draws a page over the last one. It never makes the terminal
// scroll, and changes no mode that a kill would leave behind.
func frame(page string, width, height int) string {
	var lines []string
	for line := range strings.Lines(page) {
		lines = append(lines, terminal.Fold(strings.TrimSuffix(line, "\n"), width)...)
	}
	// The last row is the cursor's.
	if room := height - 1; room > 0 && len(lines) > room {
		more := fmt.Sprintf("... %d more lines: leave out --watch to see all", len(lines)-room+1)
		lines = append(lines[:room-1], terminal.Fold(more, width)[0])
	}
	var out strings.Builder
	out.WriteString(cursorHome)
	for _, line := range lines {
		out.WriteString(eraseLine + line + "\n")
	}
	return out.String() + eraseBelow
}

// printLiveStatus fits a rollout on a small screen, with the newest versions first.
func printLiveStatus(out *stream, status api.Status, now time.Time) {
	if status.Phase == "" {
		printStatus(out, status, now)
		return
	}
	left := fmt.Sprintf("%s  %s (%s) for %s", status.Name, status.Phase, status.Reason, span(now.Sub(status.Since)))
	right := fmt.Sprintf("revision %d", status.Revision)
	out.line(terminal.Pad(left+"  ", out.width-terminal.Width(right)) + right)
	out.paragraph("", status.Message)
	out.blank()
	out.field("Traffic", trafficBar(status, inUTF8()))
	printProgress(out, status, now)
	for _, warning := range status.Warnings {
		out.field("Warning", warning)
	}
	if len(status.Versions) > 0 {
		status.Versions = slices.Clone(status.Versions)
		slices.Reverse(status.Versions)
		out.blank()
		printVersions(out, status, now)
	}
	// The screen may cut this off.
	printTypes(out, status)
}

// trafficBar fills with the share of the ramping build, or else of the target. It
// is neither empty nor full while both sides have traffic.
func trafficBar(status api.Status, unicode bool) string {
	name := func(buildID string) string { return cmp.Or(buildID, "unversioned") }
	share, text := float64(status.Percent), name(status.Current)+" 100%"
	switch {
	case status.Ramping != "" || share > 0:
		text = fmt.Sprintf("%s %g%%, %s %g%%", name(status.Ramping), status.Percent, name(status.Current), math.Round((100-share)*1e4)/1e4)
	case status.Current != "" && status.Current == status.Target:
		share = 100
	case status.Target != "":
		text = status.Target + " 0%, " + text
	}
	filled := min(max(int(math.Round(share*trafficCells/100)), 0), trafficCells)
	if share > 0 && share < 100 {
		filled = min(max(filled, 1), trafficCells-1)
	}
	full, empty := "#", "."
	if unicode {
		full, empty = "█", "░"
	}
	return strings.Repeat(full, filled) + strings.Repeat(empty, trafficCells-filled) + "  " + text
}

func inUTF8() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}

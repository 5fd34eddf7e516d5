package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	// newWorkersGap is how often a follow looks for workers that have started.
	newWorkersGap = 2 * time.Second
	// longestLogLine is where a line is split.
	longestLogLine = 64 << 10
)

// logPrinter writes the lines of several logs, each with its worker's name.
type logPrinter struct {
	app    *app
	follow bool
	mu     sync.Mutex
}

// print writes one log after the other, or follows them all at once.
func (p *logPrinter) print(ctx context.Context, source logSource, tail int64, buildID string) error {
	logs, err := source.list(ctx)
	switch {
	case err != nil:
		return err
	case p.follow:
		if len(logs) == 0 {
			p.app.stderr.line(fmt.Sprintf("Waiting, since %s has no log yet %s.", buildID, source.where))
		}
		p.followAll(ctx, source, logs, tail)
		return nil
	case len(logs) == 0:
		return fmt.Errorf("%s has no log %s", buildID, source.where)
	}
	for _, log := range logs {
		err = errors.Join(err, p.copy(ctx, log, tail))
	}
	return err
}

func (p *logPrinter) followAll(ctx context.Context, source logSource, logs []provider.Log, tail int64) {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A worker that starts later is shown from its first line.
	for seen := map[string]bool{}; p.app.stdout.failure() == nil; tail = -1 {
		for _, log := range logs {
			if lines := tail; !seen[log.ID] {
				seen[log.ID] = true
				readers.Go(func() { p.warn(p.copy(ctx, log, lines)) })
			}
		}
		if sleep.For(ctx, newWorkersGap) != nil {
			return
		}
		var err error
		if logs, err = source.list(ctx); ctx.Err() == nil {
			p.warn(err)
		}
	}
}

func (p *logPrinter) warn(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.app.stderr.line("tenure: " + err.Error())
	}
}

func (p *logPrinter) copy(ctx context.Context, log provider.Log, tail int64) error {
	output, err := log.Open(ctx, tail, p.follow)
	if err == nil {
		defer output.Close() //nolint:errcheck // It was only read.
		for lines := bufio.NewReaderSize(output, longestLogLine); err == nil && p.app.stdout.failure() == nil; {
			var line []byte
			if line, _, err = lines.ReadLine(); err == nil {
				p.write(log.Worker, string(line))
			}
		}
	}
	if err == nil || errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("the log of %s cannot be read: %w", log.Worker, err)
}

func (p *logPrinter) write(worker, line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.app.format == formatText {
		p.app.stdout.line(worker + "  " + strings.ReplaceAll(line, "\t", "    "))
		return
	}
	object, _ := json.Marshal(map[string]string{"worker": worker, "line": line}) // It holds only text.
	fmt.Fprintf(p.app.stdout, "%s\n", object)
}

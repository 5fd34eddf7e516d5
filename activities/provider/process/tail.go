package process

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/sleep"
)

const followGap = 200 * time.Millisecond

// Logs returns the logs that a state folder has of a version's workers, in all its pools. It changes nothing, and needs no control plane.
func Logs(stateDir string, v provider.Version) (logs []provider.Log, _ error) {
	folders, err := os.ReadDir(filepath.Join(stateDir, versionsDir))
	for _, folder := range folders {
		name, isOwn := strings.CutSuffix(folder.Name(), folderSuffix(v))
		if !isOwn {
			continue
		}
		pool := strings.TrimPrefix(name, strings.TrimSuffix(folderName(v), folderSuffix(v)))
		dir := filepath.Join(stateDir, versionsDir, folder.Name(), logsDir)
		files, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			if worker, isLog := strings.CutSuffix(file.Name(), ".log"); isLog {
				path := filepath.Join(dir, file.Name())
				logs = append(logs, provider.Log{Worker: strings.TrimLeft(pool+"/"+worker, "_/"), ID: path, Open: opener(path)})
			}
		}
	}
	return logs, err
}

func opener(path string) func(context.Context, int64, bool) (io.ReadCloser, error) {
	return func(ctx context.Context, lines int64, follow bool) (io.ReadCloser, error) {
		// A log is trimmed to a size that fits into memory.
		written, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		shown := written
		if lines >= 0 {
			all := slices.Collect(bytes.Lines(written))
			shown = slices.Concat(all[max(0, int64(len(all))-lines):]...)
		}
		if !follow {
			return io.NopCloser(bytes.NewReader(shown)), nil
		}
		return io.NopCloser(io.MultiReader(bytes.NewReader(shown), &follower{ctx, path, int64(len(written))})), nil
	}
}

// follower reads what is added to a log, and starts over when that is emptied. It ends when the log is deleted.
type follower struct {
	ctx    context.Context
	path   string
	offset int64
}

func (f *follower) Read(into []byte) (int, error) {
	for {
		file, err := os.Open(f.path)
		if errors.Is(err, os.ErrNotExist) {
			return 0, io.EOF
		} else if err != nil {
			return 0, err
		}
		if info, err := file.Stat(); err == nil && info.Size() < f.offset {
			f.offset = 0
		}
		n, err := file.ReadAt(into, f.offset)
		closeAll(file)
		if f.offset += int64(n); n > 0 {
			return n, nil
		}
		if errors.Is(err, io.EOF) {
			err = sleep.For(f.ctx, followGap)
		}
		if err != nil {
			return 0, err
		}
	}
}

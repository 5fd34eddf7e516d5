package provider

import (
	"context"
	"io"
)

// Log is the output of one worker, for a person's own command to read. The control plane never does, since output may hold secrets.
type Log struct {
	// Worker is how people know the worker. ID is another for each stream that Open can give.
	Worker, ID string
	// Open begins so many lines before the end, or at the start if that is negative. With follow, the
	// reader waits for more, until ctx or the stream ends.
	Open func(ctx context.Context, lines int64, follow bool) (io.ReadCloser, error)
}

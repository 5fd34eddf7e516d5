package dashboard

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// These are the least times between two reads, however many pages are open.
	deploymentGap   = time.Second
	fleetGap        = 3 * time.Second
	controlPlaneGap = 10 * time.Second
	// patience is how long a page waits for a read. After slowRead without an answer, it says that its data is stale.
	patience = time.Second
	slowRead = 5 * time.Second
)

var errSlow = errors.New("Temporal or the control plane has not answered yet") //nolint:staticcheck // It begins with a name.

// feed keeps the last answer of a read, and makes one read at a time.
type feed[T any] struct {
	gap  time.Duration
	read func(context.Context) (T, error)

	mu   sync.Mutex
	last reading[T]
	// began is when the last read did. ended is closed when it has ended, and is nil from then on.
	began time.Time
	ended chan struct{}
	// isOutdated is true if something has changed since it began.
	isOutdated bool
}

// reading is the last value that could be read, if at is not zero, and why there is no newer one.
type reading[T any] struct {
	value T
	at    time.Time
	err   error
}

func newFeed[T any](gap time.Duration, read func(context.Context) (T, error)) *feed[T] {
	return &feed[T]{gap: gap, read: read}
}

// get begins a read if one is due, and waits for it for a moment.
func (f *feed[T]) get(ctx context.Context) reading[T] {
	if ended := f.refresh(ctx); ended != nil {
		select {
		case <-ended:
		case <-time.After(patience):
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.last
	if f.ended != nil && last.err == nil && (last.at.IsZero() || time.Since(last.at) > f.gap+slowRead) {
		last.err = errSlow
	}
	return last
}

func (f *feed[T]) refresh(ctx context.Context) (ended <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended == nil && (f.isOutdated || time.Since(f.began) >= f.gap) {
		f.began, f.ended, f.isOutdated = time.Now(), make(chan struct{}), false
		// Other pages wait for it too, and the starter bounds its own calls.
		go f.take(context.WithoutCancel(ctx))
	}
	return f.ended
}

func (f *feed[T]) take(ctx context.Context) {
	value, err := f.read(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.err = err; err == nil {
		f.last.value, f.last.at = value, time.Now()
	}
	close(f.ended)
	f.ended = nil
}

// outdate has the next page read again at once.
func (f *feed[T]) outdate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isOutdated = true
}

// livePage returns a page that shows a reading, and says if that is stale. A control plane that is down changes
// nothing, so only asking after it tells that from a quiet time.
func livePage[T any](ctx context.Context, d *Dashboard, title string, r reading[T]) page {
	p := page{Title: title, IsLive: true}
	if r.err != nil {
		p.Trouble, p.ReadAt = r.err.Error(), r.at
	} else if err := d.controlPlane.get(ctx).err; err != nil && !errors.Is(err, errSlow) {
		p.Trouble = err.Error()
	}
	return p
}

package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// stopSignals returns a context that ends at the first signal to stop, and one
// that ends at the second. A third ends the program on the spot.
func stopSignals(ctx context.Context) (stop, hurry context.Context, release func()) {
	hurry, endHurry := context.WithCancel(ctx)
	stop, endStop := context.WithCancel(hurry)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A closed terminal is a stop too, unless nohup says otherwise.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Ctrl-C also ends a tee that reads the log. The next line logged must not
	// kill this program before it has stopped its workers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		for _, end := range []func(){endStop, endHurry} {
			select {
			case <-signals:
			case <-hurry.Done():
			}
			end()
		}
	}()
	return stop, hurry, endHurry
}

// unlessStopped drops the error of a step that the user cut short.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

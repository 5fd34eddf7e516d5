package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/starter"
)

// origin says where a status is from, if the status command was given several namespaces or profiles.
type origin struct {
	// Profile is set only if there are several.
	Profile   string `json:"profile,omitempty"`
	Namespace string `json:"namespace"`
}

func (o origin) label() string {
	if o.Profile == "" {
		return o.Namespace
	}
	return o.Profile + "/" + o.Namespace
}

type summaryFrom struct {
	origin
	api.Summary
}

type statusFrom struct {
	origin
	api.Status
}

// shownNamespace is one of several that the status command reads.
type shownNamespace struct {
	origin
	conn   *connection
	client *starter.Client
}

func (a *app) showSeveral(ctx context.Context, args []string, watch bool) error {
	conns, err := a.conn.each()
	if err != nil {
		return err
	}
	var all []shownNamespace
	for _, conn := range conns {
		temporal, err := conn.dialQuietly(a.stderr)
		if err != nil {
			return err
		}
		defer temporal.Close()
		each := shownNamespace{origin{Namespace: conn.namespace()}, conn, starter.New(temporal, conn.starterOptions())}
		if len(conn.profiles.all) > 1 {
			each.Profile = conn.source.ConfigFileProfile
		}
		all = append(all, each)
	}
	if len(args) == 0 {
		read := readEach(a, all, fleetReader, func(from origin, fleet []api.Summary) (rows []summaryFrom) {
			for _, summary := range fleet {
				rows = append(rows, summaryFrom{from, summary})
			}
			return rows
		})
		return view[[]summaryFrom]{read: read, plain: printFleets, live: printFleets}.show(ctx, a, watch)
	}
	open := func(c *starter.Client) reader[api.Status] { return statusReader(c, args[0], watch) }
	read := readEach(a, all, open, func(from origin, status api.Status) []statusFrom { return []statusFrom{{from, status}} })
	return view[[]statusFrom]{read: read, plain: printEach(printStatus), live: printEach(printLiveStatus)}.show(ctx, a, watch)
}

// readEach reads all namespaces at once, so that one which fails hides no other. A deployment need be in only one of them.
func readEach[T, Row any](a *app, all []shownNamespace, open func(*starter.Client) reader[T], rowsOf func(origin, T) []Row) reader[[]Row] {
	var readers []reader[T]
	for _, each := range all {
		readers = append(readers, open(each.client))
	}
	return func(ctx context.Context) (*[]Row, error) {
		values, errs := make([]*T, len(all)), make([]error, len(all))
		var reads sync.WaitGroup
		for i, read := range readers {
			reads.Go(func() { values[i], errs[i] = read(ctx) })
		}
		reads.Wait()
		if !slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, starter.ErrNotFound) }) {
			return nil, errors.Join(errs...)
		}
		rows, faults := []Row{}, []error(nil)
		for i, each := range all {
			if values[i] != nil {
				rows = append(rows, rowsOf(each.origin, *values[i])...)
			}
			if !errors.Is(errs[i], starter.ErrNotFound) {
				faults = append(faults, each.worded(*a, errs[i])...)
			}
		}
		return &rows, errors.Join(faults...)
	}
}

// worded gives each error its words and its exit code, with the address and the namespace that it is about.
func (n shownNamespace) worded(a app, err error) (all []error) {
	a.conn = *n.conn
	for _, err := range errchain.Split(err) {
		code, message := a.explain(err)
		all = append(all, &exitError{code, n.label() + ": " + message})
	}
	return all
}

func printFleets(out *stream, fleets []summaryFrom, now time.Time) {
	rows := [][]string{append([]string{"NAMESPACE"}, fleetColumns...)}
	for _, s := range fleets {
		rows = append(rows, append([]string{s.label()}, fleetRow(s.Summary, now)...))
	}
	out.lines(strings.Join(terminal.Align(rows), "\n"))
}

func printEach(printOne func(*stream, api.Status, time.Time)) func(*stream, []statusFrom, time.Time) {
	return func(out *stream, statuses []statusFrom, now time.Time) {
		for i, s := range statuses {
			if i > 0 {
				out.blank()
			}
			out.line("In namespace " + s.label() + ":")
			printOne(out, s.Status, now)
		}
	}
}

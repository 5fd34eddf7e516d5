package cli

import (
	"context"
	"log/slog"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/starter"
)

// site is one namespace that the control plane serves.
type site struct {
	// dashboardURL is set only by dev.
	dashboardURL string

	conn     *connection
	grant    grant
	stateDir string
	logger   *slog.Logger
	metrics  client.MetricsHandler
	// links has the one to the namespace, and then the one to the control namespace if there is any.
	links []link
	// cluster is nil unless the site has the kubernetes provider.
	cluster *kubernetes.Provider
}

func (s *site) connect() error {
	for _, conn := range slices.Compact([]*connection{s.conn, s.conn.toWorkflows()}) {
		l, err := conn.connect(s.logger, s.metrics)
		if err != nil {
			return err
		}
		s.links = append(s.links, l)
	}
	return nil
}

// managed returns the client of the deployments' namespace.
func (s *site) managed() client.Client { return s.links[0].temporal }

// workflows returns the client of the namespace that Tenure's workflows are in.
func (s *site) workflows() client.Client { return s.links[len(s.links)-1].temporal }

// warnOfUnmoved names the deployments that a control plane in a control namespace cannot look after.
func (s *site) warnOfUnmoved(ctx context.Context) {
	if !s.conn.site().HasControl() {
		return
	}
	names, err := starter.New(s.managed(), starter.Options{Namespace: s.conn.namespace()}).Names(ctx)
	if err == nil && len(names) > 0 {
		s.logger.Warn("some deployments are still run from their own namespace, and need a control plane there until they have moved", "count", len(names), "first", names[0])
	}
}

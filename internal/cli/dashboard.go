package cli

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/internal/dashboard"
	"github.com/tenure/tenure/internal/httpurl"
	"github.com/tenure/tenure/starter"
)

func (a *app) dashboard() *cobra.Command {
	var address, uiURL string
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a web page that shows and steers the deployments",
		Long: `Serve the dashboard on this machine, and print its address. Keep the address
private: it holds a secret that lets anyone act with your credentials until the
dashboard stops.`,
		Example: `  tenure dashboard --profile production --ui-url https://cloud.temporal.io`,
		Args:    takes(0),
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8234", "loopback `host:port` to serve on; port 0 picks a free one")
	cmd.Flags().StringVar(&uiURL, "ui-url", "", "`URL` of Temporal's Web UI, for links into it")
	cmd.RunE = a.online(func(ctx context.Context, c *starter.Client, _ []string) error {
		if err := httpurl.Check("--ui-url", uiURL); err != nil && uiURL != "" {
			return badCall("%v", err)
		}
		ctx, _, release := stopSignals(ctx)
		defer release()
		url, stop, err := serveDashboard(address, c, &a.conn, uiURL)
		if err != nil {
			return badCall("--listen: %v", err)
		}
		defer stop()
		if err := a.result(map[string]string{"url": url}, func(out *stream) { out.line(url) }); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
	return cmd
}

// serveDashboard serves one until stop is called.
func serveDashboard(address string, c *starter.Client, conn *connection, uiURL string) (url string, stop func(), _ error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", nil, err
	}
	if !resolved.IP.IsLoopback() {
		return "", nil, badCall("%s is not on loopback, and the dashboard has no TLS: use 127.0.0.1, and from another machine an SSH tunnel", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return "", nil, err
	}
	pages := dashboard.New(dashboard.Options{Client: c, Sender: conn.sender(), Links: dashboard.Links{Base: uiURL, Site: conn.site()}})
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	return "http://" + listener.Addr().String() + pages.Path(), func() { _ = server.Close() }, nil
}

// Package dashboard is the web page of a namespace's deployments. It is a client of package starter, is rendered
// on the server, and loads nothing from elsewhere.
//
// It acts with its starter's credentials, so every path begins with a secret. A cookie would not do: browsers
// send those of 127.0.0.1 to every port, and so to any local user's server.
package dashboard

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

// watchedDeployments is how many deployments' pages are kept up to date without a query each time.
const watchedDeployments = 64

//go:embed assets templates
var files embed.FS

// Client is the part of [starter.Client] that the dashboard uses.
type Client interface {
	WatchList() func(context.Context) ([]api.Summary, error)
	WatchProgress(name string) func(context.Context) (api.Progress, error)
	CheckControlPlane(context.Context) error

	Promote(context.Context, string, api.Promote) (api.Receipt, error)
	Pause(context.Context, string, api.Request) (api.Receipt, error)
	Resume(context.Context, string, api.Request) (api.Receipt, error)
	Abort(context.Context, string, api.Request) (api.Receipt, error)
	Retry(context.Context, string, api.Retry) (api.Receipt, error)
	Rollback(context.Context, string, api.Rollback) (api.Receipt, error)
}

var _ Client = (*starter.Client)(nil)

// Options say what the dashboard shows, and in whose name it acts.
type Options struct {
	Client Client
	// Links leads into Temporal's Web UI.
	Links Links
	// Sender goes into a deployment's history with each command.
	Sender string
}

// Dashboard is an HTTP handler. It reads Temporal only while a page is open.
type Dashboard struct {
	opts   Options
	secret string
	routes http.Handler
	pages  *template.Template

	fleet        *feed[[]api.Summary]
	controlPlane *feed[struct{}]
	deployments  *lru.Cache[string, *feed[api.Progress]]
}

// New returns a dashboard with a secret of its own.
func New(opts Options) *Dashboard {
	d := &Dashboard{
		opts: opts, secret: rand.Text(), fleet: newFeed(fleetGap, readFleet(opts.Client.WatchList())),
		controlPlane: newFeed(controlPlaneGap, func(ctx context.Context) (struct{}, error) { return struct{}{}, opts.Client.CheckControlPlane(ctx) }),
		pages:        template.Must(template.New("").Funcs(templateFuncs(opts.Links)).ParseFS(files, "templates/*.html")),
	}
	d.deployments, _ = lru.New[string, *feed[api.Progress]](watchedDeployments) // It fails only for a size under 1.
	mux := http.NewServeMux()
	mux.Handle("GET /assets/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", d.showFleet)
	mux.HandleFunc("GET /deployment", d.showDeployment)
	mux.HandleFunc("GET /command", d.askToConfirm)
	mux.HandleFunc("POST /command", d.sendCommand)
	d.routes = http.NewCrossOriginProtection().Handler(http.StripPrefix("/"+d.secret, mux))
	return d
}

// Path returns the path of the first page. Whoever knows it can read and command.
func (d *Dashboard) Path() string { return "/" + d.secret + "/" }

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	given, _, hasMore := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case subtle.ConstantTimeCompare([]byte(given), []byte(d.secret)) != 1:
		http.Error(w, "This is Tenure's dashboard. Open the whole address that the command printed: it changes with each start.", http.StatusForbidden)
	case !hasMore:
		http.Redirect(w, r, d.Path(), http.StatusFound)
	default:
		d.routes.ServeHTTP(w, r)
	}
}

// page is what every template gets.
type page struct {
	Title, Namespace string
	// IsLive has the browser ask for the page again and again.
	IsLive bool
	// Trouble is why the data may be out of date, and ReadAt when it was last right, if ever.
	Trouble string
	ReadAt  time.Time
	Body    any
}

// render answers a page that the browser has already with no body.
func (d *Dashboard) render(w http.ResponseWriter, r *http.Request, code int, name string, p page) {
	p.Namespace = d.opts.Links.Site.Namespace
	var html bytes.Buffer
	if err := d.pages.ExecuteTemplate(&html, name+".html", p); err != nil {
		http.Error(w, "This page cannot be shown, which is a fault in Tenure: "+err.Error(), http.StatusInternalServerError)
		return
	}
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(html.Bytes()))
	if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write(html.Bytes()) // The browser has gone.
}

// problem is the body of a page that says why something cannot be shown or done.
type problem struct {
	Message string
	// Deployment is where to go back to, if anywhere.
	Deployment string
}

func (d *Dashboard) renderProblem(w http.ResponseWriter, r *http.Request, code int, title string, p problem) {
	d.render(w, r, code, "problem", page{Title: title, Body: p})
}

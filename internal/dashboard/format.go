package dashboard

import (
	"html/template"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/visibility"
	"github.com/tenure/tenure/internal/words"
)

// Links makes addresses in Temporal's Web UI. With no Base, each is "".
type Links struct {
	Base string
	Site protocol.Site
}

func (l Links) workflows(namespace, rest string) string {
	if l.Base == "" {
		return ""
	}
	return strings.TrimSuffix(l.Base, "/") + "/namespaces/" + url.PathEscape(namespace) + "/workflows" + rest
}

func (l Links) workflow(id string) string {
	return l.workflows(l.Site.Namespace, "/"+url.PathEscape(id))
}

func (l Links) controlWorkflow(deployment string) string {
	return l.workflows(l.Site.WorkflowNamespace(), "/"+url.PathEscape(l.Site.WorkflowID(deployment)))
}

func (l Links) version(deployment, buildID string) string {
	return l.workflows(l.Site.Namespace, "?query="+url.PathEscape(visibility.Is(visibility.VersionAttribute, visibility.Spellings(deployment, buildID)[0])))
}

func templateFuncs(links Links) template.FuncMap {
	return template.FuncMap{
		"workflowLink": links.workflow, "controlLink": links.controlWorkflow, "versionLink": links.version,
		"percent": percent, "tone": toneOf, "segments": segmentsOf, "count": words.Count[int], "legible": words.Legible,
		"spans": spansOf, "rounded": rounded,
		"rest":    func(share float32) float32 { return 100 - share },
		"instant": func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"moment":  func(at time.Time) string { return at.UTC().Format(time.DateTime) + " UTC" },
	}
}

func percent(share float32) string { return strconv.FormatFloat(float64(share), 'f', -1, 32) + "%" }

// rounded drops the milliseconds of a time that is over a second.
func rounded(d api.Duration) api.Duration {
	if d.Value() < time.Second {
		return d
	}
	return api.Duration(d.Value().Round(100 * time.Millisecond))
}

// span is a part of a message.
type span struct {
	Text      string
	IsCommand bool
}

// commandInMessage matches a command as Tenure's messages quote it.
var commandInMessage = regexp.MustCompile("`(tenure [^`]+)`")

func spansOf(message string) (spans []span) {
	from := 0
	for _, at := range commandInMessage.FindAllStringSubmatchIndex(message, -1) {
		spans, from = append(spans, span{message[from:at[0]], false}, span{message[at[2]:at[3]], true}), at[1]
	}
	return append(spans, span{message[from:], false})
}

// toneOf returns the class that colours a phase, a verdict, a version's state or a kind of event. Its name is always shown too.
func toneOf(name string) string {
	switch name {
	case string(api.PhaseReady), string(api.VerdictPass), string(api.StateCurrent), string(api.EventRecovered):
		return "good"
	case "", string(api.PhaseDegraded), string(api.PhaseFailed), string(api.VerdictFail), string(api.EventRefused), string(api.EventCannotWake):
		return "bad"
	case string(api.PhaseBlocked), string(api.PhasePaused), string(api.PhaseAwaitingPromotion), string(api.EventWarning), string(api.EventRoutingChanged):
		return "warn"
	case string(api.PhaseStarting), string(api.PhaseVerifying), string(api.PhaseRamping), string(api.PhaseBaking), string(api.EventRouted):
		return "busy"
	default:
		return "plain"
	}
}

// segment is one part of a bar, in percent of its width.
type segment struct {
	Name        string
	Count       int64
	From, Width float64
}

// segmentsOf divides a type's workflows by how they have turned out. A late one may have finished too, and counts as late.
func segmentsOf(c api.TypeCounts) (bar []segment) {
	left := c.Total
	for _, part := range []segment{{Name: "failed", Count: c.Failed}, {Name: "stuck", Count: c.Stuck}, {Name: "late", Count: c.Late}, {Name: "finished", Count: c.Finished}, {Name: "open", Count: c.Total}} {
		if part.Count = min(part.Count, left); part.Count > 0 {
			part.From, part.Width = float64(1000*(c.Total-left)/c.Total)/10, float64((1000*part.Count+c.Total-1)/c.Total)/10
			bar, left = append(bar, part), left-part.Count
		}
	}
	return bar
}

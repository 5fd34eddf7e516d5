package sweep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

// DefaultAge is how long a sweep leaves an unused version unless told otherwise.
const DefaultAge = api.Duration(24 * time.Hour)

// Sweeper makes a sweep's decisions. Its OlderThan is set.
type Sweeper struct{ api.Sweep }

// Read reads a sweep's argument. It refuses unknown fields, since a misspelt dryRun must not delete anything.
func Read(c wire.Command) (Sweeper, error) {
	if c.Unreadable != "" {
		return Sweeper{}, errors.New(c.Unreadable)
	}
	var s api.Sweep
	if len(bytes.TrimSpace(c.Argument)) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(c.Argument))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&s); err != nil {
			return Sweeper{}, report.SweepArgument(err)
		}
	}
	s.OlderThan = cmp.Or(s.OlderThan, new(DefaultAge))
	return Sweeper{s}, s.Validate()
}

// Select returns the part of a page that the sweep is about.
func (s Sweeper) Select(page wire.Page) wire.Page {
	selected := wire.Page{Next: page.Next}
	for _, name := range page.Names {
		if matches(s.Match, name) {
			selected.Names = append(selected.Names, name)
		}
	}
	return selected
}

// matches hides slashes from path.Match, behind a character that no name has.
func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// Shortlist weighs a survey. fault is set if there is none.
func (s Sweeper) Shortlist(deployment string, survey wire.Survey, fault string, now time.Time) wire.Shortlist {
	if why := spareDeployment(deployment, survey, fault); why != "" {
		return wire.Shortlist{Skipped: []api.SweepEntry{entry(deployment, "", api.SweepSkipped, why)}}
	}
	var list wire.Shortlist
	for _, record := range survey.View.Records {
		if why := cmp.Or(spareRecord(survey.View, record), s.spareYoung(record.Created, now)); why != "" {
			list.Skipped = append(list.Skipped, entry(deployment, record.BuildID, api.SweepSkipped, why))
		} else {
			list.Builds = append(list.Builds, record.BuildID)
		}
	}
	return list
}

// Judge weighs an inspection that began at started. fault is set if there is none.
func (s Sweeper) Judge(deployment, buildID string, seen wire.Inspection, fault string, started, now time.Time) wire.SweepVerdict {
	idle, obstacle := proveIdle(buildID, seen, started, now)
	if why := cmp.Or(spareDeployment(deployment, seen.Survey, fault), s.spareVersion(buildID, seen, obstacle, now)); why != "" {
		return wire.SweepVerdict{Entry: entry(deployment, buildID, api.SweepSkipped, why)}
	}
	outcome := api.SweepDeleted
	if s.DryRun {
		outcome = api.SweepWouldDelete
	}
	// The entry is what the workflow deletes, and it names a build only through the proof.
	return wire.SweepVerdict{Delete: !s.DryRun, Entry: entry(deployment, idle.DeleteRecord().Job().BuildID, outcome, report.SweepUnused(seen))}
}

// proveIdle asks of an inspection what a retirement asks of a look. The version's last
// task is at least as old as the sweep's age, so no evidence can be older than that task.
func proveIdle(buildID string, seen wire.Inspection, started, now time.Time) (openwork.Idle, wait.Wait) {
	counted := seen.Count
	counted.Work = cmp.Or(counted.Work, &wire.Work{Error: report.AnswerMissing})
	unpinned, obstacle := openwork.ProveUnpinned(openwork.Evidence{
		BuildID: buildID, At: started, Record: seen.Survey.View.Record(buildID),
		Pins: openwork.PinsIn(counted), Doubt: openwork.DoubtInCount(counted), Work: counted.Work,
	}, now, false)
	if obstacle.Exists() {
		return openwork.Idle{}, obstacle
	}
	return unpinned.ProveIdle(openwork.Past{}, now)
}

// spareDeployment, like the functions after it, returns the reason to leave
// something alone, or "" if it finds none.
func spareDeployment(name string, survey wire.Survey, fault string) string {
	switch {
	case !openwork.Countable(name):
		return report.SweepUncountableName
	case fault != "":
		return report.SweepUnchecked(fault)
	case survey.Controlled:
		return report.SweepManaged
	case !survey.View.Exists:
		return report.SweepDeploymentGone
	case survey.View.Manager != "":
		return report.SweepOtherManager(survey.View.Manager)
	default:
		return ""
	}
}

func spareRecord(view wire.View, record wire.Record) string {
	switch doubt := openwork.DoubtInState(record.State, record.Activated); {
	case view.Current == record.BuildID:
		return report.SweepCurrent
	case view.Ramping == record.BuildID:
		return report.SweepRamping
	case !openwork.Countable(record.BuildID):
		return report.SweepUncountableBuild
	case doubt.Exists():
		return report.SweepSpared(doubt)
	case record.State == api.StateDraining:
		return report.SweepSpared(wait.Wait{For: wait.Drainage})
	default:
		return ""
	}
}

func (s Sweeper) spareYoung(changed, now time.Time) string {
	switch {
	case changed.Unix() <= 0:
		return report.SweepAgeUnknown
	case now.Sub(changed) < s.OlderThan.Value():
		return report.SweepYoung(s.OlderThan)
	default:
		return ""
	}
}

func (s Sweeper) spareVersion(buildID string, seen wire.Inspection, obstacle wait.Wait, now time.Time) string {
	record := seen.Survey.View.Record(buildID)
	if record == nil || seen.State == "" {
		return report.SweepVersionGone
	}
	if why := spareRecord(seen.Survey.View, *record); why != "" {
		return why
	}
	switch {
	case seen.State != record.State:
		return report.SweepViewsDisagree(record.State, seen.State)
	case obstacle.For == wait.PinnedWorkflows:
		return report.SweepSpared(obstacle)
	case seen.ComputeConfig:
		return report.SweepComputeConfig
	case seen.Polled != "":
		return report.SweepPolled(seen.Polled)
	case obstacle.Exists():
		return report.SweepSpared(obstacle)
	default:
		return s.spareYoung(seen.ChangedAt, now)
	}
}

func entry(deployment, buildID string, outcome api.SweepOutcome, reason string) api.SweepEntry {
	return api.SweepEntry{Deployment: deployment, BuildID: buildID, Outcome: outcome, Reason: report.Clip(reason)}
}

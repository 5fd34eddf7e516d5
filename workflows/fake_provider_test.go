package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/secrets"
)

// settings say how the fake's workers behave.
type settings struct {
	Image    string   `json:"image,omitempty"`
	Replicas int      `json:"replicas,omitempty"`
	Queues   []string `json:"queues,omitempty"`
	Crash    string   `json:"crash,omitempty"`
	Silent   bool     `json:"silent,omitempty"`
	PollsAs  string   `json:"pollsAs,omitempty"`
	// Bug befalls one in Every workflows of the type Only, or all. Each of those also takes Slower.
	Only   string        `json:"only,omitempty"`
	Slower time.Duration `json:"slower,omitempty"`
	Bug    bug           `json:"bug,omitempty"`
	Every  int           `json:"every,omitempty"`
	// Refuse makes Ensure fail for good, and Invalid makes Validate fail.
	Refuse   string `json:"refuse,omitempty"`
	Invalid  string `json:"invalid,omitempty"`
	OnDemand bool   `json:"onDemand,omitempty"`
	Elastic  bool   `json:"elastic,omitempty"`
	// Autoscaled is the count that an autoscaler chooses, up to Most. Room is how many workers can start, if not all.
	Autoscaled int `json:"autoscaled,omitempty"`
	Most       int `json:"most,omitempty"`
	Room       int `json:"room,omitempty"`
	// Pools has flows and heavy, if anything. Sized lets settings with no pools have a range.
	Pools map[string]poolSettings `json:"pools,omitempty"`
	Sized bool                    `json:"sized,omitempty"`
	// Tagged code is known only once a worker runs it, as that of an image's tag is.
	Tagged bool `json:"tagged,omitempty"`
	// Env may name secrets, which the workers then repeat whenever they fail.
	Env json.RawMessage `json:"env,omitempty"`
}

type compute struct {
	settings
	up       bool
	since    time.Time
	serial   int64
	restarts int
	fresh    bool
	warm     bool
	served   int
	// kept are the workers that a reduction has left, by their numbers. It is nil at full size.
	kept    []int
	atLeast int
	// raw are the settings as they were given. pinnedTo is the artifact of the last write.
	raw      json.RawMessage
	pinnedTo string
	// edited is a change by hand, which the next write undoes.
	edited bool
	// given are the secrets that its workers have, and decidedAt is of the write that started them.
	given     secrets.Values
	decidedAt time.Time
}

func (c *compute) queues() []string {
	if c.Queues == nil {
		return []string{"orders"}
	}
	if c.Pools != nil {
		return slices.DeleteFunc(slices.Clone(c.Queues), func(queue string) bool { return queue == renderQueue })
	}
	return c.Queues
}

func (c *compute) pollsAs(build string) string { return cmp.Or(c.PollsAs, build) }

func (c *compute) ready(now time.Time) int {
	if !c.up || c.Crash != "" || now.Sub(c.since) < startTime {
		return 0
	}
	return min(len(c.workers()), cmp.Or(c.Room, math.MaxInt))
}

// startedInTime is false too if the write that started it landed after its timeout.
func (c *compute) startedInTime() bool {
	return c != nil && c.up && c.since.Sub(c.decidedAt) <= freshFor
}

func (c *compute) running(now time.Time) int {
	if !c.up && now.Sub(c.since) >= stopTime {
		return 0
	}
	return len(c.workers())
}

type fakeProvider struct{ *sim }

func (fakeProvider) Name() string { return "fake" }

func (fakeProvider) Check(raw json.RawMessage) error { return json.Unmarshal(raw, &settings{}) }

func (f fakeProvider) Home(context.Context) (string, error) {
	leave, err := f.enter("Home")
	defer leave()
	if f.elsewhere {
		return "elsewhere", err
	}
	return f.home, err
}

func (f fakeProvider) read(raw json.RawMessage) (wanted settings, given secrets.Values, err error) {
	if err = json.Unmarshal(raw, &wanted); err == nil && wanted.Env != nil {
		_, err = f.secrets.JSON(wanted.Env, &given)
	}
	if wanted.Queues == nil && len(f.usualQueues) > 1 {
		wanted.Queues = f.usualQueues
	}
	if err == nil && wanted.Refuse != "" {
		err = provider.Permanent(errors.New(repeating(wanted.Refuse, given)))
	}
	return wanted, given, err
}

// repeating is a fault that repeats the secrets, treated as a provider must treat it.
func repeating(fault string, given secrets.Values) string {
	if fault == "" || len(given) == 0 {
		return fault
	}
	return given.Redact(fault + ": " + strings.Join(given, " "))
}

// reaches returns why a write cannot get at a version's compute.
func (f fakeProvider) reaches(call string, v provider.Version) error {
	if v.Deployment != name || v.Namespace != activity.GetInfo(activityContext()).Namespace {
		f.breaks("only what is ours: %s goes to the compute of %v", call, v.Owner)
	}
	switch c := f.compute[v.BuildID]; {
	case f.elsewhere:
		return errors.New("this home takes no writes")
	case strings.HasPrefix(call, "Ensure") && slices.Contains(f.neighbours, v.BuildID):
		f.seen["model: foreign compute"]++
		return provider.Permanent(errors.New("its name is taken by compute that is not Tenure's"))
	case c != nil && c.serial > v.Serial:
		return errors.New("a later write was applied")
	}
	return nil
}

func (f fakeProvider) Ensure(_ context.Context, w provider.Workload) (string, error) {
	call := "Ensure " + w.BuildID
	if w.Size == provider.Zero {
		call = "ScaleDown " + w.BuildID
	}
	if w.Pool == "heavy" {
		return f.ensureHeavy(call, w)
	}
	leave, err := f.enter(call)
	defer leave()
	c := f.compute[w.BuildID]
	var wanted settings
	var given secrets.Values
	if w.Settings != nil && err == nil {
		wanted, given, err = f.read(w.Settings)
	}
	switch err = cmp.Or(err, f.reaches(call, w.Version)); {
	case err != nil:
		return "", err
	case c == nil && w.Size == provider.Zero:
		return "", nil
	case c == nil && w.Settings == nil:
		return "", provider.Permanent(errors.New("there are no settings"))
	case c == nil:
		c = &compute{}
		f.compute[w.BuildID], f.archived[w.BuildID] = c, true
	}
	if w.Settings != nil {
		if c.up && wanted.Silent != c.Silent {
			// Other code means new workers, which start after the last poll of the old.
			c.since = f.now.Add(time.Millisecond)
		}
		c.settings, c.given, c.raw = wanted, given, w.Settings
	}
	if w.Size == provider.Zero {
		f.takesAway(call, w.BuildID, f.decidedAt)
		f.stopsWorkers(call, w.BuildID, f.decidedAt)
	}
	f.resize(c, w)
	if up := w.Size == provider.Full; up != c.up {
		c.up, c.since, c.decidedAt = up, f.now, f.decidedAt
	}
	c.serial, c.restarts, c.fresh, c.warm = w.Serial, w.Restarts, w.Fresh, w.Warm
	c.pinnedTo, c.edited = w.Artifact, false
	f.writes = append(f.writes, call)
	if c.Tagged {
		return w.Artifact, f.landed(call)
	}
	return "artifact-" + w.BuildID, f.landed(call)
}

func (f fakeProvider) Recall(_ context.Context, v provider.Version) (*provider.Recalled, error) {
	leave, err := f.enter("Recall " + v.BuildID)
	defer leave()
	if h := f.heavy[v.BuildID]; h != nil && err == nil && !f.elsewhere && (v.Pool == "heavy" || v.Pool == "" && f.compute[v.BuildID] == nil) {
		return &provider.Recalled{Settings: h.raw, Artifact: "heavy-" + v.BuildID}, nil
	}
	if c := f.compute[v.BuildID]; c != nil && v.Pool != "heavy" && c.raw != nil && err == nil && !f.elsewhere {
		recalled := &provider.Recalled{Settings: c.raw, Restarts: c.restarts, Artifact: "artifact-" + v.BuildID}
		if c.Tagged {
			recalled.Artifact = c.pinnedTo
		}
		return recalled, nil
	}
	return nil, err
}

func (f fakeProvider) Observe(context.Context, provider.Owner, ...string) ([]provider.Compute, error) {
	leave, err := f.enter("Observe")
	defer leave()
	if err != nil || f.elsewhere {
		return nil, err
	}
	f.told[fact{about: "compute"}] = f.now
	var list []provider.Compute
	for _, build := range f.computeBuilds() {
		c := f.compute[build]
		observed := provider.Compute{BuildID: build, Running: c.running(f.now), Ready: c.ready(f.now), ReadySince: f.real(c.since)}
		if c.up {
			observed.Desired, observed.Problem = observed.Running, repeating(c.Crash, c.given)
		}
		if observed.Most, observed.Resized = c.Most, c.kept != nil; !c.OnDemand && !c.Elastic && c.Most == 0 {
			observed.Full = cmp.Or(c.Replicas, 1)
		}
		if observed.OnDemand = c.OnDemand; c.OnDemand {
			observed.Running, observed.Ready = 0, 0
		}
		if observed.Elastic = c.Elastic && c.up; c.Elastic && !c.warm {
			observed.Desired, observed.Running, observed.Ready = 0, 0, 0
		}
		if c.Tagged && observed.Ready > 0 {
			observed.Artifact, observed.Unpinned = cmp.Or(c.pinnedTo, "digest-of-"+c.Image), c.pinnedTo == ""
		}
		if c.Pools != nil {
			observed.Pool = "flows"
		}
		list = append(list, observed)
	}
	return append(list, f.observeHeavy()...), nil
}

func (f fakeProvider) Validate(_ context.Context, v provider.Version) (string, error) {
	leave, err := f.enter("Validate " + v.BuildID)
	defer leave()
	if v.Pool == "heavy" && f.heavy[v.BuildID] != nil {
		return "", err
	}
	if c := f.compute[v.BuildID]; c == nil || v.Pool == "heavy" {
		return "", errors.New("it has no compute")
	} else if fault := c.Crash + c.Invalid; fault != "" {
		return "", errors.New(repeating(fault, c.given))
	} else if c.edited {
		return "", provider.Drift(errors.New("its image was edited"))
	}
	return "", err
}

func (f fakeProvider) Remove(_ context.Context, v provider.Version) error {
	call := "Remove " + v.BuildID
	if v.Pool == "heavy" {
		return f.removeHeavy(call, v)
	}
	leave, err := f.enter(call)
	defer leave()
	err = cmp.Or(err, f.reaches(call, v))
	switch c := f.compute[v.BuildID]; {
	case err != nil || c == nil:
		return err
	case c.running(f.now) > 0:
		return errors.New("it still has workers")
	}
	if r := f.records[v.BuildID]; r != nil && r.created.Add(f.staleFor).Before(f.decidedAt) {
		f.breaks("doubt retains: %s while Temporal has its record", call)
	}
	f.takesAway(call, v.BuildID, f.decidedAt)
	delete(f.compute, v.BuildID)
	f.writes = append(f.writes, call)
	return f.landed(call)
}

func (f fakeProvider) Discard(_ context.Context, v provider.Version) error {
	leave, err := f.enter("Discard " + v.BuildID)
	defer leave()
	if err == nil && f.compute[v.BuildID] == nil {
		delete(f.archived, v.BuildID)
		err = f.landed("Discard " + v.BuildID)
	}
	return err
}

//go:build benchmark

package stories

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// defaultTimers undo the short timers that could make Tenure look quicker than it is.
var defaultTimers = []string{
	`matching.PollerHistoryTTL="5m"`,
	`matching.longPollExpirationInterval="1m"`,
	usualStatsCache,
}

// usualStatsCache has Temporal cache the statistics of a task queue for as long as it does by default.
const usualStatsCache = `matching.TaskQueueInfoByBuildIdTTL="5s"`

// manners are the two specs of each row. The first leaves everything to the defaults.
var manners = []struct{ name, rollout string }{
	{"all at once", "strategy: allAtOnce"},
	{"in steps", "steps: [{percent: 25, hold: 30s}, {percent: 50, hold: 30s}, {percent: 75, hold: 30s}]"},
}

// trial is one row of the table. Its traffic is one workflow a second, and v1 has a record of 60 sales.
type trial struct {
	name string
	// flags are for both builds, and v2 for that one alone.
	flags, v2 []string
	// record has more runs on v1, and mix is the traffic if that is not all sales.
	record map[string]int
	mix    func(int) string
	// then runs once v2 has traffic, and returns when the trouble began if that was later.
	then func(*shop, *cable) time.Time
	// onlyActivities has workers without a version run the workflows.
	onlyActivities bool
}

func flawed(name, flaw string) trial { return trial{name: name, v2: []string{"-flaw", flaw}} }

func rare(name, flaw string) trial {
	return trial{name: name, v2: []string{"-flaw", flaw, "-flaw-in", "Refund"}, record: map[string]int{"Refund": 200}, mix: oneIn(25, "Refund")}
}

// inTraffic has something happen when v2 has had traffic for 15 s.
func inTraffic(act func(*shop, *cable)) func(*shop, *cable) time.Time {
	return func(s *shop, c *cable) time.Time {
		time.Sleep(15 * time.Second)
		began := time.Now()
		act(s, c)
		return began
	}
}

var badBuilds = []trial{
	flawed("Fails every workflow", "fails"),
	flawed("Fails every second workflow", "fails every other"),
	flawed("Fails each after 10 s of work", "fails after 10 s"),
	{name: "Fails all but its first 30", v2: []string{"-flaw", "fails after 30"}, then: func(s *shop, _ *cable) time.Time {
		s.await("the first failure", func() error { return expect(s.harmed() > 0, "there has been none") })
		return time.Now()
	}},
	flawed("Cancels each workflow", "cancels"),
	flawed("Panics in the first task", "panics"),
	flawed("Panics in a later task", "panics later"),
	flawed("Blocks in workflow code", "deadlocks"),
	flawed("Retries an activity for ever", "activity retries"),
	flawed("Hangs in an activity", "activity hangs"),
	flawed("Waits for ever in each workflow", "hangs"),
	flawed("Continues as new for ever", "loops"),
	flawed("Takes 40 s, where v1 took milliseconds", "takes 40 s"),
	rare("Fails one type, 4% of the traffic", "fails"),
	rare("Panics in that type", "panics"),
	rare("Hangs in that type", "hangs"),
	{name: "Fails each parent after 20 good children", v2: []string{"-flaw", "fails", "-flaw-in", "Batch"}, record: map[string]int{"Batch": 20}, mix: func(n int) string {
		return map[bool]string{true: "Batch"}[n%5 == 0]
	}},
	{name: "Fails everything, and has no traffic until Ready", v2: []string{"-flaw", "fails"}, mix: only(""), then: func(s *shop, _ *cable) time.Time {
		s.awaitPhase(api.PhaseReady)
		s.setMix(only("Sale"))
		return time.Now()
	}},
	{name: "Has only activities, and fails them", v2: []string{"-flaw", "activity fails"}, onlyActivities: true},
	{name: "Crash-loops", v2: []string{"-bug", "crashes"}, then: inTraffic(func(s *shop, _ *cable) { s.setBroken(true) })},
}

func databaseThat(name, state string) trial {
	return trial{name: name, then: inTraffic(func(s *shop, _ *cable) {
		s.setDatabase(state)
		time.Sleep(45 * time.Second)
		s.setDatabase("")
	})}
}

var goodBuilds = []trial{
	databaseThat("The database refuses all work for 45 s", "refuses"),
	databaseThat("The database is unreachable for 45 s, and activities retry", "is unreachable"),
	databaseThat("The database hangs for 45 s", "hangs"),
	{name: "Both builds' workers are cut off from Temporal for 45 s", then: inTraffic(func(_ *shop, c *cable) {
		defer c.cut()()
		time.Sleep(45 * time.Second)
	})},
	{name: "A spike queues a minute's work", flags: []string{"-slots", "2", "-work", "500ms"}, then: inTraffic(func(s *shop, _ *cable) {
		for range 200 {
			_, err := s.start("Sale")
			require.NoError(s.t, err)
		}
	})},
	{name: "The mix shifts to a type that always failed", record: map[string]int{"Obsolete": 8}, mix: oneIn(25, "Obsolete"), then: func(s *shop, _ *cable) time.Time {
		s.setMix(oneIn(2, "Obsolete"))
		return time.Time{}
	}},
	{name: "Half the workflows wait for days", record: map[string]int{"Subscription": 20}, mix: oneIn(2, "Subscription")},
	{name: "A new type comes, which waits for days", v2: []string{"-novel"}, then: func(s *shop, _ *cable) time.Time {
		s.setMix(oneIn(3, "Novel"))
		return time.Time{}
	}},
	flawed("Takes 5 s, where v1 took milliseconds", "takes 5 s"),
}

// play returns once v2 has traffic and the trial's own part is over.
func (c trial) play(t *testing.T, rollout string) (_ *shop, began time.Time) {
	s := newShop(begin(t, defaultTimers...))
	cable, flags := s.layCable(), slices.Concat([]string{"-heartbeat", "60s"}, c.flags)
	if c.onlyActivities {
		flags, s.callers, s.charges = append(flags, "-only-activities"), s.name+"-callers", s.queue
		s.startOwnWorker("callers", "-unversioned", "-queues", s.callers)
	}
	s.apply(spec{build: "v1", flags: flags, process: cable.env()})
	for workflowType, n := range c.record {
		s.record(n, workflowType)
	}
	s.record(60, "Sale")
	if s.open(map[bool]func(int) string{true: only("Sale"), false: c.mix}[c.mix == nil]); c.onlyActivities {
		// v1's record comes with its next heartbeat.
		time.Sleep(time.Minute)
	}
	s.submit(spec{build: "v2", flags: slices.Concat(flags, c.v2), process: cable.env(), rollout: rollout})
	if began = s.awaitTraffic(); c.then != nil {
		began = cmp.Or(c.then(s, cable), began)
	}
	return s, began
}

// table plays every trial in both manners, and prints what each says.
func table(t *testing.T, heading string, trials []trial, judge func(s *shop, began time.Time) string) {
	var mu sync.Mutex
	cells := map[string]string{}
	t.Cleanup(func() {
		fmt.Printf("\n| %s | All at once | In steps |\n|---|---|---|\n", heading)
		for _, c := range trials {
			if row := []string{c.name, cells[c.name+manners[0].name], cells[c.name+manners[1].name]}; row[1]+row[2] != "" {
				fmt.Printf("| %s |\n", strings.Join(row, " | "))
			}
		}
	})
	for _, c := range trials {
		for _, manner := range manners {
			t.Run(c.name+" "+manner.name, func(t *testing.T) {
				cell := judge(c.play(t, manner.rollout))
				fmt.Fprintf(os.Stderr, "%s: %s\n", filepath.Base(t.Name()), cell)
				mu.Lock()
				defer mu.Unlock()
				cells[c.name+manner.name] = cell
			})
		}
	}
}

// TestMeasureBadBuilds prints how soon each kind of bad build loses its traffic, and how many workflows it has
// harmed by then. It fails if one is not withdrawn, and never because of a time.
func TestMeasureBadBuilds(t *testing.T) {
	t.Parallel()
	table(t, "The new build", badBuilds, func(s *shop, began time.Time) string {
		status := s.requireWithdrawn("")
		losses := slices.DeleteFunc(s.proxy.sent("ramp off", "current v1"), func(w write) bool { return w.sent.Before(began) })
		cell := fmt.Sprintf("%.0f s, %d harmed", losses[0].sent.Sub(began).Seconds(), s.harmed())
		if len(losses) > 1 {
			cell += fmt.Sprintf(" in %d tries", len(losses))
		}
		s.t.Logf("Failed after %.0f s: %s", status.Since.Sub(began).Seconds(), status.Message)
		return cell
	})
}

// TestMeasureGoodBuilds prints how each good build fares in bad weather. It fails unless each ends Ready, and stays so.
func TestMeasureGoodBuilds(t *testing.T) {
	t.Parallel()
	table(t, "The weather", goodBuilds, func(s *shop, _ time.Time) string {
		status := s.awaitPhase(api.PhaseReady, api.PhaseFailed)
		time.Sleep(30 * time.Second)
		require.Equal(s.t, api.PhaseReady, s.status().Phase, s.status().Message)
		s.requireRouting("v2")
		cell := fmt.Sprintf("Ready after %.0f s", status.Since.Sub(s.awaitTraffic()).Seconds())
		if len(s.proxy.accepted("ramp off", "current v1")) > 1 {
			cell += ", by way of v1"
			for _, event := range s.events(api.EventProgress, api.EventHealth) {
				s.t.Logf("%s %s", event.Time.Format(time.TimeOnly), event.Message)
			}
		}
		return cell
	})
}

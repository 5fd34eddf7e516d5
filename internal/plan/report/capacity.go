package report

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// WasWoken is why a version that was on its way out gets a worker again.
const WasWoken = "a person or a query has woken it"

// PoolName names a pool of a build, or the build if the pool has no name.
func PoolName(buildID, pool string) string {
	if pool == "" {
		return buildID
	}
	return "pool " + pool + " of " + buildID
}

// ProblemOf returns the problem of a version's compute or of one of its pools, with the name of that pool.
func ProblemOf(c wire.Compute) string {
	if c.Pool == "" || c.Problem == "" {
		return c.Problem
	}
	return "pool " + c.Pool + ": " + c.Problem
}

// Resized tells that a pool is to have another number of workers. decided is its capacity after the decision.
// isByPolicy is true if that only keeps it within its bounds.
func Resized(buildID, pool string, from, to int, decided wire.Capacity, isByPolicy bool) api.Event {
	name, why := PoolName(buildID, pool), "its work needs no more"
	switch {
	case isByPolicy:
		why = "its scale has changed"
	case isTakingBack(decided):
		why = "more workers took its tasks no faster"
	case to > from:
		why = "its tasks wait"
	}
	switch {
	case to == 0:
		return event(api.EventResized, buildID, "%s goes to sleep as soon as its workers are idle, until it has work", name)
	case from == 0:
		return event(api.EventResized, buildID, "waking %s", name)
	case to < from:
		return event(api.EventResized, buildID, "shrinking %s from %d to %s, since %s", name, from, words.Count(to, "worker"), why)
	default:
		return event(api.EventResized, buildID, "growing %s from %d to %d workers, since %s", name, from, to, why)
	}
}

// MadeWhole tells that a pool which had shrunk gets the size of its settings back.
func MadeWhole(buildID, pool string, workers int) api.Event {
	return event(api.EventResized, buildID, "giving %s its %s back, since it is needed again", PoolName(buildID, pool), words.Count(workers, "worker"))
}

// CannotWake tells of a pool that was woken and has no worker. cause may be empty.
func CannotWake(buildID, pool, cause string) api.Event {
	return event(api.EventCannotWake, buildID, "%s", Because(PoolName(buildID, pool)+" was woken and has no worker ready, so its work waits", cause))
}

// HandingOver tells that a pool gets workers for the traffic that it is about to gain.
func HandingOver(buildID, pool string, share, of int) api.Event {
	return event(api.EventResized, buildID, "bringing %s up to %d workers, for its share of the traffic that is now served by %s", PoolName(buildID, pool), share, words.Count(of, "worker"))
}

// TooFewForShare says why a build gets no more traffic for now.
func TooFewForShare(buildID string, c wire.Compute, share int) string {
	return Because(fmt.Sprintf("%s has %d of the %d workers ready that it needs for more traffic", PoolName(buildID, c.Pool), c.Ready, share), c.Problem)
}

// OtherPools refuses settings that would add a pool to a version, or take one away.
func OtherPools(buildID string) *api.Refusal {
	return notNow("these settings name other pools than %s has, and its open workflows may need each of those: keep the same names, or roll out a new build id", buildID)
}

// CannotBeSized refuses a range for a provider that takes no count from Tenure.
func CannotBeSized(provider string) *api.Refusal {
	return BadArgument(fmt.Errorf("provider %q cannot be told how many workers to run; remove scale.min and scale.max", provider), "scale.max")
}

// Waking answers a wake.
func Waking(buildID string, until, now time.Time) string {
	return fmt.Sprintf("keeping %s awake until %s", buildID, timeOfDay(until, now))
}

// WakesUnknownBuild refuses to wake a build that Tenure could not start.
func WakesUnknownBuild(deployment, buildID string) *api.Refusal {
	return notNow("there is no build %q whose workers Tenure runs and whose settings it still has: %s lists the versions", buildID, cli(deployment, "status"))
}

// WakesWithoutRoom refuses to wake a retired build at the limit of versions.
func WakesWithoutRoom(buildID string) *api.Refusal {
	return notNow("%s would need a version of its own, and the deployment is at Temporal's limit: retire another first", buildID)
}

// RestoringSize shows an orphaning that waits for a version to get its full size back.
func RestoringSize(buildID, cause string) Headline {
	return Deleting("giving " + buildID + " its full size back, since nobody will do that later").causedBy(cause)
}

// LeftShrunk warns of a version whose size could not be put back before Tenure let go.
func LeftShrunk(buildID, cause string) api.Event {
	return event(api.EventWarning, buildID, "%s", Because(buildID+" could not be given its full size back, so scale it up yourself", cause))
}

package version

import (
	"time"

	"github.com/tenure/tenure/internal/plan/report"
)

// handoverTime is how long an autoscaler needs to see the load of the traffic that a version has gained.
const handoverTime = 2 * time.Minute

// TakeOver has a pool keep so many workers, out of those whose traffic it gains.
func (v *Version) TakeOver(name string, share, of int) {
	pool := v.pool(name)
	c := &pool.Capacity
	c.TakesOver, c.Share = of, max(c.Share, share)
	if share > max(c.AtLeast, pool.Workers.Desired) {
		c.AtLeast, c.RaisedAt, v.compute.needsWrite = share, v.fx.Now, true
		v.fx.Log.Add(report.HandingOver(v.id, name, share, of))
	}
}

// endHandover gives each count back to its owner, a while after the version has stopped gaining traffic, or once it has lost that.
func (v *Version) endHandover(f *Facts) {
	for i := range v.pools {
		c := &v.pools[i].Capacity
		switch end := c.RaisedAt.Add(handoverTime); {
		case c.TakesOver == 0 || f.Arriving == v.id:
		case !v.fx.Reached(end) && !v.retirement.begun:
			v.fx.WakeAt(end)
		default:
			c.AtLeast, c.TakesOver, c.Share, c.RaisedAt = 0, 0, 0, time.Time{}
		}
	}
}

package health

import (
	"math"

	"github.com/tenure/tenure/api"
)

// maxFailures bounds the work of one comparison.
const maxFailures = 2000

// alternatives are the ways of being worse that are tested for: how many times
// higher the odds of going wrong are, and the weight that each has.
var alternatives = []struct{ odds, weight float64 }{{2, 0.1}, {5, 0.1}, {20, 0.15}, {200, 0.15}, {1e5, 0.5}}

func rate(s api.Sample) float64 {
	if s.Total <= 0 {
		return 0
	}
	return float64(s.Failed) / float64(s.Total)
}

// likelihoodRatio says how much better a worse new build explains the way in
// which the failures fell between the builds than equal builds do. Taking their
// sum as given removes the failure rate that both share.
func likelihoodRatio(next, old api.Sample) float64 {
	if sum := next.Failed + old.Failed; sum > maxFailures {
		// A small sample keeps every failure, since one more or less would change what it says.
		shrink := func(s api.Sample) api.Sample {
			kept := min(s.Failed, maxFailures/2)
			if kept == s.Failed {
				return s
			}
			return api.Sample{Failed: kept, Total: s.Total * kept / s.Failed}
		}
		next, old = shrink(next), shrink(old)
	}
	sum := next.Failed + old.Failed
	// ways[i] is the log of the number of ways in which first+i failures can be the new build's.
	first := max(0, sum-old.Total)
	var ways []float64
	for k := first; k <= min(sum, next.Total); k++ {
		ways = append(ways, logChoose(next.Total, k)+logChoose(old.Total, sum-k))
	}
	// logChance leaves out the ways of the observed split, which cancel.
	logChance := func(odds float64) float64 {
		term := func(i int) float64 { return ways[i] + float64(first+int64(i)-next.Failed)*math.Log(odds) }
		peak, total := math.Inf(-1), 0.0
		for i := range ways {
			peak = max(peak, term(i))
		}
		for i := range ways {
			total += math.Exp(term(i) - peak)
		}
		return -peak - math.Log(total)
	}
	equal, ratio := logChance(1), 0.0
	for _, a := range alternatives {
		ratio += a.weight * math.Exp(logChance(a.odds)-equal)
	}
	return ratio
}

func logChoose(n, k int64) float64 {
	logFactorial := func(n int64) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

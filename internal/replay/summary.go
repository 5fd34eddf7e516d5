package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/words"
)

const (
	maxBreaks = 5
	maxGaps   = 3
)

// Summarize sums findings up, with no message. open is how many workflows they were chosen from.
func Summarize(findings []Finding, open int64) api.ReplayStatus {
	status := api.ReplayStatus{Verdict: api.VerdictPass, Open: open}
	types, gaps := map[string]api.ReplayCounts{}, map[string]api.ReplayGap{}
	for _, f := range findings {
		if f.Outcome == Gone {
			status.Open--
			continue
		}
		if why := words.Prefix(f.Message, 2*maxMessageBytes); f.Outcome == NotChecked {
			gaps[why] = api.ReplayGap{Workflows: gaps[why].Workflows + 1, Why: why, Example: cmp.Or(gaps[why].Example, words.Example(f.ID))}
		}
		status.ReplayCounts, types[f.Type] = with(status.ReplayCounts, f.Outcome), with(types[f.Type], f.Outcome)
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		status.Types = append(status.Types, api.ReplayedType{Type: words.Example(name), ReplayCounts: types[name]})
	}
	slices.SortStableFunc(status.Types, func(a, b api.ReplayedType) int { return cmp.Or(b.Broken-a.Broken, b.NotChecked-a.NotChecked) })
	status.Breaks, status.EarlierBreaks = examples(findings, Broken), examples(findings, BrokenBefore)
	for _, why := range slices.Sorted(maps.Keys(gaps)) {
		status.Gaps = append(status.Gaps, gaps[why])
	}
	slices.SortStableFunc(status.Gaps, func(a, b api.ReplayGap) int { return b.Workflows - a.Workflows })
	status.Gaps = status.Gaps[:min(len(gaps), maxGaps)]
	switch {
	case status.Broken > 0:
		status.Verdict = api.VerdictFail
	case status.NotChecked > 0 || status.Passed == 0 && status.BrokenBefore > 0:
		status.Verdict = api.VerdictNotEnoughEvidence
	}
	return status
}

func examples(findings []Finding, outcome Outcome) (breaks []api.ReplayBreak) {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Outcome != outcome })
	for _, f := range inTurns(findings, func(f Finding) string { return f.Type })[:min(len(findings), maxBreaks)] {
		breaks = append(breaks, f.Break())
	}
	return breaks
}

// Break returns a finding as the status has it.
func (f Finding) Break() api.ReplayBreak {
	return api.ReplayBreak{WorkflowID: words.Example(f.ID), RunID: f.RunID, Type: words.Example(f.Type), Event: f.Event, EventType: f.EventType, Message: f.Message}
}

func with(counts api.ReplayCounts, outcome Outcome) api.ReplayCounts {
	switch outcome {
	case Passed:
		counts.Passed++
	case Broken:
		counts.Broken++
	case BrokenBefore:
		counts.BrokenBefore++
	default:
		counts.NotChecked++
	}
	return counts
}

package health

import (
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/promql"
)

// queries returns those of the Prometheus checks.
func queries(f *Facts) []string {
	var queries []string
	for _, check := range f.Spec.Rollout.Health.Checks {
		if check.Prometheus != "" {
			// The spec has been validated.
			query, _ := promql.Fill(check.Prometheus, f.Deployment, f.Target.BuildID)
			queries = append(queries, query)
		}
	}
	return queries
}

// judgeQueries returns a finding for each Prometheus check.
func (j *Judge) judgeQueries(answers []wire.QueryAnswer, f *Facts) (findings []api.Finding) {
	var answered []string
	for slot, check := range f.Spec.Rollout.Health.Checks {
		if check.Prometheus == "" {
			continue
		}
		answer, digest := wire.QueryAnswer{Error: report.NoAnswer}, wire.Digest([]byte(check.Prometheus))
		if len(answers) > 0 {
			answer, answers = answers[0], answers[1:]
		}
		if answer.Series > 0 || slices.Contains(j.state.Answered, digest) {
			answered = append(answered, digest)
		} else if answer.Error == "" {
			// A misspelt metric looks just the same.
			answer.Error = report.NeverAnswered
		}
		verdict := judgeAnswer(check, answer)
		findings = append(findings, api.Finding{Measure: api.MeasureCheck, Verdict: verdict, Message: report.QueryFinding(slot, check, answer, verdict)})
	}
	j.state.Answered = answered
	return findings
}

// judgeAnswer weighs what Prometheus said to a check's query.
func judgeAnswer(check api.Check, answer wire.QueryAnswer) api.Verdict {
	switch {
	case answer.Error != "":
		return api.VerdictUnknown
	case answer.Series == 0:
		return api.VerdictNotEnoughEvidence
	case check.Max != nil && answer.Highest > *check.Max, check.Min != nil && answer.Lowest < *check.Min:
		return api.VerdictFail
	default:
		return api.VerdictPass
	}
}

// Package promql fills in the placeholders of a Prometheus query.
package promql

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tenure/tenure/internal/input"
)

var (
	// promQLString matches a comment, or a string with any regular expression
	// operator before it.
	promQLString = regexp.MustCompile(`(?s)#[^\n]*|([=!]~\s*)?("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`)")
	// plainID has nothing that could end a string, and of a regular expression only the dot.
	plainID     = regexp.MustCompile(`^[\w./-]+$`)
	placeholder = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)
)

// Fill returns the query for one build. An id can never leave the
// string that it is put into, and in a regular expression matches only itself.
func Fill(template, deployment, buildID string) (string, error) {
	for _, id := range []string{deployment, buildID} {
		if !plainID.MatchString(id) {
			return "", fmt.Errorf("%s cannot be put into a query", input.Quote(id))
		}
	}
	if bare := placeholder.FindString(promQLString.ReplaceAllString(template, `""`)); bare != "" {
		return "", fmt.Errorf(`has %s outside a string; put it in quotes, as in {build_id="{{buildId}}"}`, input.Quote(bare))
	}
	var fault error
	query := promQLString.ReplaceAllStringFunc(template, func(literal string) string {
		if literal[0] == '#' {
			return literal
		}
		return placeholder.ReplaceAllStringFunc(literal, func(found string) string {
			var id string
			switch placeholder.FindStringSubmatch(found)[1] {
			case "buildId":
				id = buildID
			case "deployment":
				id = deployment
			default:
				fault = fmt.Errorf("has %s, which is not a known placeholder; use {{buildId}} or {{deployment}}", input.Quote(found))
			}
			if literal[0] == '=' || literal[0] == '!' {
				// The dot is the only character of an id that means something there.
				return strings.ReplaceAll(id, ".", "[.]")
			}
			return id
		})
	})
	return query, fault
}

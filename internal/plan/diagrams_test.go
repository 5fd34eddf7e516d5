package plan

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/routing"
	"github.com/tenure/tenure/internal/plan/serving"
	"github.com/tenure/tenure/internal/plan/version"
)

var arrow = regexp.MustCompile(`(?m)^ +(\w+) --> (\w+)`)

func arrowsOf[S comparable](table effects.Transitions[S]) (arrows []string) {
	for from, next := range table {
		for _, to := range next {
			arrows = append(arrows, fmt.Sprint(from, " --> ", to))
		}
	}
	return arrows
}

func TestDiagramsShowTheTablesOfTheMachines(t *testing.T) {
	page, err := os.ReadFile("README.md")
	require.NoError(t, err)
	for machine, want := range map[string][]string{
		"rollout": arrowsOf(rollout.Transitions), "version": arrowsOf(version.Transitions),
		"deletion": arrowsOf(deletion.Transitions), "routing": arrowsOf(routing.Transitions), "serving": arrowsOf(serving.Transitions),
	} {
		_, diagram, _ := strings.Cut(string(page), "%% "+machine+"\n")
		diagram, _, _ = strings.Cut(diagram, "```")
		var drawn []string
		for _, match := range arrow.FindAllStringSubmatch(diagram, -1) {
			drawn = append(drawn, match[1]+" --> "+match[2])
		}
		require.ElementsMatch(t, want, drawn, machine)
	}
}

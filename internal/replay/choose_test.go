package replay

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tenure/tenure/internal/visibility"
)

// index is a visibility store, newest first.
type index struct {
	Source
	all   []Workflow
	calls int
}

var narrowing = regexp.MustCompile(`^all(?: AND (\w+) (?:NOT IN|<) (.*))?$`)

func (x *index) search(query string) []Workflow {
	x.calls++
	parts := narrowing.FindStringSubmatch(query)
	before, _ := time.Parse(time.RFC3339Nano, strings.Trim(parts[2], "'"))
	return slices.DeleteFunc(slices.Clone(x.all), func(w Workflow) bool {
		return map[string]bool{
			"StartTime": !w.started.Before(before), "WorkflowType": strings.Contains(parts[2], "'"+w.Type+"'"),
			visibility.VersionAttribute: strings.Contains(parts[2], "'"+w.version+"'"),
		}[parts[1]]
	})
}

func (x *index) Count(_ context.Context, query string) (int64, error) {
	return int64(len(x.search(query))), nil
}

func (x *index) List(_ context.Context, query string, size int32, page []byte) (infos []*workflowpb.WorkflowExecutionInfo, next []byte, _ error) {
	from, _ := strconv.Atoi(string(page))
	found := x.search(query)[from:]
	if len(found) > int(size) {
		found, next = found[:size], []byte(strconv.Itoa(from+int(size)))
	}
	for _, w := range found {
		version, _ := converter.GetDefaultDataConverter().ToPayload(w.version)
		used, _ := converter.GetDefaultDataConverter().ToPayload(w.versions)
		infos = append(infos, &workflowpb.WorkflowExecutionInfo{
			Execution: &commonpb.WorkflowExecution{WorkflowId: w.ID, RunId: w.ID}, Type: &commonpb.WorkflowType{Name: w.Type}, StartTime: timestamppb.New(w.started),
			SearchAttributes: &commonpb.SearchAttributes{IndexedFields: map[string]*commonpb.Payload{visibility.VersionAttribute: version, visibility.UsedVersionsAttribute: used}},
		})
	}
	return infos, next, nil
}

// orders has so many workflows of one type and build, a minute apart.
func orders(n int) *index {
	x := &index{}
	for i := range n {
		x.all = append(x.all, Workflow{ID: fmt.Sprint(i), Type: "Order", version: "d:v9", started: time.Now().Add(-time.Duration(i+1) * time.Minute)})
	}
	return x
}

func idsOf(workflows []Workflow) (ids []string) {
	for _, w := range workflows {
		ids = append(ids, w.ID)
	}
	return ids
}

func TestChoiceCoversEveryTypeEveryBuildAndTheOldest(t *testing.T) {
	for _, n := range []int{900, 30_000} {
		x := orders(n)
		x.all[n/2].Type, x.all[n/3].version, x.all[10].versions = "Refund", "d:v1", []string{"d:v2", "d:v9"}
		chosen, open, err := Choose(t.Context(), x, "all", 4)
		require.NoError(t, err)
		require.EqualValues(t, n, open)
		require.Equal(t, []string{fmt.Sprint(n - 1), fmt.Sprint(n / 2), fmt.Sprint(n / 3), "10"}, idsOf(chosen))
		require.Less(t, x.calls, 20)
	}
}

func TestTypesShareTheRestEvenly(t *testing.T) {
	x := orders(900)
	for i := range 30 {
		x.all[i].Type = "Refund"
	}
	chosen, _, err := Choose(t.Context(), x, "all", 40)
	require.NoError(t, err)
	require.Len(t, slices.DeleteFunc(chosen, func(w Workflow) bool { return w.Type != "Refund" }), 20)
}

func TestLimitAboveAPageIsFilledWithNoWorkflowTwice(t *testing.T) {
	x := orders(5000)
	for i := range x.all {
		x.all[i].started = x.all[0].started
	}
	chosen, _, err := Choose(t.Context(), x, "all", 2500)
	require.NoError(t, err)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(idsOf(chosen)))), 2500)
}

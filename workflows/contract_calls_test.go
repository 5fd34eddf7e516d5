//go:build contract

package workflows_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	ws "go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
)

// contract makes calls on one side, and puts each answer into words.
type contract struct {
	t *testing.T
	side
	namespace string
}

const throttled = "throttled"

// phrases are the parts of the server's messages that tell its refusals apart.
var phrases = []string{
	"conflict token mismatch", "is already current", "is set and does not match", "missing active task queues",
	"current or ramping", "it is draining", "it has active pollers", "deployment has versions",
}

func inWords(answer string, err error) string {
	if err == nil {
		return answer
	}
	if _, ok := errors.AsType[*serviceerror.ResourceExhausted](err); ok {
		return throttled
	}
	code := serviceerror.ToStatus(err).Code().String()
	if i := slices.IndexFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) }); i >= 0 {
		return code + ": " + phrases[i]
	}
	return code
}

func (c *contract) ask(call func() string, final func(string) bool) string {
	answer := call()
	for end := c.now().Add(time.Minute); !final(answer) && c.now().Before(end); answer = call() {
		c.wait(200 * time.Millisecond)
	}
	return answer
}

// answer is the first one that the server's rate limit lets through.
func (c *contract) answer(call func() string) string {
	return c.ask(call, func(answer string) bool { return answer != throttled })
}

// is requires an answer at once, and becomes in the end.
func (c *contract) is(want string, call func() string) {
	c.t.Helper()
	require.Equal(c.t, want, c.answer(call))
}

func (c *contract) becomes(want string, call func() string) {
	c.t.Helper()
	require.Equal(c.t, want, c.ask(call, func(answer string) bool { return answer == want }))
}

// startWorker returns once the build's queues are registered, and know that they are.
func (c *contract) startWorker(build string, queues ...string) {
	c.t.Helper()
	c.runWorker(build, queues)
	c.becomes(fmt.Sprint(len(queues)), func() string {
		resp, err := c.describeVersion(build, false)
		return inWords(fmt.Sprint(len(resp.GetVersionTaskQueues())), err)
	})
	c.becomes("true", func() string {
		resp, err := c.describe()
		return inWords(fmt.Sprint(strings.Contains(strings.ReplaceAll(resp.String(), " ", ""), `build_id:"`+build+`"`)), err)
	})
}

func (c *contract) describe() (*ws.DescribeWorkerDeploymentResponse, error) {
	return c.service().DescribeWorkerDeployment(c.t.Context(), &ws.DescribeWorkerDeploymentRequest{Namespace: c.namespace, DeploymentName: name})
}

func (c *contract) describeVersion(build string, stats bool) (*ws.DescribeWorkerDeploymentVersionResponse, error) {
	return c.service().DescribeWorkerDeploymentVersion(c.t.Context(),
		&ws.DescribeWorkerDeploymentVersionRequest{Namespace: c.namespace, DeploymentVersion: ref(build), ReportTaskQueueStats: stats})
}

func (c *contract) token() (token []byte) {
	c.t.Helper()
	c.is("ok", func() string {
		resp, err := c.describe()
		token = resp.GetConflictToken()
		return inWords("ok", err)
	})
	return token
}

func (c *contract) routing() string {
	resp, err := c.describe()
	r := resp.GetWorkerDeploymentInfo().GetRoutingConfig()
	return inWords(fmt.Sprintf("current %q, ramping %q at %v",
		r.GetCurrentDeploymentVersion().GetBuildId(), r.GetRampingDeploymentVersion().GetBuildId(), r.GetRampingVersionPercentage()), err)
}

func (c *contract) status(build string) func() string {
	return func() string {
		resp, err := c.describeVersion(build, false)
		return inWords(resp.GetWorkerDeploymentVersionInfo().GetStatus().String(), err)
	}
}

func (c *contract) busyQueues(build string) func() string {
	return func() string {
		resp, err := c.describeVersion(build, true)
		var busy []string
		for _, q := range resp.GetVersionTaskQueues() {
			if q.GetStats().GetApproximateBacklogCount() > 0 || q.GetStats().GetTasksAddRate() > 0 {
				busy = append(busy, q.GetName())
			}
		}
		return inWords(strings.Join(busy, " "), err)
	}
}

func (c *contract) pollers() string {
	resp, err := c.service().DescribeTaskQueue(c.t.Context(), &ws.DescribeTaskQueueRequest{
		Namespace: c.namespace, TaskQueue: &taskqueuepb.TaskQueue{Name: "orders"}, TaskQueueType: enumspb.TASK_QUEUE_TYPE_WORKFLOW,
	})
	return inWords(fmt.Sprint(len(resp.GetPollers())), err)
}

func (c *contract) createDeployment() string {
	_, err := c.service().CreateWorkerDeployment(c.t.Context(),
		&ws.CreateWorkerDeploymentRequest{Namespace: c.namespace, DeploymentName: name, Identity: "me", RequestId: uuid.NewString()})
	return inWords("ok", err)
}

func (c *contract) deleteDeployment() string {
	_, err := c.service().DeleteWorkerDeployment(c.t.Context(), &ws.DeleteWorkerDeploymentRequest{Namespace: c.namespace, DeploymentName: name, Identity: "me"})
	return inWords("ok", err)
}

func (c *contract) setCurrent(who, build string, token []byte) func() string {
	return func() string {
		_, err := c.service().SetWorkerDeploymentCurrentVersion(c.t.Context(), &ws.SetWorkerDeploymentCurrentVersionRequest{
			Namespace: c.namespace, DeploymentName: name, BuildId: build, ConflictToken: token, Identity: who,
		})
		return inWords("ok", err)
	}
}

func (c *contract) setRamp(build string, percent float32, token []byte) func() string {
	return func() string {
		_, err := c.service().SetWorkerDeploymentRampingVersion(c.t.Context(), &ws.SetWorkerDeploymentRampingVersionRequest{
			Namespace: c.namespace, DeploymentName: name, BuildId: build, Percentage: percent, ConflictToken: token, Identity: "me",
		})
		return inWords("ok", err)
	}
}

func (c *contract) setManager(who, manager string, token []byte) func() string {
	return func() string {
		_, err := c.service().SetWorkerDeploymentManager(c.t.Context(), &ws.SetWorkerDeploymentManagerRequest{
			Namespace: c.namespace, DeploymentName: name, ConflictToken: token, Identity: who,
			NewManagerIdentity: &ws.SetWorkerDeploymentManagerRequest_ManagerIdentity{ManagerIdentity: manager},
		})
		return inWords("ok", err)
	}
}

func (c *contract) writeNote(build, text string) func() string {
	return func() string {
		_, err := c.service().UpdateWorkerDeploymentVersionMetadata(c.t.Context(), &ws.UpdateWorkerDeploymentVersionMetadataRequest{
			Namespace: c.namespace, DeploymentVersion: ref(build), Identity: "me", UpsertEntries: map[string]*commonpb.Payload{"note": {Data: []byte(text)}},
		})
		return inWords("ok", err)
	}
}

func (c *contract) note(build string) func() string {
	return func() string {
		resp, err := c.describeVersion(build, false)
		return inWords(string(resp.GetWorkerDeploymentVersionInfo().GetMetadata().GetEntries()["note"].GetData()), err)
	}
}

func (c *contract) deleteVersion(build string) func() string {
	return func() string {
		_, err := c.service().DeleteWorkerDeploymentVersion(c.t.Context(),
			&ws.DeleteWorkerDeploymentVersionRequest{Namespace: c.namespace, DeploymentVersion: ref(build), Identity: "me"})
		return inWords("ok", err)
	}
}

func (c *contract) pinWorkflow(id, build string) func() string {
	return func() string {
		_, err := c.client().ExecuteWorkflow(c.t.Context(), client.StartWorkflowOptions{
			ID: id, TaskQueue: "orders", WorkflowExecutionTimeout: time.Hour,
			VersioningOverride: &client.PinnedVersioningOverride{Version: worker.WorkerDeploymentVersion{DeploymentName: name, BuildID: build}},
		}, "Wait")
		return inWords("ok", err)
	}
}

func (c *contract) count(query string) func() string {
	return func() string {
		resp, err := c.service().CountWorkflowExecutions(c.t.Context(), &ws.CountWorkflowExecutionsRequest{Namespace: c.namespace, Query: query})
		var groups []string
		for _, group := range resp.GetGroups() {
			groups = append(groups, fmt.Sprint(strings.Trim(string(group.GetGroupValues()[0].GetData()), `"`), " ", group.GetCount()))
		}
		if slices.Sort(groups); !strings.Contains(query, "GROUP BY") {
			return inWords(fmt.Sprint(resp.GetCount()), err)
		}
		return inWords(fmt.Sprint(resp.GetCount(), ": ", strings.Join(groups, ", ")), err)
	}
}

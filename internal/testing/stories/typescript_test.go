//go:build typescript

package stories

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
)

// typeScriptApp is a checkout of examples/typescript in a story's folder.
type typeScriptApp struct {
	*story
	root string
}

func (a typeScriptApp) run(command ...string) {
	a.t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = a.root
	output, err := cmd.CombinedOutput()
	require.NoError(a.t, err, "%s", output)
}

func (a typeScriptApp) edit(name, from, to string) {
	a.t.Helper()
	path := filepath.Join(a.root, name)
	text, err := os.ReadFile(path)
	require.NoError(a.t, err)
	require.Contains(a.t, string(text), from)
	require.NoError(a.t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

func (a typeScriptApp) rollOut(build string) {
	a.t.Helper()
	a.run("npm", "run", "build")
	a.tenure(exitDone, "apply", "--wait", "-f", filepath.Join(a.root, "greetings.yaml"), "--build-id", build)
}

func (a typeScriptApp) greet() string {
	a.t.Helper()
	run, err := a.temporal.ExecuteWorkflow(context.Background(), client.StartWorkflowOptions{ID: uuid.NewString(), TaskQueue: "greetings"}, "greet", "Ada")
	require.NoError(a.t, err)
	return a.result(run)
}

// pids reads the provider's record, since this worker leaves no trace.
func (a typeScriptApp) pids(build string) (pids []int) {
	var record struct {
		Replicas []struct{ Worker struct{ PID int } }
	}
	if data, err := os.ReadFile(filepath.Join(a.computeDir(build), "state.json")); err == nil {
		require.NoError(a.t, json.Unmarshal(data, &record))
	}
	for _, replica := range record.Replicas {
		if replica.Worker.PID != 0 {
			pids = append(pids, replica.Worker.PID)
		}
	}
	return pids
}

func (a typeScriptApp) restart(build string) {
	a.t.Helper()
	old := a.pids(build)
	require.Len(a.t, old, 1)
	a.command("restart")
	a.await("a new worker of "+build, func() error {
		pids := a.pids(build)
		return expect(len(pids) == 1 && pids[0] != old[0], "its workers are %v", pids)
	})
}

func TestTypeScriptVersionsEachRunTheirOwnCode(t *testing.T) {
	s := prepare(t)
	app := typeScriptApp{s, filepath.Join(s.dir, "app")}
	// The state folder is where `tenure dev` would put it: in the folder that is copied.
	s.stateDir = filepath.Join(app.root, ".tenure", "workers")
	t.Cleanup(func() {
		for _, pid := range append(app.pids("v1"), app.pids("v2")...) {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // It may have ended already.
		}
	})
	example, err := filepath.Abs("../../../examples/typescript")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(app.root, 0o700))
	app.run("cp", "-RP", example+"/.", ".")
	app.edit("greetings.yaml", "name: greetings", "name: "+s.name+"\nrollout: {bake: 0s}")
	s.serve()

	app.rollOut("v1")
	require.Equal(t, "Hello, Ada!", app.greet())
	s.requireEveryTaskReplays("greetings", 1, "/usr/bin/env", "node", filepath.Join(app.root, "lib", "worker.js"))

	app.edit("src/activities.ts", "Hello", "Howdy")
	app.edit("src/workflows.ts", "${name}!", "${name}?")
	app.rollOut("v2")
	require.Equal(t, "Howdy, Ada?", app.greet())

	require.Equal(t, api.ReasonRolledBack, s.steer("rollback").Reason)
	require.Equal(t, "Hello, Ada!", app.greet())
	require.NoError(t, os.RemoveAll(filepath.Join(app.root, "node_modules")))
	app.restart("v1")
	require.Equal(t, "Hello, Ada!", app.greet())
}

// typeScriptWorker returns the command of a worker that has the workflow Membership.
func (s *story) typeScriptWorker() []string {
	app := typeScriptApp{s, filepath.Join(s.dir, "app")}
	modules, err := filepath.Abs("../../../examples/typescript/node_modules")
	require.NoError(s.t, err)
	require.NoError(s.t, os.CopyFS(app.root, os.DirFS("testdata/typescript")))
	require.NoError(s.t, os.Symlink(modules, filepath.Join(app.root, "node_modules")))
	app.run("node", "worker.js")
	return []string{"/usr/bin/env", "node " + filepath.Join(app.root, "worker.js")}
}

func TestTypeScriptReplayRefusesEachBreakAndPassesEachSafeChange(t *testing.T) {
	s := begin(t)
	s.rollOutEveryChange(s.typeScriptWorker(), "-key", "7")
}

func TestTypeScriptReplayRunsNothingThatAWorkflowHasLeftUnfinished(t *testing.T) {
	s := prepare(t)
	s.replayUnfinishedWork(strings.Fields(strings.Join(s.typeScriptWorker(), " ")))
}

package stories

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (s *story) awaitOutput(p *program, text string) {
	s.t.Helper()
	s.await(text, func() error {
		return expect(strings.Contains(p.stdout.String(), text), "it has printed %s%s", &p.stdout, &p.stderr)
	})
}

func TestLogsAreReadFromTheStateFolderAndFollowed(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1", process: "pools: {flows: {}}"})
	s.submit(spec{build: "v2", flags: []string{"-crash", "no \x1b[2J ledger"}})
	s.awaitMessage("ledger")

	crashed := s.tenure(exitDone, "logs", s.name, "--state-dir", s.stateDir, "--tail", "1", "-o", "text").stdout.String()
	require.Regexp(t, `^worker-\d+  no .*ledger\n$`, crashed)
	require.NotContains(t, crashed, "\x1b")
	require.Contains(t, s.tenure(exitFailed, "logs", s.name, "v1").stderr.String(), "with its --state-dir")
	require.Contains(t, s.tenure(exitFailed, "logs", s.name, "v9", "--state-dir", s.stateDir).stderr.String(), "not found")

	follow := s.launch("logs", s.name, "v1", "--state-dir", s.stateDir, "--follow")
	s.awaitOutput(follow, `Started Worker`)
	require.Contains(t, follow.stdout.String(), `"worker":"flows/worker-`)
	// A log that has grown too large is emptied in place.
	logs, err := filepath.Glob(filepath.Join(s.computeDir("v1"), "logs", "*.log"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(logs[0], []byte("anew\n"), 0o600))
	s.awaitOutput(follow, `"line":"anew"`)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(logs[0]), "worker-99.log"), []byte("first\n"), 0o600))
	s.awaitOutput(follow, `{"line":"first","worker":"flows/worker-99"}`)
}

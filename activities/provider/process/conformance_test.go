package process

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/providertest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse"
	r := newRig(t, `[ "$1" = fail ] && echo "refused $TOKEN" && exit 1; `+idle)
	require.NoError(t, r.Close())
	r.settings.Replicas = 2
	r.setSecret("token", secret)
	settings := r.raw()
	r.settings.Command = append(r.settings.Command, "fail")

	providertest.Run(t, providertest.Config{
		Open:     func() (provider.Provider, error) { return open(r.opts, nil, r.limits) },
		Settings: settings,
		Workers:  2,
		Refused:  []json.RawMessage{[]byte(`{}`), []byte(`{"command": ["./worker"]}`)},
		Failing:  r.raw(),
		Secrets:  []string{secret},
		BreakSource: func() (func(), error) {
			err := os.Rename(r.file("worker"), r.file("good"))
			r.build("exit 1")
			return func() { require.NoError(t, os.Rename(r.file("good"), r.file("worker"))) }, err
		},
		KillWorker: func(v provider.Version) error {
			rec, _, err := r.store.readRecord(folderName(v))
			if err != nil {
				return err
			}
			return unix.Kill(rec.Replicas[0].Worker.PID, unix.SIGKILL)
		},
		Obscure: func(v provider.Version) (func(), error) {
			path := r.store.path(folderName(v), recordFile)
			sound, err := os.ReadFile(path)
			r.write(path, "{")
			return func() { r.write(path, string(sound)) }, err
		},
		Quiet: 100 * time.Millisecond,
	})
}

package local

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/activities/provider"
)

func TestWorkerIsKnownByItsSocketsAndLeavesNothing(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close() //nolint:errcheck // the test ends
	next := func() netip.AddrPort {
		conn, err := listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return netip.MustParseAddrPort(conn.RemoteAddr().String())
	}
	const script = `trap '' TERM; echo "$TEMPORAL_TLS_SERVER_CA_CERT_PATH"; (exec 3<>"/dev/tcp/${TEMPORAL_ADDRESS/://}"; sleep 600) & wait`
	w, err := Start(Command{
		Path: "bash", Args: []string{"-c", script}, Env: map[string]string{"PATH": os.Getenv("PATH"), "TEMPORAL_TLS": "true"},
		Excerpt: func(output string, _ bool) string { return strings.TrimSpace(output) },
	}, provider.StandIn{Address: listener.Addr().String()})
	require.NoError(t, err)
	require.True(t, w.IsAt(t.Context(), next()))
	stranger, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer stranger.Close() //nolint:errcheck // the test ends
	require.False(t, w.IsAt(t.Context(), next()))

	require.NoError(t, w.Stop(t.Context()))
	w.Wait()
	select {
	case <-w.ended:
	case <-time.After(time.Minute):
		require.Fail(t, "a child of the worker is left", syscall.Kill(-w.guard.Process.Pid, syscall.SIGKILL))
	}
	quiet, _ := w.Problem(t.Context(), false)
	require.Equal(t, "signal: killed", quiet)
	told, _ := w.Problem(t.Context(), true)
	require.Contains(t, told, "stand-in.pem")
	require.NoDirExists(t, filepath.Dir(strings.TrimPrefix(told, quiet+": ")))
}

//go:build cluster

package testcluster

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/testing/testcluster/registry"
)

// Registry serves images of ./worker on loopback, so the node must be this machine.
type Registry struct {
	images *registry.Registry
	// files is a tar archive that has the worker as app.
	files []byte
}

// NewRegistry starts a registry that stops when the test ends.
func NewRegistry(t *testing.T) *Registry {
	t.Helper()
	dir := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "app"), module+"/"+workerPackage)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())

	r := &Registry{images: registry.Start(), files: files.Bytes()}
	t.Cleanup(r.images.Close)
	return r
}

// Push points a tag at an image whose workflows answer with code. It returns the image's
// name by that tag, and its digest.
func (r *Registry) Push(tag, code string) (image, digest string) {
	return r.images.Push(tag, r.files, "/app", "-code", code)
}

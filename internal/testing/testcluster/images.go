//go:build cluster

package testcluster

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module        = "github.com/tenure/tenure"
	workerPackage = "internal/testing/testcluster/worker"
)

var (
	workerImage = sync.OnceValues(func() (string, error) { return loadImage(workerPackage) })
	tenureImage = sync.OnceValues(func() (string, error) { return loadImage("cmd/tenure") })
)

// WorkerImage returns the image of ./worker, whose entry point takes its flags.
func WorkerImage(t *testing.T) string {
	t.Helper()
	image, err := workerImage()
	require.NoError(t, err)
	return image
}

// TenureImage returns the image that a release would publish, on a base of the loader's choice.
func TenureImage(t *testing.T) string {
	t.Helper()
	image, err := tenureImage()
	require.NoError(t, err)
	return image
}

// loadImage builds the image of a package of this module, under a tag that the nodes cannot have yet.
func loadImage(pkg string) (image string, _ error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout's root: %w", err)
	}
	image = fmt.Sprintf("tenure-test-%s:%.12s", path.Base(pkg), strings.ToLower(rand.Text()))
	command := strings.Fields(cmp.Or(os.Getenv("TENURE_TEST_LOAD_IMAGE"), ".ci/cluster.sh load-image"))
	load := exec.Command(command[0], append(command[1:], "./"+pkg, image)...)
	load.Dir = strings.TrimSpace(string(root))
	if out, err := load.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%sfor a cluster that .ci/cluster.sh did not start, set TENURE_TEST_LOAD_IMAGE", load, err, out)
	}
	return image, nil
}

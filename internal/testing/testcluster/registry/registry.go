// Package registry serves container images of one layer on loopback.
package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"sync"
	"time"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// Registry has one repository, which answers to any name.
type Registry struct {
	server *httptest.Server
	// content has blobs and manifests by digest, and manifests by tag too.
	content sync.Map
}

// Start returns a registry that has no image yet.
func Start() *Registry {
	r := &Registry{}
	r.server = httptest.NewServer(http.HandlerFunc(r.serve))
	return r
}

// Close stops the registry.
func (r *Registry) Close() { r.server.Close() }

// Push points a tag at an image of this machine's architecture, whose files are those of the tar
// archive. It returns the image's name by that tag, and its digest.
func (r *Registry) Push(tag string, files []byte, entrypoint ...string) (image, digest string) {
	address := r.server.Listener.Addr().String()
	layer, layerDigest := r.add("application/vnd.oci.image.layer.v1.tar", files)
	command, _ := json.Marshal(entrypoint)
	// The label keeps the images of two registries apart on the node.
	config, _ := r.add("application/vnd.oci.image.config.v1+json", fmt.Appendf(nil,
		`{"architecture": %q, "os": "linux", "config": {"Entrypoint": %s, "Labels": {"from": %q}}, "rootfs": {"type": "layers", "diff_ids": [%q]}}`,
		runtime.GOARCH, command, address, layerDigest))
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, manifestType, config, layer)
	_, digest = r.add(manifestType, manifest)
	r.content.Store(tag, manifest)
	return address + "/worker:" + tag, digest
}

func (r *Registry) add(mediaType string, data []byte) (descriptor, digest string) {
	digest = digestOf(data)
	r.content.Store(digest, data)
	return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest, len(data)), digest
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == "/v2/" {
		// A client asks this to learn that it needs no credentials.
		return
	}
	stored, _ := r.content.Load(path.Base(req.URL.Path))
	data, ok := stored.([]byte)
	if !ok {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", manifestType)
	w.Header().Set("Docker-Content-Digest", digestOf(data))
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(data))
}

// Package buildid decides when two computes are the same build, and derives the id of
// a build from its image. Its hashes and ids are stored, so they are the same in every release.
package buildid

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
)

// Compute has the fields of api.Compute, so either can be given for the other. Package
// api imports this one. The settings of the process provider must be as api gives
// them, by reading a spec or an argument, or by applying the defaults.
type Compute = struct {
	Provider string
	Settings json.RawMessage
}

// At 63 characters, a derived id fits a Kubernetes label.
const (
	derivedTagLength  = 52
	derivedHashLength = 10
)

// Derive returns the id of a build whose spec gives none, or says why it must give one.
func Derive(c Compute) (string, error) {
	hash, read := Fingerprint(c), ConfigMaps(c)
	for _, name := range slices.Sorted(maps.Keys(read)) {
		hash = hashOf(hash, name, read[name])
	}
	return withHash(c, hash)
}

// Former returns the id that the first release derived for a spec with this compute
// and id, which left [ConfigMaps] out. A version that has that id and the same build keeps
// it. The result is empty unless the spec's id is derived and differs from that one.
func Former(c Compute, id string) string {
	if len(ConfigMaps(c)) == 0 || namedPools(c) != nil {
		return ""
	}
	// A client may have filled in the derived id already.
	if derived, _ := Derive(c); id != "" && id != derived {
		return ""
	}
	former, _ := withHash(c, Fingerprint(c))
	return former
}

func withHash(c Compute, hash string) (string, error) {
	const own = "give each build of the code an id of its own, such as its version or commit"
	all := images(c)
	// The first image gives the tag, unless another has none.
	image := all[max(0, slices.IndexFunc(all, func(image string) bool { return fixedTag(image) == "" }))]
	tag := fixedTag(image)
	id := tag[:min(len(tag), derivedTagLength)] + "-" + hash[:derivedHashLength]
	switch {
	case image == "" && runsImages(c):
		return "", errors.New("is required, since compute names no image to derive it from; " + own)
	case image == "":
		return "", errors.New("is required; " + own)
	case tag == "":
		return "", fmt.Errorf("is required, since image %s can point to other code later; use a fixed tag or a digest, or %s", input.Quote(image), own)
	case protocol.CheckBuildID(id) != nil:
		return "", fmt.Errorf("cannot be derived from the tag of image %s; %s", input.Quote(image), own)
	}
	return id, nil
}

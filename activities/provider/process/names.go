package process

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
)

const (
	slugLength = 40
	hashLength = 12
)

var (
	notSlug = regexp.MustCompile(`[^a-z0-9.]+`)
	// folderPattern's one group is the owner's hash.
	folderPattern = regexp.MustCompile(fmt.Sprintf(`^[a-z0-9._-]*_([0-9a-f]{%[1]d})-[0-9a-f]{%[1]d}$`, hashLength))
)

// folderName returns the name of the folder of a version's pool. The slugs are for people.
// The hashes tell apart the names that slugging or the file system would not, and a pool's name needs none.
func folderName(v provider.Version) string {
	name := slug(v.Namespace) + "_" + slug(v.Deployment) + "_" + slug(v.BuildID)
	if v.Pool != "" {
		name += "_" + v.Pool
	}
	return name + folderSuffix(v)
}

// folderSuffix is the same for all the pools of a version.
func folderSuffix(v provider.Version) string { return "_" + ownerHash(v.Owner) + "-" + hash(v.BuildID) }

func isFolderName(name string) bool { return folderPattern.MatchString(name) }

// ownsFolder needs no record, so that a corrupt one casts doubt on its own
// owner and on nobody else.
func ownsFolder(owner provider.Owner, folder string) bool {
	match := folderPattern.FindStringSubmatch(folder)
	return match != nil && match[1] == ownerHash(owner)
}

func ownerHash(owner provider.Owner) string { return hash(owner.Namespace, owner.Deployment) }

func slug(name string) string {
	name = notSlug.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), slugLength)], "-.")
}

// hash is part of the stored format: it names folders and revisions.
func hash(parts ...string) string { return digest.Of(parts...)[:hashLength] }

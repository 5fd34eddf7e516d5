package buildid

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/input"
)

const digestTagLength = len("sha256-") + 12

// runsImages reports whether the provider is a built-in one that takes an image.
func runsImages(c Compute) bool {
	return slices.Contains([]string{"kubernetes", "lambda", "cloudRun"}, c.Provider)
}

// imageHolder returns the object in settings that has the workers' image, or nil.
func imageHolder(provider string, settings map[string]any) map[string]any {
	switch provider {
	case "process", "external", "serverless":
		return nil
	case "kubernetes":
		template, _ := settings["template"].(map[string]any)
		pod, _ := template["spec"].(map[string]any)
		containers, _ := pod["containers"].([]any)
		if len(containers) == 0 {
			return nil
		}
		first, _ := containers[0].(map[string]any)
		return first
	}
	return settings
}

// Image returns the container image that the compute names, if any: that of a
// pod template's first container, or else the setting "image". Of several pools, the first has it.
func Image(c Compute) string { return images(c)[0] }

// images returns the image of each pool, which may be "".
func images(c Compute) (all []string) {
	pools := namedPools(c)
	if pools == nil {
		pools = []Pool{{Settings: c.Settings}}
	}
	for _, pool := range pools {
		settings, _ := decodeObject(pool.Settings)
		image, _ := imageHolder(c.Provider, settings)["image"].(string)
		all = append(all, image)
	}
	return all
}

// WithImage returns the compute with another [Image]. If its pools run images from several
// repositories, only those from the new image's get it.
func WithImage[C ~Compute](compute C, image string) (C, error) {
	c := Compute(compute)
	settings, _ := decodeObject(c.Settings)
	holders := []map[string]any{imageHolder(c.Provider, settings)}
	for _, pool := range namedPools(c) {
		pools, _ := settings["pools"].(map[string]any)
		own, _ := pools[pool.Name].(map[string]any)
		holders = append(holders, imageHolder(c.Provider, own))
	}
	if holders = slices.DeleteFunc(holders, func(holder map[string]any) bool { return holder == nil }); len(holders) == 0 {
		return C{}, fmt.Errorf("these settings of provider %s have no place for an image", input.Quote(c.Provider))
	}
	isOtherThan := func(image any) func(map[string]any) bool {
		return func(holder map[string]any) bool { return repository(holder["image"]) != repository(image) }
	}
	if slices.ContainsFunc(holders, isOtherThan(holders[0]["image"])) {
		if holders = slices.DeleteFunc(holders, isOtherThan(image)); len(holders) == 0 {
			return C{}, fmt.Errorf("the pools run different images, and none is from the repository %s", input.Quote(repository(image)))
		}
	}
	for _, holder := range holders {
		holder["image"] = image
	}
	text, err := json.Marshal(settings)
	return C{Provider: c.Provider, Settings: text}, err
}

// repository returns an image's name without its tag and its digest.
func repository(image any) string {
	text, _ := image.(string)
	name, _, _ := strings.Cut(text, "@")
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		return name[:i]
	}
	return name
}

// fixedTag returns what names one build of an image: its tag, or failing that its
// digest. It is empty for an image that is untagged or "latest".
func fixedTag(image string) string {
	name, digest, _ := strings.Cut(image, "@")
	// A colon before the last slash belongs to a registry's port.
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag != "" && tag != "latest" {
		return tag
	}
	return strings.ReplaceAll(digest[:min(len(digest), digestTagLength)], ":", "-")
}

// Warnings lists what is allowed in the compute, but likely to hurt.
func Warnings(c Compute) (warnings []string) {
	for _, image := range slices.Compact(slices.Sorted(slices.Values(images(c)))) {
		if image != "" && fixedTag(image) == "" && runsImages(c) {
			warnings = append(warnings, fmt.Sprintf("image %s has no fixed tag, so a restart can change the code under pinned workflows; use a fixed tag or a digest", input.Quote(image)))
		}
	}
	if pools := namedPools(c); len(pools) > 1 {
		for _, pool := range pools {
			if pool.Own["taskQueues"] == nil {
				warnings = append(warnings, fmt.Sprintf("pool %s names no taskQueues, so a build can get traffic before that pool polls; list its queues", input.Quote(pool.Name)))
			}
		}
	}
	return warnings
}

package buildid

import "strings"

// ConfigMaps returns the attached ConfigMaps that a kubernetes compute's pods
// read: for each name, or POOL/NAME, a hash of its data. They are part of the build, though
// [Fingerprint] leaves them out. The hashes are the same in every release.
func ConfigMaps(c Compute) map[string]string {
	if c.Provider != "kubernetes" {
		return nil
	}
	read, hashes := map[string]bool{}, map[string]string{}
	if pools := namedPools(c); pools != nil {
		for _, pool := range pools {
			//workflowcheck:ignore The order does not change the result.
			for name, hash := range ConfigMaps(Compute{Provider: c.Provider, Settings: pool.Settings}) {
				hashes[pool.Name+"/"+name] = hash
			}
		}
		return hashes
	}
	settings, _ := decodeObject(hashedSettings(c))
	findConfigMapNames(settings["template"], read)
	attached, _ := settings["attach"].([]any)
	for _, item := range attached {
		manifest, _ := item.(map[string]any)
		if name := nameIn(manifest["metadata"]); isConfigMap(manifest) && name != "" && read[name] {
			// A section that is missing or null hashes as an empty one.
			data, _ := manifest["data"].(map[string]any)
			binary, _ := manifest["binaryData"].(map[string]any)
			hashes[name] = hashOf(data, binary)
		}
	}
	return hashes
}

// isConfigMap tells the core kind, whose apiVersion names no group, from a custom one.
func isConfigMap(manifest map[string]any) bool {
	apiVersion, _ := manifest["apiVersion"].(string)
	return manifest["kind"] == "ConfigMap" && strings.Index(apiVersion, "/") <= 0
}

// findConfigMapNames adds the name of each ConfigMap that part of a pod template
// refers to. Kubernetes uses these three keys in every kind of container and volume.
func findConfigMapNames(value any, names map[string]bool) {
	switch value := value.(type) {
	case map[string]any:
		//workflowcheck:ignore The order does not change the set.
		for key, item := range value {
			if key == "configMap" || key == "configMapRef" || key == "configMapKeyRef" {
				names[nameIn(item)] = true
			}
			findConfigMapNames(item, names)
		}
	case []any:
		for _, item := range value {
			findConfigMapNames(item, names)
		}
	}
}

func nameIn(value any) string {
	object, _ := value.(map[string]any)
	name, _ := object["name"].(string)
	return name
}

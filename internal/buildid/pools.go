package buildid

import (
	"encoding/json"
	"maps"
	"slices"
)

// Pool is one kind of worker in a version.
type Pool struct {
	// Name is empty for the one pool of settings that name none.
	Name string
	// Own is what is written under the pool's name.
	Own map[string]json.RawMessage
	// Settings are the pool's own and those beside pools, as the provider takes them for a version with no pools.
	Settings json.RawMessage
}

// Pools splits a provider's settings, in the order of the pools' names. There is always at least one.
func Pools(settings json.RawMessage) (pools []Pool) {
	var shared map[string]json.RawMessage
	var named map[string]map[string]json.RawMessage
	if json.Unmarshal(settings, &shared) != nil || json.Unmarshal(shared["pools"], &named) != nil || len(named) == 0 {
		return []Pool{{Settings: settings}}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		own, merged := named[name], maps.Clone(shared)
		//workflowcheck:ignore The order does not change the result.
		for key, value := range own {
			if string(value) == "null" {
				delete(own, key)
			} else {
				merged[key] = value
			}
		}
		delete(merged, "pools")
		delete(merged, "taskQueues")
		delete(merged, "scale")
		text, _ := json.Marshal(merged) // Its values were read from JSON.
		pools = append(pools, Pool{Name: name, Own: own, Settings: text})
	}
	return pools
}

// namedPools returns nil unless the provider is a built-in one that has pools, and the settings name
// some. Another provider's setting of that name is hashed like any other.
func namedPools(c Compute) []Pool {
	if c.Provider != "kubernetes" && c.Provider != "process" {
		return nil
	}
	if pools := Pools(hashedSettings(c)); pools[0].Name != "" {
		return pools
	}
	return nil
}

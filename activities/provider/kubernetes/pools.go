package kubernetes

import (
	"encoding/json"
	"fmt"

	"github.com/tenure/tenure/api"
)

func computeOf(settings json.RawMessage) api.Compute {
	return api.Compute{Provider: api.ProviderKubernetes, Settings: settings}
}

// Pools implements [provider.Pooler].
func (*Provider) Pools(settings json.RawMessage) []api.Pool { return computeOf(settings).Pools() }

// checkPools checks the settings of each pool, and then calls check with those that are sound.
func checkPools(settings json.RawMessage, check func(*blueprint) error) error {
	if _, err := api.DecodeSettings[Settings](api.ProviderKubernetes, settings); err != nil {
		return err
	}
	return computeOf(settings).CheckPools(func(pool api.Compute) error {
		b, err := readBlueprint(pool.Settings)
		if err != nil {
			return err
		}
		return check(b)
	})
}

// readPool is readBlueprint for one pool of a version's settings.
func readPool(settings json.RawMessage, pool string) (*blueprint, error) {
	own, ok := computeOf(settings).OfPool(pool)
	if !ok {
		return nil, fmt.Errorf("the settings have no pool %q", pool)
	}
	b, err := readBlueprint(own.Settings)
	if b != nil {
		b.whole = settings
	}
	return b, err
}

// recallPool is recall for one pool of a version's settings.
func recallPool(settings json.RawMessage, pool string) *blueprint {
	own, _ := computeOf(settings).OfPool(pool)
	b := recall(own.Settings)
	if len(b.raw) > 0 {
		b.whole = settings
	}
	return b
}

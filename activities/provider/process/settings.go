package process

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
)

func computeOf(settings json.RawMessage) api.Compute {
	return api.Spec{Compute: api.Compute{Provider: api.ProviderProcess, Settings: settings}}.WithDefaults().Compute
}

// Pools implements [provider.Pooler].
func (*Provider) Pools(settings json.RawMessage) []api.Pool { return computeOf(settings).Pools() }

func check(settings json.RawMessage, folder secrets.Dir) error {
	compute := computeOf(settings)
	if _, err := compute.Process(); err != nil {
		return err
	}
	return compute.CheckPools(func(pool api.Compute) error {
		_, err := decode(pool, folder)
		return err
	})
}

// decodePool returns the settings of one pool, and if that has a name, those of the whole version too.
func decodePool(settings json.RawMessage, pool string, folder secrets.Dir) (own, all *api.Process, _ error) {
	compute := computeOf(settings)
	whole, err := compute.Process()
	if err != nil {
		return nil, nil, err
	}
	ofPool, ok := compute.OfPool(pool)
	if !ok {
		return nil, nil, fmt.Errorf("the settings have no pool %q", pool)
	}
	if own, err = decode(ofPool, folder); pool != "" {
		all = &whole
	}
	return own, all, err
}

// decode reads the settings of one pool.
func decode(compute api.Compute, folder secrets.Dir) (*api.Process, error) {
	settings, err := compute.Process()
	if err != nil {
		return nil, err
	}
	refuse := func(field, format, value string) error {
		return &api.FieldError{Field: "compute.process." + field, Message: fmt.Sprintf(format, value)}
	}
	switch name := settings.Command[0]; {
	case settings.Dir != "" && !filepath.IsAbs(settings.Dir):
		return nil, refuse("dir", "%q is relative: give an absolute path on the control plane's host", settings.Dir)
	case settings.Dir == "" && !filepath.IsAbs(name) && !isBareName(name):
		return nil, refuse("command", "%q is relative and there is no dir: set dir, or give an absolute path", name)
	}
	if names := secretNames(&settings); len(names) > 0 && folder == "" {
		return nil, refuse("env", "%s", folder.Check(names[0]).Error())
	}
	return &settings, nil
}

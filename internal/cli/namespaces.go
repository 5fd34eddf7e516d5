package cli

import (
	"reflect"
	"slices"

	"go.temporal.io/sdk/contrib/envconfig"
)

// repeated is a string flag that remembers each value. The last one wins, except
// for a control plane and the status command, which take them all.
type repeated struct {
	last *string
	all  []string
}

func (r *repeated) String() string { return *r.last }
func (*repeated) Type() string     { return "string" }

func (r *repeated) Set(value string) error {
	*r.last = value
	if !slices.Contains(r.all, value) {
		r.all = append(r.all, value)
	}
	return nil
}

// values has one empty string if the flag was not given.
func (r *repeated) values(flag string) ([]string, error) {
	if slices.Contains(r.all, "") {
		return nil, badCall("--%s is empty: give it a value or leave it out", flag)
	}
	if len(r.all) == 0 {
		return []string{""}, nil
	}
	return r.all, nil
}

// each returns a loaded connection for each --namespace of each --profile.
func (c *connection) each() ([]*connection, error) {
	profiles, err := c.profiles.values("profile")
	if err != nil {
		return nil, err
	}
	namespaces, err := c.namespaces.values("namespace")
	if err != nil {
		return nil, err
	}
	var all []*connection
	for _, profile := range profiles {
		for _, namespace := range namespaces {
			one := new(*c)
			one.source.ConfigFileProfile, one.given.Namespace = profile, namespace
			if err := one.load(); err != nil {
				return nil, err
			}
			if len(profiles) > 1 && !one.isPureProfile() {
				return nil, badCall("a connection flag or TEMPORAL_* variable would override profile %q, and show one server what is meant for another: with several profiles, put all settings into them, and unset the variables or add --disable-config-env", profile)
			}
			all = append(all, one)
		}
	}
	return all, nil
}

// eachServed is each for a control plane. Compute is marked with the namespace's name and
// no address, so two of one name would take each other's workers for their own strays.
func (c *connection) eachServed() ([]*connection, error) {
	all, err := c.each()
	for n, one := range all {
		if i := slices.IndexFunc(all[:n], func(other *connection) bool { return other.namespace() == one.namespace() }); i >= 0 {
			return nil, badCall("profiles %q and %q both have a namespace %q, and providers could not tell their workers apart: run a control plane for each, on compute of its own",
				all[i].source.ConfigFileProfile, one.source.ConfigFileProfile, one.namespace())
		}
	}
	return all, err
}

// namesSeveral reports whether the command line has more than one namespace or profile.
func (c *connection) namesSeveral() bool { return len(c.namespaces.all) > 1 || len(c.profiles.all) > 1 }

// isPureProfile reports whether nothing but the namespace comes from elsewhere.
func (c *connection) isPureProfile() bool {
	source := c.source
	source.DisableEnv = true
	pure, err := envconfig.LoadClientConfigProfile(source)
	pure.Namespace = c.profile.Namespace
	if codecEndpoint(pure) == "" {
		pure.Codec = nil
	}
	return err == nil && len(c.codec.headers) == 0 && reflect.DeepEqual(pure, c.profile)
}

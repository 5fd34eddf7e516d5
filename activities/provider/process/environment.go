package process

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
)

const (
	fallbackPath    = "/usr/local/bin:/usr/bin:/bin"
	addressVariable = "TEMPORAL_ADDRESS"
)

// secretFolders has each Temporal namespace's folder of secrets. That under "" is for all the others.
type secretFolders map[string]secrets.Dir

func findSecretFolders(shared string, byNamespace map[string]string) (secretFolders, error) {
	given, folders := map[string]string{"": shared}, secretFolders{}
	maps.Copy(given, byNamespace)
	for namespace, dir := range given {
		if dir == "" {
			continue
		}
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return nil, fmt.Errorf("secrets folder %s: %w", dir, err)
		}
		folders[namespace] = secrets.Dir(absolute)
	}
	return folders, nil
}

func (f secretFolders) of(namespace string) secrets.Dir { return cmp.Or(f[namespace], f[""]) }

// environment is the settings' env with its secrets read. It is never stored.
type environment struct {
	values  map[string]string
	secrets secrets.Values
	// stamp changes whenever a secret's file does, and says nothing of its content.
	stamp string
}

// path is the workers' PATH. A relative entry of the control plane's would
// mean something else in the workers' directory.
func (e environment) path() string {
	if path, ok := e.values["PATH"]; ok {
		return path
	}
	return cmp.Or(strings.Join(absoluteDirs(os.Getenv("PATH")), ":"), fallbackPath)
}

func absoluteDirs(path string) []string {
	return slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// of is a worker's environment, without its mark. The settings can change where it
// connects to, but not who it is.
func (e environment) of(address string, id identity) map[string]string {
	all := map[string]string{"PATH": e.path()}
	if address != "" {
		all[addressVariable] = address
	}
	maps.Copy(all, e.values)
	all["TEMPORAL_NAMESPACE"] = id.Namespace
	all["TEMPORAL_DEPLOYMENT_NAME"] = id.Deployment
	all["TEMPORAL_WORKER_BUILD_ID"] = id.BuildID
	return all
}

func (e environment) variables(address string, id identity, mark string) []string {
	all := e.of(address, id)
	all[markVariable] = mark
	var list []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, name+"="+all[name])
	}
	return list
}

func secretNames(settings *api.Process) []string {
	var names []string
	for _, text := range settings.Env {
		if text.Secret != "" {
			names = append(names, text.Secret)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func readEnvironment(d secrets.Dir, settings *api.Process) (environment, error) {
	env := environment{values: map[string]string{}}
	read := map[string]string{}
	for _, name := range secretNames(settings) {
		value, file, err := d.Read(name)
		if err != nil {
			return environment{}, err
		}
		read[name] = value
		env.secrets = append(env.secrets, value)
		env.stamp = hash(env.stamp, name, fileStamp(file))
	}
	for name, text := range settings.Env {
		env.values[name] = text.Literal + read[text.Secret]
	}
	return env, nil
}

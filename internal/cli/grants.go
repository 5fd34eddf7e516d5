package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/api"
)

// grant is what the specs of one Temporal namespace may use. Each key is the name of the flag that
// says the same for a single namespace. A list that is nil has its provider's default.
type grant struct {
	Providers          []string `json:"providers"`
	SecretsDir         string   `json:"secrets-dir"`
	Namespaces         []string `json:"allow-k8s-namespace"`
	ServiceAccounts    []string `json:"allow-service-account"`
	Kinds              []string `json:"allow-kind"`
	PodSecurity        string   `json:"pod-security"`
	ComputeTypes       []string `json:"allow-compute-type"`
	LambdaFunctions    []string `json:"allow-lambda-function"`
	GCPProjects        []string `json:"allow-gcp-project"`
	GCPServiceAccounts []string `json:"allow-gcp-service-account"`
}

func (g grant) kubernetes() kubernetes.Options {
	return kubernetes.Options{AllowNamespaces: g.Namespaces, AllowServiceAccounts: g.ServiceAccounts, AllowKinds: g.Kinds, PodSecurity: g.PodSecurity}
}

// listsWithDefaults are those that allow something while they are nil.
func (g *grant) listsWithDefaults() []*[]string {
	return []*[]string{&g.Namespaces, &g.ComputeTypes, &g.LambdaFunctions, &g.GCPProjects}
}

// withoutDefaults returns the grant of a namespace that has only what is named, since a default would be another's too.
func (g grant) withoutDefaults() grant {
	for _, list := range g.listsWithDefaults() {
		*list = append([]string{}, *list...)
	}
	return g
}

// settle checks the grant, and makes its folder absolute. It tells fail the key of each fault.
func (g *grant) settle(relativeTo string, on []string, fail func(key, message string)) {
	for key, opts := range map[string]kubernetes.Options{
		"allow-k8s-namespace": {AllowNamespaces: g.Namespaces}, "allow-service-account": {AllowServiceAccounts: g.ServiceAccounts},
		"allow-kind": {AllowKinds: g.Kinds}, "pod-security": {PodSecurity: g.PodSecurity},
	} {
		if err := opts.CheckGrants(); err != nil {
			fail(key, err.Error())
		}
	}
	for _, name := range g.Providers {
		if !slices.Contains(on, name) {
			fail("providers", fmt.Sprintf("%q is not turned on in this control plane: add it to --providers, or take it out here", name))
		}
	}
	if g.SecretsDir == "" {
		return
	}
	given := g.SecretsDir
	if !filepath.IsAbs(given) {
		g.SecretsDir = filepath.Join(relativeTo, given)
	}
	if info, err := os.Stat(g.SecretsDir); err != nil || !info.IsDir() {
		fail("secrets-dir", given+" is not a folder: create it, with one file for each secret")
	}
}

// grantFlags say what each namespace may use: a file for any number of them, or flags for one.
type grantFlags struct {
	file  string
	given grant
	// providers is the flag that fills given.Providers.
	providers *pflag.Flag
	// own are the flags that cannot hold for several namespaces.
	own *pflag.FlagSet
	// inFile is what load has read from the file.
	inFile grantsFile
}

func (f *grantFlags) add(to *pflag.FlagSet, defaultProviders []string) {
	g := &f.given
	to.StringSliceVar(&g.Providers, "providers", defaultProviders, "`names` of the providers to turn on: "+providerNames())
	f.providers = to.Lookup("providers")
	to.StringVar(&f.file, "grants", "", "YAML `file` that says what each namespace may use, in place of --secrets-dir and the --allow flags")
	to.StringVar(&g.PodSecurity, "pod-security", "baseline", "Pod Security `standard` that templates must meet: restricted, baseline or privileged")
	f.own = pflag.NewFlagSet("grant", pflag.ContinueOnError)
	f.own.StringVar(&g.SecretsDir, "secrets-dir", "", "`folder` of the files that {secret: NAME} refers to")
	f.own.StringSliceVar(&g.Namespaces, "allow-k8s-namespace", nil, "Kubernetes `namespace` that workers may run in, or * for all but the control plane's; may repeat (default: the kubeconfig's)")
	f.own.StringSliceVar(&g.ServiceAccounts, "allow-service-account", nil, "service `account` that pods may use besides default, as NAME or NAMESPACE/NAME; may repeat")
	f.own.StringSliceVar(&g.Kinds, "allow-kind", nil, "`kind` that specs may attach besides HorizontalPodAutoscaler and PodDisruptionBudget, as Kind or Kind.group; may repeat")
	f.own.StringSliceVar(&g.ComputeTypes, "allow-compute-type", nil, "`types` that a serverless spec may use (default: those that run no command; in dev, all)")
	f.own.StringSliceVar(&g.LambdaFunctions, "allow-lambda-function", nil, "`function` that a lambda spec may name, as NAME or REGION/NAME with * for any text; may repeat (default: any)")
	f.own.StringSliceVar(&g.GCPProjects, "allow-gcp-project", nil, "`project` that a cloudRun spec may name; may repeat (default: any)")
	f.own.StringSliceVar(&g.GCPServiceAccounts, "allow-gcp-service-account", nil, "`email` of a service account that cloudRun workers may run as; may repeat")
	to.AddFlagSet(f.own)
}

// firstOwnFlag returns the name of a flag for one namespace that was given, or "".
func (f *grantFlags) firstOwnFlag() (name string) {
	f.own.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = cmp.Or(name, flag.Name)
		}
	})
	return name
}

// load checks the flags, and reads the file if there is one.
func (f *grantFlags) load() (err error) {
	if f.given.Providers, err = chooseProviders(f.given.Providers); err != nil {
		return err
	}
	if name := f.firstOwnFlag(); name != "" && f.file != "" {
		return badCall("--%s cannot go with --grants: write it in %s, as %[1]s under the namespace that it is for", name, f.file)
	}
	here, err := os.Getwd()
	f.given.settle(here, f.given.Providers, func(key, message string) { err = errors.Join(err, badCall("--%s: %s", key, message)) })
	if err == nil && f.file != "" {
		f.inFile, err = readGrants(f.file, f.given.Providers)
		err = cmp.Or(err, f.checkProcessIsGranted())
	}
	return err
}

// checkProcessIsGranted keeps a move to a grants file from leaving running processes with nobody to restart them.
func (f *grantFlags) checkProcessIsGranted() error {
	for _, g := range f.inFile {
		if slices.Contains(g.Providers, api.ProviderProcess) {
			return nil
		}
	}
	if !f.providers.Changed || !slices.Contains(f.given.Providers, api.ProviderProcess) {
		return nil
	}
	return &api.FieldError{File: f.file, Message: "no namespace has process, which is only for one that names it: add it to a namespace's providers, or take it out of --providers"}
}

// of returns the grant of one of the namespaces that are served.
func (f *grantFlags) of(namespace string, isAlone bool) (grant, error) {
	switch name := f.firstOwnFlag(); {
	case f.file != "":
	case isAlone:
		return f.given, nil
	case name != "":
		return grant{}, badCall("--%s would let each of several namespaces use what is meant for another: write it under each namespace in a file, and name that with --grants", name)
	default:
		return f.given.withoutDefaults(), nil
	}
	g, listed := f.inFile[namespace]
	if !listed {
		return g, &api.FieldError{File: f.file, Message: fmt.Sprintf("namespace %q is served and has no entry: add one, which may be {} to grant nothing", namespace)}
	}
	g.PodSecurity = cmp.Or(g.PodSecurity, f.given.PodSecurity)
	if len(g.Providers) == 0 {
		// A process can read whatever the control plane can, and so every other namespace's secrets.
		g.Providers = slices.DeleteFunc(slices.Clone(f.given.Providers), func(name string) bool { return name == api.ProviderProcess })
	}
	if len(g.Providers) == 0 {
		return g, &api.FieldError{File: f.file, Field: namespace, Message: "has no provider, since process is only for a namespace that names it: add providers: [process]"}
	}
	g.Providers = slices.Compact(slices.Sorted(slices.Values(g.Providers)))
	return g.withoutDefaults(), nil
}

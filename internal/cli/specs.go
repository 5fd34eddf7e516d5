package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
)

// specFlags say which specs a command is about.
type specFlags struct {
	files   []string
	buildID string
	image   string
}

func (f *specFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.files, "file", "f", nil, "YAML or JSON `file` of specs, or - for standard input; may repeat")
	cmd.Flags().StringVar(&f.buildID, "build-id", "", "build `id` to use in place of each spec's")
	cmd.Flags().StringVar(&f.image, "image", "", "container `image` to use in place of each spec's")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(f.files) == 0 || len(args) > 0 {
			return fmt.Errorf("name the spec with -f, as in '%s -f orders.yaml'", cmd.CommandPath())
		}
		return nil
	}
}

// read returns the specs as they would be sent, or every fault in them.
func (f *specFlags) read(stdin io.Reader, stderr *stream) ([]api.Document, error) {
	if f.buildID != "" {
		if err := protocol.CheckBuildID(f.buildID); err != nil {
			return nil, badCall("--build-id: %v", err)
		}
	}
	var all []api.Document
	var faults []error
	fileOf := map[string]string{}
	for _, path := range f.files {
		file, err := openSpecFile(path, stdin)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		docs, err := api.ParseSpecs(file.name, file.data)
		faults = append(faults, err)
		for _, doc := range docs {
			faults = append(faults, f.complete(&doc, file.dir))
			if other, taken := fileOf[doc.Spec.Name]; taken && doc.Spec.Name != "" {
				faults = append(faults, doc.Locate("name", fmt.Sprintf("%q already has a spec in %s; keep one for each deployment", doc.Spec.Name, other)))
			}
			for _, warning := range buildid.Warnings(doc.Spec.Compute) {
				stderr.line(fmt.Sprintf("%s: warning: %s", doc.Spec.Name, warning))
			}
			fileOf[doc.Spec.Name] = file.name
			all = append(all, doc)
		}
	}
	return all, errors.Join(faults...)
}

// complete fills in what only the command line knows, and validates the result.
func (f *specFlags) complete(doc *api.Document, dir string) error {
	if f.buildID != "" {
		doc.Spec.BuildID = f.buildID
	}
	if f.image != "" {
		compute, err := buildid.WithImage(doc.Spec.Compute, f.image)
		if err != nil {
			return doc.Locate("compute", fmt.Sprintf("%v; leave out --image", err))
		}
		doc.Spec.Compute = compute
	}
	// Settings that cannot be read are left for Validate, which knows their lines.
	if process, err := doc.Spec.Compute.Process(); err == nil {
		if !filepath.IsAbs(process.Dir) {
			process.Dir = filepath.Join(dir, process.Dir)
		}
		for name, pool := range process.Pools {
			if pool.Dir != "" && !filepath.IsAbs(pool.Dir) {
				pool.Dir = filepath.Join(dir, pool.Dir)
				process.Pools[name] = pool
			}
		}
		if doc.Spec.Compute, err = api.NewCompute(api.ProviderProcess, process); err != nil {
			return err
		}
	}
	err := doc.Validate()
	if check := providers[doc.Spec.Compute.Provider].check; check != nil {
		return errors.Join(err, locateAll(*doc, check(doc.Spec.Compute.Settings)))
	}
	return err
}

// locateAll gives each fault that a provider found its file and line.
func locateAll(doc api.Document, err error) error {
	faults := errchain.Split(err)
	for i, err := range faults {
		if fault, ok := errors.AsType[*api.FieldError](err); ok {
			faults[i] = doc.Locate(fault.Field, fault.Message)
		} else {
			faults[i] = doc.Locate("compute."+doc.Spec.Compute.Provider, err.Error())
		}
	}
	return errors.Join(faults...)
}

type specFile struct {
	name string
	// dir is absolute, and is what a spec's relative paths start from.
	dir  string
	data []byte
}

func openSpecFile(path string, stdin io.Reader) (specFile, error) {
	if path == "-" {
		return readSpecFile("<stdin>", ".", stdin)
	}
	if path == "" {
		return specFile{}, badCall("-f is empty: name a file, or - for standard input")
	}
	file, err := os.Open(path)
	if err != nil {
		return specFile{}, unreadable(path, err)
	}
	defer file.Close() //nolint:errcheck // it was only read
	dir := filepath.Dir(path)
	// A shell's <(...) and /dev/stdin have no folder of their own.
	if info, err := file.Stat(); dir == "/dev" || dir == "/dev/fd" || (err == nil && !info.Mode().IsRegular()) {
		dir = "."
	}
	return readSpecFile(path, dir, file)
}

func readSpecFile(name, dir string, from io.Reader) (specFile, error) {
	// One byte too many is enough for ParseSpecs to refuse the file.
	data, err := io.ReadAll(io.LimitReader(from, input.MaxFileBytes+1))
	if err != nil {
		return specFile{}, unreadable(name, err)
	}
	dir, err = filepath.Abs(dir)
	return specFile{name, dir, data}, err
}

func unreadable(name string, err error) error {
	return &api.FieldError{File: name, Message: "cannot read the spec: " + errchain.WithoutPath(err).Error()}
}

func (a *app) validate() *cobra.Command {
	var specs specFlags
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check specs without a server",
		Long:  `Check specs without a server, and name the file, line and field of each fault.`,
		Example: `  tenure validate -f orders.yaml
  tenure validate -f orders.yaml --build-id v2 -o json`,
		RunE: func(*cobra.Command, []string) error {
			docs, err := specs.read(a.stdin, a.stderr)
			for _, doc := range docs {
				err = errors.Join(err, locateAll(doc, doc.Spec.CheckNewVersion()))
			}
			if err != nil {
				return err
			}
			for _, doc := range docs {
				spec := doc.Spec.WithDefaults()
				if provider := spec.Compute.Provider; providers[provider].configure == nil {
					a.stderr.line(fmt.Sprintf("%s: the compute settings were not checked: this program has no provider %q", spec.Name, provider))
				}
				if err := a.result(spec, func(out *stream) { out.line(spec.Name + ": valid") }); err != nil {
					return err
				}
			}
			return nil
		},
	}
	specs.add(cmd)
	return cmd
}

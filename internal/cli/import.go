package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/twc"
)

func (a *app) importManifests() *cobra.Command {
	var paths []string
	var namespace string
	var asResources bool
	cmd := &cobra.Command{
		Use:   "import -f FILE",
		Short: "Print the specs for Temporal Worker Controller manifests",
		Long: `Print specs for the Temporal Worker Controller's manifests, and name each field
that is not carried over. It needs no server or cluster.`,
		Example: `  tenure import -f worker.yaml -f connection.yaml --k8s-namespace shop --resources > orders.yaml
  kubectl get workerdeployments,connections,workerresourcetemplates -o yaml | tenure import -f -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(paths) == 0 || len(args) > 0 {
				return fmt.Errorf("name each file of manifests with -f, as in '%s -f worker.yaml'", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error { return a.runImport(paths, namespace, asResources) },
	}
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "YAML or JSON `file` of manifests, or - for standard input; may repeat")
	cmd.Flags().StringVar(&namespace, "k8s-namespace", "", "Kubernetes `namespace` for manifests that have none")
	cmd.Flags().BoolVar(&asResources, "resources", false, "print WorkerRollout resources instead of specs")
	return cmd
}

func (a *app) runImport(paths []string, namespace string, asResources bool) error {
	files, faults := make([]twc.File, len(paths)), make([]error, len(paths))
	for i, path := range paths {
		files[i], faults[i] = readManifests(path, a.stdin)
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	result, err := twc.Import(files, namespace)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		// A resource has a field for the Temporal namespace.
		if !asResources || note.Field != twc.NamespaceField {
			a.stderr.paragraph("", note.Error())
		}
	}
	for i, deployment := range result.Deployments {
		if asResources {
			err = printImported(a, resourceOf(deployment), i, "")
		} else {
			err = printImported(a, deployment.Spec, i, "# Temporal namespace: "+deployment.TemporalNamespace)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printImported prints the document that has the given index in the output.
func printImported[T api.Spec | workerRollout](a *app, document T, index int, comment string) error {
	text, err := input.PrintYAML(document)
	if err != nil {
		return err
	}
	return a.result(document, func(out *stream) {
		if index > 0 {
			out.line("---")
		}
		if comment != "" {
			out.line(comment)
		}
		fmt.Fprintf(out, "%s", text)
	})
}

// workerRollout is a resource as it is kept in Git.
type workerRollout struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		api.Resource
		api.Spec
	} `json:"spec"`
}

func resourceOf(deployment twc.Deployment) workerRollout {
	r := workerRollout{APIVersion: api.ResourceAPIVersion, Kind: api.ResourceKind}
	// The controller names a deployment after its resource.
	r.Metadata.Namespace, r.Metadata.Name, _ = strings.Cut(deployment.Spec.Name, "/")
	r.Spec.TemporalNamespace, r.Spec.Spec = deployment.TemporalNamespace, deployment.Spec
	r.Spec.APIVersion = ""
	return r
}

func readManifests(path string, stdin io.Reader) (twc.File, error) {
	file, from := twc.File{Name: "<stdin>"}, stdin
	var err error
	switch path {
	case "":
		return file, badCall("-f is empty: name a file, or - for standard input")
	case "-":
	default:
		var opened *os.File
		opened, err = os.Open(path)
		defer opened.Close() //nolint:errcheck // it was only read
		file.Name, from = path, opened
	}
	if err == nil {
		// One byte too many is enough for Import to refuse the file.
		file.Data, err = io.ReadAll(io.LimitReader(from, twc.MaxFileBytes+1))
	}
	if err != nil {
		return file, &api.FieldError{File: file.Name, Message: "cannot read the manifests: " + errchain.WithoutPath(err).Error()}
	}
	return file, nil
}

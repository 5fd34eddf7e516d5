package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
)

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a spec, for editors",
		Long: `Print the JSON Schema with which an editor completes and checks a spec. Save it,
and begin each YAML spec with this line:

  # yaml-language-server: $schema=tenure.schema.json`,
		Example: "  tenure schema > tenure.schema.json",
		Args:    takes(0),
		Run:     func(*cobra.Command, []string) { fmt.Fprint(a.stdout, api.JSONSchema()) },
	}
}

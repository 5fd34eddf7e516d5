package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenure/tenure/internal/testing/manual"
)

func TestGeneratedPageIsCurrent(t *testing.T) {
	page := newCommandPage(new(app).root())
	manual.Generate(t, "../../docs/cli.md", "testdata/cli.md.tmpl", template.FuncMap{
		"commands":    page.commands,
		"topic":       func(name string) string { return manual.Markdown(page.find(name).Long) },
		"planeFlags":  func() string { return strings.Join(page.plane, "\n") },
		"sharedFlags": func() string { return strings.Join(page.shared, "\n") },
		"globalFlags": page.globalFlags,
	})
}

// sharedFrom is how many commands must have the same flag for the page to describe it only once.
const sharedFrom = 3

// commandPage writes the parts of docs/cli.md that come from the command tree.
type commandPage struct {
	root *cobra.Command
	// plane has the lines for the flags of both dev and serve, and shared those for the flags of many commands.
	plane, shared []string
}

func newCommandPage(root *cobra.Command) commandPage {
	p := commandPage{root: root}
	ofDev := flagLines(p.find("dev"))
	p.plane = slices.DeleteFunc(flagLines(p.find("serve")), func(line string) bool { return !slices.Contains(ofDev, line) })
	uses := map[string]int{}
	for _, cmd := range leafCommands(root) {
		for _, line := range flagLines(cmd) {
			if uses[line]++; uses[line] == sharedFrom {
				p.shared = append(p.shared, line)
			}
		}
	}
	return p
}

func (p commandPage) find(name string) *cobra.Command {
	all := p.root.Commands()
	return all[slices.IndexFunc(all, func(cmd *cobra.Command) bool { return cmd.Name() == name })]
}

func (p commandPage) commands() string {
	var sections []string
	for _, cmd := range leafCommands(p.root) {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		var own []string
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			switch line := flagLine(flag); {
			case slices.Contains(p.shared, line):
				if flag.Shorthand == "" || !strings.Contains(cmd.Use, " -"+flag.Shorthand+" ") {
					usage += " [--" + flag.Name + "]"
				}
			case !slices.Contains(p.plane, line):
				own = append(own, line)
			}
		})
		sections = append(sections, "### "+cmd.CommandPath())
		if usage != cmd.CommandPath() {
			sections = append(sections, "    "+usage)
		}
		sections = append(sections, manual.Markdown(cmp.Or(cmd.Long, cmd.Short+".")))
		if len(own) > 0 {
			sections = append(sections, strings.Join(own, "\n"))
		}
	}
	return strings.Join(sections, "\n\n")
}

// globalFlags describes the flags that --help shows, and the hidden ones that are named. It only lists the rest.
func (p commandPage) globalFlags(named ...string) string {
	var described, listed []string
	p.root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden && !slices.Contains(named, flag.Name) {
			listed = append(listed, "`--"+flag.Name+"`")
		} else {
			described = append(described, flagLine(flag))
		}
	})
	return strings.Join(described, "\n") + "\n\n`tenure help connection` describes the others: " + strings.Join(listed, ", ") + "."
}

func leafCommands(parent *cobra.Command) (leaves []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasAvailableSubCommands() {
			leaves = append(leaves, leafCommands(cmd)...)
		} else if cmd.IsAvailableCommand() {
			leaves = append(leaves, cmd)
		}
	}
	return leaves
}

func flagLines(cmd *cobra.Command) (lines []string) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { lines = append(lines, flagLine(flag)) })
	return lines
}

func flagLine(flag *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(flag)
	name := "--" + flag.Name
	if value != "" {
		name += "=" + strings.ToUpper(value)
	}
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	line := fmt.Sprintf("- `%s`: %s", name, manual.Markdown(usage))
	if given := strings.Trim(flag.DefValue, "[]"); !slices.Contains([]string{"", "false", "0", "0s"}, given) {
		line += " (default `" + given + "`)"
	}
	return line
}

package releases

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// publicTrees are the folders whose packages, bar the internal ones, a program can import.
var publicTrees = []string{"./activities/...", "./api/...", "./starter/...", "./worker/...", "./workflows/..."}

// notPromised are exported only because another of Tenure's packages needs them. No
// user doc or example shows them, so they are not recorded, and neither are their
// fields and methods. Add to this list only a name that cannot move to an internal package.
var notPromised = regexp.MustCompile(`^(` + strings.Join([]string{
	`(activities|workflows)\.\w+`,
	`activities/provider\.Is\w+`,
	`activities/provider/\w+\.CheckSettings`,
	`activities/provider/kubernetes\.(Adoption|Connection|SecretKeyRef|SecretRef|Settings|Provider\.(PlanAdoption|Unadopted))`,
	`activities/provider/process\.Provider\.Shutdown`,
	`api\.(CheckEnv|Compute\.Process|Document\.Locate|Notif\w+|ParseCompute|Progress|RescueOutcomes)`,
	`api\.(Spec\.CheckNewVersion|Status\.Summary|Sweep\.Validate|SweepOutcome\.NeedsAttention)`,
}, "|") + `)[. ]`)

func TestReleasedGoNamesAreKept(t *testing.T) {
	list := exec.Command("go", slices.Concat([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Dir}}\t{{.Export}}"}, publicTrees)...)
	list.Dir, list.Stderr = root(t), os.Stderr
	out, err := list.Output()
	require.NoError(t, err)

	var lines []string
	for line := range strings.Lines(string(out)) {
		importPath, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		dir, compiled, _ := strings.Cut(rest, "\t")
		if strings.Contains(importPath, "/internal/") {
			continue
		}
		// Reading the folder makes a change to it void the go command's cached result.
		_, err := os.ReadDir(dir)
		require.NoError(t, err)
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(compiled) }).Import(importPath)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(strings.TrimPrefix(path.Clean(dir), list.Dir+"/")+"."+name, object)...)
			}
		}
	}
	// The changelog has the upgrade step for this one, which its list of pools has ended.
	lines = append(lines, "api.VersionStatus comparable")
	Keep(t, "go", slices.DeleteFunc(lines, notPromised.MatchString))
}

func describe(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{name + " const " + typeText(object.Type()) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		return describeType(name, types.Unalias(object.Type()))
	default:
		return []string{name + " " + typeText(object.Type())}
	}
}

func describeType(name string, t types.Type) (lines []string) {
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		// It is one line, since a new method breaks those who implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+" "+typeText(method.Type()))
		}
		return []string{name + " interface {" + strings.Join(methods, "; ") + "}"}
	case *types.Struct:
		lines = []string{name + " struct"}
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+typeText(field.Type()))
			}
		}
	default:
		lines = []string{name + " type " + typeText(underlying)}
	}
	if types.Comparable(t) {
		lines = append(lines, name+" comparable")
	}
	for of, receiver := range map[types.Type]string{t: "", types.NewPointer(t): " on a pointer"} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, name+"."+method.Obj().Name()+" "+typeText(method.Type())+receiver)
			}
		}
	}
	return lines
}

// typeText leaves out the names of a function's parameters, which no caller knows.
func typeText(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var texts []string
		for v := range tuple.Variables() {
			texts = append(texts, typeText(v.Type()))
		}
		return strings.Join(texts, ", ")
	}
	var generic, variadic string
	for parameter := range signature.TypeParams().TypeParams() {
		generic += fmt.Sprintf("[%s %s]", parameter, typeText(parameter.Constraint()))
	}
	if signature.Variadic() {
		variadic = "..."
	}
	return fmt.Sprintf("func%s(%s%s) (%s)", generic, list(signature.Params()), variadic, list(signature.Results()))
}

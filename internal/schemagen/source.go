package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const module = "github.com/tenure/tenure/"

// source answers questions about the Go code of api and the providers.
type source struct {
	files    *token.FileSet
	packages map[string]*types.Package // by name
	// comments are those of types and fields, and values are what variables are set to.
	comments map[types.Object]*ast.CommentGroup
	values   map[types.Object]ast.Expr
	// err joins the faults that were found in the code.
	err error
}

// listed is what `go list` says of a package.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
	DepOnly                 bool
}

// loadSource type-checks the packages, with the compiled form of what they import.
func loadSource() (*source, error) {
	list := exec.Command("go", "list", "-json=ImportPath,Dir,Export,GoFiles,DepOnly", "-export", "-deps", module+"api", module+"internal/protocol", module+"internal/operator")
	for _, name := range []string{"kubernetes", "serverless", "lambda", "cloudrun"} {
		list.Args = append(list.Args, module+"activities/provider/"+name)
	}
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("list the packages of the spec's types: %w", err)
	}
	s := &source{
		files: token.NewFileSet(), packages: map[string]*types.Package{},
		comments: map[types.Object]*ast.CommentGroup{}, values: map[types.Object]ast.Expr{},
	}
	compiled := map[string]string{}
	imports := importer.ForCompiler(s.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	// A package is listed after all that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var pkg listed
		err = decoder.Decode(&pkg)
		if compiled[pkg.ImportPath] = pkg.Export; err == nil && !pkg.DepOnly {
			err = s.check(pkg, imports)
		}
	}
	return s, err
}

func (s *source) check(pkg listed, imports types.Importer) error {
	var files []*ast.File
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(s.files, filepath.Join(pkg.Dir, name), nil, parser.ParseComments)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	info := &types.Info{Defs: map[*ast.Ident]types.Object{}}
	checked, err := (&types.Config{Importer: imports}).Check(pkg.ImportPath, s.files, files, info)
	s.packages[checked.Name()] = checked
	for _, file := range files {
		s.index(file, info)
	}
	return err
}

func (s *source) index(file *ast.File, info *types.Info) {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.GenDecl:
			if node.Tok == token.TYPE {
				s.comments[info.Defs[node.Specs[0].(*ast.TypeSpec).Name]] = node.Doc
			}
		case *ast.Field:
			for _, name := range node.Names {
				s.comments[info.Defs[name]] = node.Doc
			}
		case *ast.ValueSpec:
			for i := range min(len(node.Names), len(node.Values)) {
				s.values[info.Defs[node.Names[i]]] = node.Values[i]
			}
		}
	}
}

func (s *source) failf(at types.Object, format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf("%s: %s", s.files.Position(at.Pos()), fmt.Sprintf(format, args...)))
}

// lookup returns what a package declares under a name.
func (s *source) lookup(pkg, name string) types.Object {
	object := s.packages[pkg].Scope().Lookup(name)
	if object == nil {
		panic("package " + pkg + " no longer declares " + name + ": use its new name in internal/schemagen")
	}
	return object
}

// declared returns the form of a named type that has its comments. One that another package imports has none.
func (s *source) declared(t *types.Named) *types.Named {
	if pkg := s.packages[t.Obj().Pkg().Name()]; pkg != nil && pkg.Path() == t.Obj().Pkg().Path() {
		return pkg.Scope().Lookup(t.Obj().Name()).Type().(*types.Named)
	}
	return t
}

// expression is Go code that is read as if it stood beside a declaration.
type expression struct {
	source *source
	beside types.Object
	code   string
}

// in returns the expression for a name that a package declares.
func (s *source) in(pkg, name string) expression { return expression{s, s.lookup(pkg, name), name} }

func (e expression) with(node ast.Expr) expression {
	e.code = types.ExprString(node)
	return e
}

func (e expression) constant() (constant.Value, types.Type) {
	result, err := types.Eval(e.source.files, e.beside.Pkg(), e.beside.Pos(), e.code)
	if err != nil || result.Value == nil {
		e.source.failf(e.beside, "%q is not a constant of this package", e.code)
		return constant.MakeUnknown(), nil
	}
	return result.Value, result.Type
}

func (e expression) number() float64 {
	value, _ := e.constant()
	number, _ := constant.Float64Val(value)
	return number
}

// initial returns what the variable that e names is set to, or nil if e names none.
func (e expression) initial() ast.Expr {
	variable, _ := e.beside.Pkg().Scope().Lookup(e.code).(*types.Var)
	if variable == nil {
		return nil
	}
	return e.source.values[variable]
}

// text returns a constant string, or the pattern of a variable that is a regular expression.
func (e expression) text() string {
	if call, ok := e.initial().(*ast.CallExpr); ok && types.ExprString(call.Fun) == "regexp.MustCompile" {
		e = e.with(call.Args[0])
	}
	value, _ := e.constant()
	return constant.StringVal(value)
}

// elements returns those of a variable that is set to a slice or a map.
func (e expression) elements() []ast.Expr {
	literal, ok := e.initial().(*ast.CompositeLit)
	if !ok {
		e.source.failf(e.beside, "%q is not a variable that is set to a slice or a map", e.code)
		return nil
	}
	return literal.Elts
}

// texts returns the strings of a slice, or the keys of a map, in the order of the code.
func (e expression) texts() (texts []string) {
	for _, element := range e.elements() {
		if entry, ok := element.(*ast.KeyValueExpr); ok {
			element = entry.Key
		}
		texts = append(texts, e.with(element).text())
	}
	return texts
}

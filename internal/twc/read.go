package twc

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
)

// reader gathers the objects of one file, and its faults.
type reader struct {
	manifests []*manifest
	faults    []error
	// bytes, values and objects say how much of the limits is used.
	bytes, values, objects int
}

var documentStart = regexp.MustCompile(`(?m)^(%YAML 1\.\d *$|---( |$))`)

// readFile splits and reads a file as kubectl does, so that "yes" and 0644 mean
// here what they meant to the controller.
func readFile(file File) ([]*manifest, []error) {
	refuse := func(line int, message string) ([]*manifest, []error) {
		return nil, []error{&api.FieldError{File: file.Name, Line: line, Message: message}}
	}
	if len(file.Data) > MaxFileBytes {
		return refuse(0, errTooLarge.Error())
	}
	text, fault := input.Text(file.Data)
	if fault != nil {
		return refuse(fault.Line, fault.Message)
	}
	if mostValues(text) > maxValues {
		return refuse(0, errTooLarge.Error())
	}
	documents := documentStart.Split(string(text), maxObjects+1)
	if len(documents) > maxObjects {
		return refuse(0, errTooMany.Error())
	}
	var r reader
	line := 1
	for _, document := range documents {
		if err := r.read(&manifest{file: file.Name, line: line}, []byte(document)); err != nil {
			r.faults = append(r.faults, err)
		}
		if r.spent() {
			break
		}
		line += strings.Count(document, "\n")
	}
	return r.manifests, r.faults
}

// spent reports whether a fault has been found after which to stop.
func (r *reader) spent() bool {
	return r.bytes > MaxFileBytes || r.values > maxValues || r.objects > maxObjects || len(r.faults) > maxFaults
}

func (r *reader) read(m *manifest, text []byte) error {
	nodes, fault := input.Parse(text, limits)
	switch {
	case fault != nil:
		m.line += fault.Line - 1
		return m.at("", "%s", fault.Message)
	case len(nodes) == 0:
		return nil
	case len(nodes) > 1:
		// The conversion would drop all but the first without a word.
		m.line += nodes[1].Line - 1
		return m.at("", "a second document starts here; put a line of --- before it")
	}
	m.node = nodes[0]
	prepare(m.node, m.line-1)
	m.line = m.node.Line
	plain, err := r.expand(m)
	if err != nil {
		return err
	}
	if m.text, err = toJSON(text, plain); err != nil {
		// The parser's words repeat the text, which may be a password.
		return m.at("", "not valid YAML: a key, a number, a tag (!name) or a merge (<<) in this document has no form in JSON; remove it or put it in quotes")
	}
	return r.open(m, 0)
}

// expand writes out the aliases of a document. The limits are for the whole file.
func (r *reader) expand(m *manifest) (*yaml.Node, error) {
	expander := input.Reader{Format: input.Format{Limits: limits, Kubernetes: true}, Bytes: r.bytes, Values: r.values}
	plain := expander.Expand(m.node, nil, 0)
	r.bytes, r.values = expander.Bytes, expander.Values
	if len(expander.Faults) > 0 {
		fault := expander.Faults[0]
		return nil, &api.FieldError{File: m.file, Line: fault.Line, Field: fault.Field, Message: fault.Message}
	}
	return plain, nil
}

// toJSON converts a document, of which it takes both the text and the tree.
func toJSON(text []byte, tree *yaml.Node) (_ []byte, err error) {
	if typed := input.Retype(tree, typeOf); typed != tree {
		if text, err = yaml.Marshal(typed); err != nil {
			return nil, err
		}
	} else if json.Valid(text) {
		return text, nil
	}
	return kyaml.YAMLToJSON(text)
}

// prepare moves a tree's lines down to where it is in its file. It also drops comments
// and anchors, and sets styles in which the tree is printed as it was read.
func prepare(n *yaml.Node, offset int) {
	n.Line += offset
	n.Anchor, n.HeadComment, n.LineComment, n.FootComment = "", "", "", ""
	switch {
	case n.Kind != yaml.ScalarNode:
		n.Style = yaml.FlowStyle
	case input.IsNull(n):
		n.Value = "null"
	case n.Style&^yaml.TaggedStyle != 0:
		n.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		prepare(child, offset)
	}
}

// open adds the manifest itself or, if it is a list, its items.
func (r *reader) open(m *manifest, depth int) error {
	if r.objects++; r.objects > maxObjects {
		return m.at("", "%v", errTooMany)
	}
	var items []json.RawMessage
	list := m.node
	if json.Unmarshal(m.text, &items) != nil {
		if err := m.decode(&m.header); err != nil && bytes.HasPrefix(bytes.TrimSpace(m.text), []byte("{")) {
			return err
		}
		if m.Kind == "" {
			return m.at("", "this is not a Kubernetes object, which has apiVersion and kind; give the controller's manifests")
		}
		if !strings.HasSuffix(m.Kind, "List") {
			r.manifests = append(r.manifests, m)
			return nil
		}
		var body struct {
			Items []json.RawMessage `json:"items"`
		}
		if err := m.decode(&body); err != nil {
			return err
		}
		items = body.Items
		list = input.Lookup(m.node, "items")
	}
	if len(items) > 0 && depth == maxListDepth {
		return m.at("", "%v", errListInList)
	}
	for i := 0; i < len(items) && !r.spent(); i++ {
		// The items have no nodes of their own if the list is an alias or was merged in.
		item := &manifest{file: m.file, text: items[i], node: &yaml.Node{Line: m.line}}
		if list != nil && i < len(list.Content) {
			item.node = list.Content[i]
		}
		item.line = item.node.Line
		if err := r.open(item, depth+1); err != nil {
			r.faults = append(r.faults, err)
		}
	}
	return nil
}

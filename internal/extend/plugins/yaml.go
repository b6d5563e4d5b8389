package plugins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

const maxNesting = 32

// decodeYAML returns the one document's top node. Nothing is ever expanded.
func decodeYAML(text []byte) (*yaml.Node, *Fault) {
	for i, line := range bytes.Split(text, []byte("\n")) {
		// The library gives these faults no line.
		if !utf8.Valid(line) || bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' }) {
			return nil, faultAt(i+1, "save the file as UTF-8", "this line is not UTF-8 text")
		}
	}
	var root, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, faultAt(1, "give it a name and a module, or remove it", "it is empty")
	} else if err != nil {
		return nil, syntaxFault(err)
	}
	switch err := decoder.Decode(&next); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return nil, syntaxFault(err)
	case !isNull(next.Content[0]):
		return nil, faultAt(next.Line, "give each tool a file of its own", "a second document begins")
	}
	return root.Content[0], checkTree(&root, 0)
}

func syntaxFault(err error) *Fault {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return faultAt(line, "near there, indent with spaces, close each bracket, and put text that has a colon in straight quotes", "it is not YAML: %s", parts[2])
}

func checkTree(node *yaml.Node, depth int) *Fault {
	switch {
	case node.Kind == yaml.AliasNode:
		return faultAt(node.Line, "write the value out", "aliases are not taken")
	case depth > maxNesting:
		return faultAt(node.Line, "flatten it", "it is nested more than %d deep", maxNesting)
	}
	for _, child := range node.Content {
		if fault := checkTree(child, depth+1); fault != nil {
			return fault
		}
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// reader takes values from nodes, and keeps the first fault.
type reader struct{ fault *Fault }

func (r *reader) failf(line int, fix, format string, args ...any) {
	r.fault = cmp.Or(r.fault, faultAt(line, fix, format, args...))
}

// each visits the keys that have a value, by their spelling in known.
func (r *reader) each(table *yaml.Node, what string, known []string, visit func(key string, line int, value *yaml.Node)) {
	if table.Kind != yaml.MappingNode {
		r.failf(table.Line, "write "+known[0]+", a colon, a space and its value", "%s must have keys and values", what)
		return
	}
	seen := map[int]bool{}
	for pair := range slices.Chunk(table.Content, 2) {
		key, value := pair[0], pair[1]
		index := slices.IndexFunc(known, func(name string) bool { return names.Fold(name) == names.Fold(key.Value) })
		switch {
		case index < 0 && r.fault == nil:
			r.failf(key.Line, names.Suggest(key.Value, known), "%s has no key %s", what, names.Quote(key.Value))
		case index < 0:
		case seen[index]:
			r.failf(key.Line, "keep one of them", "%s is there twice", known[index])
		case !isNull(value):
			visit(known[index], key.Line, value)
		}
		seen[index] = true
	}
}

func (r *reader) text(key string, value *yaml.Node) string {
	if value.Kind != yaml.ScalarNode {
		r.failf(value.Line, "write it as text, in quotes if it has a colon or a bracket", "%s is not text", key)
	}
	return strings.TrimSpace(value.Value)
}

func (r *reader) number(key string, value *yaml.Node, least, most int) int {
	number, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(value.Value), "_", ""))
	if err != nil || number < least || number > most {
		r.failf(value.Line, "write a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most)+", with no unit", "%s cannot be %s", key, names.Quote(value.Value))
	}
	return number
}

// list takes one word for a list of it.
func (r *reader) list(key string, value *yaml.Node) []*yaml.Node {
	items := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || strings.Contains(item.Value, "\x00") {
			r.failf(item.Line, "write it as [one, two]", "%s is not a list of words", key)
		}
	}
	return items
}

func (r *reader) json(key string, value *yaml.Node) (text json.RawMessage) {
	var decoded any
	err := value.Decode(&decoded)
	if err == nil {
		text, err = jsontext.Encode(decoded)
	}
	if err != nil {
		r.failf(value.Line, "give each key once, and as text", "%s cannot be JSON: %s", key, strings.Join(strings.Fields(err.Error()), " "))
	}
	return text
}

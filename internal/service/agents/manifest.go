package agents

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxManifest = 32 << 10
	maxNesting  = 16
	maxKeys     = 256
)

// manifest is another project's description of an agent.
type manifest struct {
	profile
	// ignored are its keys and tables that mean nothing here.
	ignored []string
}

// parseTOML reads LoopForge's manifest.
func parseTOML(text string) (manifest, error) {
	f := fields{argument: "manifest_toml"}
	var document map[string]any
	if len(text) > maxManifest {
		return manifest{}, f.tooLarge(text)
	}
	if err := toml.Unmarshal(plaintext.Clean([]byte(text)), &document); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := located.Position()
			cause = fmt.Sprintf("line %d: %s", line, cause)
		}
		return manifest{}, f.failure(`write TOML such as name = "helper"; YAML goes in manifest`, "%s", cause)
	}
	f.load(document)
	return f.finish(profile{
		Name: f.text("name"), Instructions: cmp.Or(f.text("model.system_prompt"), f.text("system_prompt")),
		Model: f.text("model.model"), Tools: f.list("capabilities.tools", "tools"),
	})
}

// parseRunefile reads Rune's manifest.
func parseRunefile(text string) (manifest, error) {
	f := fields{argument: "manifest"}
	if len(text) > maxManifest {
		return manifest{}, f.tooLarge(text)
	}
	document, err := decodeYAML(plaintext.Clean([]byte(text)))
	if err != nil {
		return manifest{}, f.failure("write YAML with the keys name, instructions and toolset; TOML goes in manifest_toml",
			"%s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	f.load(document)
	model := cmp.Or(f.text("default_model"), "default")
	if model = cmp.Or(f.text("models.model_mapping."+strings.ToLower(model)), model); strings.EqualFold(model, "default") {
		model = ""
	}
	return f.finish(profile{
		Name: f.text("name"), Instructions: f.text("instructions"), Model: model, MaxRounds: f.count("max_steps"),
		Tools: append(toolset{}, f.list("toolset")...), // in Rune, no toolset means no tools
	})
}

// decodeYAML looks at the tree before it builds any value, so nothing is ever expanded.
func decodeYAML(text []byte) (document map[string]any, err error) {
	var root, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(root.Content) == 0 || root.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("it has no keys")
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) && (err != nil || next.Content[0].Tag != "!!null") {
		return nil, cmp.Or(err, fmt.Errorf("line %d: a second document begins", next.Line))
	}
	if err := checkTree(&root, 0); err != nil {
		return nil, err
	}
	err = root.Decode(&document)
	return document, err
}

func checkTree(node *yaml.Node, depth int) error {
	switch {
	case node.Kind == yaml.AliasNode:
		return fmt.Errorf("line %d: aliases are not taken, so write the value out", node.Line)
	case depth > maxNesting:
		return fmt.Errorf("line %d: it is nested more than %d deep", node.Line, maxNesting)
	case len(node.Content) > 2*maxKeys:
		return fmt.Errorf("line %d: there are too many entries", node.Line)
	case node.Kind == yaml.ScalarNode && node.Tag != "!!null":
		node.Tag = "!!str" // so that the name 007 is not 7, and every key is text
	}
	for _, child := range node.Content {
		if err := checkTree(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// fields are a manifest's values that have not been read yet, by their dotted keys in
// lower case. The first fault is kept for finish.
type fields struct {
	argument string
	values   map[string]any
	err      error
}

func (f *fields) failure(fix, format string, args ...any) error {
	return tools.Errorf(tools.InvalidArgs, "%s: %s", f.argument, fmt.Sprintf(format, args...)).WithHint("%s", fix)
}

func (f *fields) fault(fix, format string, args ...any) {
	f.err = cmp.Or(f.err, f.failure(fix, format, args...))
}

func (f *fields) tooLarge(text string) error {
	return tools.Errorf(tools.TooLarge, "%s is %d bytes, and the limit is %d", f.argument, len(text), maxManifest).
		WithHint("keep its name, instructions and tools")
}

func (f *fields) load(document map[string]any) {
	f.values = map[string]any{}
	f.refuseServers(document)
	f.flatten("", document, 0)
}

// refuseServers does not just ignore a key, because the call would be stored with it.
func (f *fields) refuseServers(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			f.refuseServers(item)
		}
	case map[string]any:
		for name, item := range value {
			if slices.Contains([]string{"apikey", "baseurl"}, names.Fold(name)) && item != nil && item != "" {
				f.fault("put the server under [[agents]] in config.toml, and name its model here", "api_key and base_url are not taken")
			}
			f.refuseServers(item)
		}
	}
}

func (f *fields) flatten(prefix string, table map[string]any, depth int) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		value, key := table[name], prefix+strings.ToLower(name)
		inner, isTable := value.(map[string]any)
		_, repeated := f.values[key]
		switch {
		case repeated:
			f.fault("keep one of them", "%s is there twice", names.Quote(key))
		case len(f.values) == maxKeys || depth == maxNesting:
			f.fault("keep its name, instructions and tools", "it has more than %d keys, or they are nested more than %d deep", maxKeys, maxNesting)
		case isTable:
			f.flatten(key+".", inner, depth+1)
		default:
			f.values[key] = value
		}
	}
}

// take refuses a table, lest a misshapen list of tools pass for no limit.
func (f *fields) take(key string) any {
	for other := range f.values {
		if strings.HasPrefix(other, key+".") {
			f.fault("write its value after it", "%s cannot be a table", names.Quote(key))
		}
	}
	defer delete(f.values, key)
	return f.values[key]
}

func (f *fields) text(key string) string {
	value := f.take(key)
	text, ok := value.(string)
	if !ok && value != nil {
		f.fault("write it as text in quotes", "%s is not text", names.Quote(key))
	}
	return strings.TrimSpace(text)
}

func (f *fields) count(key string) int {
	text := f.text(key)
	count, err := strconv.Atoi(text)
	if text != "" && (err != nil || count < 1) {
		f.fault("use a whole number from 1", "%s cannot be %s", key, names.Quote(text))
	}
	return count
}

// list reads the first of the keys that is there, and is nil if none is.
func (f *fields) list(keys ...string) toolset {
	for _, key := range keys {
		value := f.take(key)
		if value == nil {
			continue
		}
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		list := toolset{}
		for _, item := range items {
			name, ok := item.(string)
			if !ok {
				f.fault(`write it as ["file_read", "hardware_*"]`, "%s is not a list of names", key)
			}
			list = append(list, name)
		}
		return list
	}
	return nil
}

func (f *fields) finish(p profile) (manifest, error) {
	if p.Name == "" && p.Instructions == "" {
		f.fault("check that it is an agent's manifest", "it has neither a name nor instructions")
	}
	return manifest{p, slices.Sorted(maps.Keys(f.values))}, f.err
}

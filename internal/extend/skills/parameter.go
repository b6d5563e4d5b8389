package skills

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxValue keeps an argument well within Linux's 128 KiB for one.
const maxValue = 32 << 10

// parameter is one argument of a skill's tool.
type parameter struct {
	name, description string
	// kind is a JSON type. Empty is text, for which a number will do too.
	kind     string
	optional bool
	fallback string
	choices  []string
}

// freeText is false of a number, and of a word from the author's own list, which are safe wherever they stand.
func (p parameter) freeText() bool { return p.kind == "" && p.choices == nil }

type parameters []parameter

func (p parameters) find(name string) int {
	return slices.IndexFunc(p, func(one parameter) bool { return one.name == name })
}

// readParameters takes name = "description", name = { ... } or a list of tables with names.
func (s *skill) readParameters(args field) (declared parameters) {
	add := func(name string, entry field) {
		p := parameter{name: name}
		if entry.entries() == nil {
			p.description = plaintext.OneLine(entry.text())
			declared = append(declared, p)
			return
		}
		p.description, p.fallback = plaintext.OneLine(entry.at("description").text()), entry.at("default").text()
		p.optional = !entry.at("required").flag(true) || entry.at("default").value != nil
		s.noteTypos(entry, "name description type enum default required")
		switch kind := strings.ToLower(entry.at("type").text()); kind {
		case "", "string":
		case "integer", "number", "boolean":
			p.kind = kind
		default:
			entry.at("type").fail("use string, integer, number or boolean", "the type cannot be %s", names.Quote(kind))
		}
		for _, choice := range entry.at("enum").list() {
			if p.choices = append(p.choices, choice.text()); p.check(choice.text()) != nil {
				choice.fail("correct the enum or the type", "%v", p.check(choice.text()))
			}
		}
		if err := p.check(p.fallback); p.fallback != "" && err != nil {
			entry.at("default").fail("correct the default", "%v", err)
		}
		declared = append(declared, p)
	}
	if table := args.entries(); table != nil {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			add(name, args.child(name, table[name]))
		}
		return declared
	}
	for _, entry := range args.list() {
		add(entry.at("name").text(), entry)
	}
	return declared
}

func (p parameter) check(value string) error {
	refuse := func(wanted string) error {
		return tools.Errorf(tools.InvalidArgs, "argument %q must be %s, got %s", p.name, wanted, names.Quote(value))
	}
	_, notInteger := strconv.ParseInt(value, 10, 64)
	_, notNumber := strconv.ParseFloat(value, 64)
	switch {
	case len(value) > maxValue:
		return tools.Errorf(tools.TooLarge, "argument %q is %d bytes, and the limit is %d", p.name, len(value), maxValue).
			WithHint("put the data in a workspace file")
	case strings.ContainsRune(value, 0):
		return refuse("text with no NUL character")
	case p.kind == "integer" && notInteger != nil:
		return refuse("a whole number")
	case p.kind == "number" && (notNumber != nil || !json.Valid([]byte(value))):
		return refuse("a number")
	case p.kind == "boolean" && value != "true" && value != "false":
		return refuse("true or false")
	case p.choices != nil && !slices.Contains(p.choices, value):
		return refuse("one of " + strings.Join(p.choices, ", "))
	}
	return nil
}

// values gives each parameter's text, from arguments that have passed the schema.
func (p parameters) values(args json.RawMessage) (map[string]string, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(args, &given); err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, one := range p {
		raw, isGiven := given[one.name]
		if values[one.name] = one.fallback; !isGiven {
			continue
		}
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // what is not a string stays as it was written
		if err := one.check(text); err != nil {
			return nil, err
		}
		values[one.name] = text
	}
	return values, nil
}

// adapt drops nulls, and takes any other value for text where text is wanted.
func (p parameters) adapt(args map[string]any) error {
	for _, one := range p {
		switch value := args[one.name].(type) {
		case nil:
			delete(args, one.name)
		case string:
		default:
			if one.kind == "" {
				args[one.name] = string(jsontext.Of(value))
			}
		}
	}
	return nil
}

func (p parameters) schema() json.RawMessage {
	properties, required := map[string]any{}, []string{}
	for _, one := range p {
		property := map[string]any{"type": cmp.Or(one.kind, "string")}
		description := one.description
		if one.choices != nil && one.kind == "" {
			property["enum"] = one.choices
		} else if one.choices != nil {
			description = strings.TrimSpace(fmt.Sprintf("%s (one of %s)", description, strings.Join(one.choices, ", ")))
		}
		if one.fallback != "" {
			description = strings.TrimSpace(fmt.Sprintf("%s (default %s)", description, one.fallback))
		}
		if description != "" {
			property["description"] = description
		}
		if properties[one.name] = property; !one.optional {
			required = append(required, one.name)
		}
	}
	return jsontext.Of(map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

var placeholderPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{\{ *([A-Za-z_][\w-]*) *\}\}|\$?\{([A-Za-z_][\w-]*)\}`)
})

// fill replaces each {{name}} in a template. {name} and ${name} have other meanings too,
// so they count only if the name is known.
func fill(template string, known func(name string) bool, with func(name string) string) string {
	return placeholderPattern().ReplaceAllStringFunc(template, func(match string) string {
		name := strings.Trim(match, "${} ")
		if strings.HasPrefix(match, "{{") || known(name) {
			return with(name)
		}
		return match
	})
}

// use adds a parameter, as it was declared if it was, and returns its index.
func (p *parameters) use(name string, declared parameters) int {
	if p.find(name) < 0 {
		one := parameter{name: name}
		if i := declared.find(name); i >= 0 {
			one = declared[i]
		}
		*p = append(*p, one)
	}
	return p.find(name)
}

func badTemplate(fix, format string, args ...any) error {
	return tools.Errorf(tools.InvalidArgs, format, args...).WithHint("%s", fix)
}

package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// slim leaves out of a schema what only a validator needs: the gate tells a model when
// it oversteps a bound. Unless only is nil, the optional arguments that it does not
// name go too. described keeps the descriptions.
func slim(schema json.RawMessage, only []string, described bool) json.RawMessage {
	whole, kept := parseObject(schema), object{}
	for _, m := range whole {
		switch m.key {
		case "type":
			// Many servers take one type only, and the gate takes a number written as text.
			kept = kept.with(m.key, itemsOf(m.value)[0])
		case "properties":
			properties := object{}
			for _, property := range parseObject(m.value) {
				if only == nil || slices.Contains(only, property.key) || slices.Contains(whole.strings("required"), property.key) {
					properties = properties.with(property.key, slim(property.value, nil, described))
				}
			}
			kept = kept.with(m.key, properties)
		case "items":
			kept = kept.with(m.key, slim(m.value, nil, described))
		case "enum", "required":
			kept = append(kept, m)
		case "description", "default", "contentEncoding":
			if described {
				kept = append(kept, m)
			}
		case "maximum":
			if described && whole.get("description", "default") == nil { // nothing else gives the scale
				kept = append(kept, m)
			}
		}
	}
	return encode(kept)
}

// toolSize is about what a tool adds to a request, in bytes.
func toolSize(tool tools.Info) int {
	const wrapping = len(`{"type":"function","function":{"name":"","description":"","parameters":}},`)
	return wrapping + len(tool.Name) + len(tool.Description) + len(tool.Parameters)
}

// signature is a tool on one line, for a model that gets no schemas.
func signature(tool tools.Info) string {
	return tool.Name + "(" + argumentsOf(parseObject(tool.Parameters)) + ") " + tool.Description
}

func argumentsOf(schema object) string {
	var arguments []string
	required := 0 // which go first, or a small model stops before it gets to them
	for _, property := range parseObject(schema.get("properties")) {
		argument, about, place := property.key, parseObject(property.value), required
		if slices.Contains(schema.strings("required"), argument) {
			required++
		} else {
			argument, place = argument+"?", len(arguments)
		}
		if kind := kindOf(about); kind != "string" {
			argument += ": " + kind
		}
		if fallback := about.text("default"); fallback != "" {
			argument += " = " + fallback
		}
		if description := about.text("description"); description != "" {
			argument += " [" + description + "]"
		}
		arguments = slices.Insert(arguments, place, argument)
	}
	return strings.Join(arguments, ", ")
}

func kindOf(schema object) string {
	switch {
	case schema.get("enum") != nil:
		return strings.NewReplacer(`"`, "", "[", "", "]", "", ",", "|").Replace(schema.text("enum"))
	case schema.get("items") != nil:
		return "list of " + kindOf(parseObject(schema.get("items")))
	case schema.get("properties") != nil:
		return "{" + argumentsOf(schema) + "}"
	case schema.get("maximum") != nil:
		return schema.text("type") + " up to " + schema.text("maximum")
	}
	return cmp.Or(schema.text("type"), "any")
}

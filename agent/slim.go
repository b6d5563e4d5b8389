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
	whole := parseObject(schema)
	kept := make(object, 0, len(whole))
	for _, m := range whole {
		keep := true
		switch m.key {
		case "type":
			// Many servers take one type only, and the gate takes a number written as text.
			if m.value[0] != '"' {
				types := itemsOf(m.value)
				if keep = len(types) > 0; keep {
					m.value = types[0]
				}
			}
		case "properties":
			properties := parseObject(m.value)
			if only != nil {
				shown := append(whole.strings("required"), only...)
				properties = slices.DeleteFunc(properties, func(property member) bool { return !slices.Contains(shown, property.key) })
			}
			for i := range properties {
				properties[i].value = slim(properties[i].value, nil, described)
			}
			m.value = properties.json()
		case "items":
			m.value = slim(m.value, nil, described)
		case "enum", "required":
		case "description", "default", "contentEncoding":
			keep = described
		case "maximum":
			keep = described && whole.get("description", "default") == nil // nothing else gives the scale
		default:
			keep = false
		}
		if keep {
			kept = append(kept, m)
		}
	}
	return kept.json()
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

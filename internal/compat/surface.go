package compat

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Tool gives a tool's names, classes and arguments.
func Tool(tool tools.Info) ([]string, error) {
	subject := "tool " + tool.Name
	var schema map[string]any
	if err := json.Unmarshal(tool.Parameters, &schema); err != nil {
		return nil, err
	}
	facts := schemaFacts(subject, schema)
	for _, alias := range tool.Aliases {
		facts = append(facts, subject+" alias "+alias)
	}
	for _, class := range tool.Risk {
		facts = append(facts, demand(subject, "class", class))
	}
	for _, argument := range tool.Grants {
		facts = append(facts, demand(subject, "grant", argument))
	}
	return facts, nil
}

func schemaFacts(subject string, schema map[string]any) []string {
	facts := []string{subject}
	for key, value := range schema {
		switch inner, _ := value.(map[string]any); key {
		case "description":
		case "properties":
			for name, property := range inner {
				described, _ := property.(map[string]any)
				facts = append(facts, schemaFacts(subject+"."+name, described)...)
			}
		case "items", "additionalProperties":
			if inner != nil {
				facts = append(facts, schemaFacts(subject+"[]", inner)...)
			}
		case "required":
			for _, name := range value.([]any) {
				facts = append(facts, demand(subject, key, name))
			}
		case "default":
			facts = append(facts, subject+" default "+text(value))
		default:
			facts = append(facts, demand(subject, key, value))
		}
	}
	return facts
}

func text(value any) string {
	switch value := value.(type) {
	case float64:
		encoded, _ := json.Marshal(value) // it came from JSON
		return string(encoded)
	case []any:
		var choices []string
		for _, choice := range value {
			choices = append(choices, text(choice))
		}
		return strings.Join(choices, "|")
	}
	return fmt.Sprint(value)
}

// Command gives a command's names and flags, and those of the commands below it.
func Command(command *cobra.Command) []string {
	subject := "command " + command.CommandPath()
	facts := []string{subject}
	for _, alias := range command.Aliases {
		facts = append(facts, subject+" alias "+alias)
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		name := subject + " --" + flag.Name
		facts = append(facts, fmt.Sprintf("%s %s default %q", name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			facts = append(facts, name+" alias -"+flag.Shorthand)
		}
	})
	for _, child := range command.Commands() {
		facts = append(facts, Command(child)...)
	}
	return facts
}

// Settings gives the keys of a TOML file that is read into goType. subject leads each.
func Settings(subject string, goType reflect.Type) (facts []string) {
	switch goType.Kind() {
	case reflect.Pointer:
		return Settings(subject, goType.Elem())
	case reflect.Slice:
		return Settings(subject+"[]", goType.Elem())
	case reflect.Map:
		return Settings(subject+".*", goType.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(goType) {
			if name := field.Tag.Get("toml"); name != "" {
				facts = append(facts, Settings(subject+"."+name, field.Type)...)
			}
		}
		return facts
	}
	kind := goType.Kind().String()
	if goType.String() == "time.Duration" {
		kind = "duration"
	} else if reflect.Zero(goType).CanInt() || reflect.Zero(goType).CanUint() {
		kind = "number"
	}
	return []string{subject + " " + kind}
}

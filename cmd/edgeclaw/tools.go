package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) toolsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "tools [NAME]", Short: "List the tools, or show one tool's help", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			if err := c.connect(); err != nil {
				return err
			}
			list, err := c.client.AllTools(command.Context())
			switch {
			case err != nil:
				return err
			case len(words) == 1:
				return c.printTool(list, words[0])
			case c.json:
				return c.printJSON(list)
			}
			var rows table
			rows.add("TOOL", "RISK", "WHAT IT DOES")
			for _, tool := range list {
				if !tool.Enabled {
					tool.Description = "(off: " + tool.Reason.Message + ")"
				}
				rows.add(tool.Name, risk(tool), plaintext.Fit(tool.Description, 200))
			}
			c.printTable(rows)
			return nil
		},
	}
}

func risk(tool tools.Info) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(tool.Risk), "[]"), " ", ",")
}

func (c *cli) printTool(list []tools.Info, name string) error {
	var known []string
	for _, tool := range list {
		known = append(known, tool.Name)
		if tool.Name != name && !slices.Contains(tool.Aliases, strings.Replace(name, "rune__", "rune@", 1)) {
			continue
		}
		if c.json {
			return c.printJSON(tool)
		}
		return c.printHelp(tool)
	}
	return tools.Errorf(tools.UnknownTool, "there is no tool named %s", names.Quote(name)).WithHint("%s", names.Suggest(name, known))
}

func (c *cli) printHelp(tool tools.Info) error {
	var schema struct {
		Required   []string
		Properties map[string]struct {
			Type        any
			Description string
			Enum        []any
			AnyOf       []struct{ Type any }
			Default     json.RawMessage
		}
	}
	if err := json.Unmarshal(tool.Parameters, &schema); err != nil {
		return err
	}
	fmt.Fprintf(&c.out, "%s: %s\n\nRisk: %s\n", tool.Name, tty.Printable(tool.Description), risk(tool))
	if len(tool.Aliases) > 0 {
		fmt.Fprintln(&c.out, "Also called:", strings.Join(tool.Aliases, ", "))
	}
	if !tool.Enabled {
		fmt.Fprintf(&c.out, "Switched off: %s; %s\n", tool.Reason.Message, tool.Reason.Hint)
	}
	var rows table
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		property, note := schema.Properties[name], ""
		if slices.Contains(schema.Required, name) {
			note = "required"
		} else if property.Default != nil {
			note = "default " + string(property.Default)
		}
		var types []any
		for _, choice := range property.AnyOf {
			types = append(types, cmp.Or(alternatives(choice.Type), "any"))
		}
		rows.add("  "+name, cmp.Or(alternatives(property.Enum), alternatives(property.Type), alternatives(types), "any"), note, property.Description)
	}
	if len(rows) > 0 {
		fmt.Fprintln(&c.out, "\nArguments:")
		c.printTable(rows)
	}
	return nil
}

// alternatives words a schema's one value, or its list of them.
func alternatives(value any) string {
	list, isList := value.([]any)
	if !isList && value != nil {
		return fmt.Sprint(value)
	}
	var words []string
	for _, item := range list {
		words = append(words, fmt.Sprint(item))
	}
	return strings.Join(words, "|")
}

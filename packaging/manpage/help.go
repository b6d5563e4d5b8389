package main

import (
	"errors"
	"fmt"
	"strings"
)

// help is what cobra prints for --help.
type help struct {
	description string
	usages      []string
	aliases     string
	examples    []string
	children    []string
	options     []option
}

type option struct{ spelling, meaning string }

func parseHelp(text string) (help, error) {
	description, rest, found := strings.Cut(text, "\nUsage:\n")
	if !found {
		return help{}, errors.New("it has no usage")
	}
	h := help{description: strings.TrimSpace(description)}
	section := "Usage:"
	for line := range strings.SplitSeq(rest, "\n") {
		entry := strings.TrimSpace(line)
		switch {
		case entry == "", strings.HasPrefix(line, `Use "`):
			continue
		case line[0] != ' ':
			section = line
			continue
		}
		name, meaning, _ := strings.Cut(entry, "  ")
		switch section {
		case "Usage:":
			h.usages = append(h.usages, strings.TrimSuffix(entry, " [flags]"))
		case "Aliases:":
			_, h.aliases, _ = strings.Cut(entry, ", ")
		case "Examples:":
			h.examples = append(h.examples, strings.TrimPrefix(line, "  "))
		case "Available Commands:":
			if child := strings.Fields(entry)[0]; child != "help" {
				h.children = append(h.children, child)
			}
		case "Flags:":
			if entry[0] != '-' && len(h.options) > 0 {
				h.options[len(h.options)-1].meaning += " " + entry
			} else if name != "-h, --help" {
				h.options = append(h.options, option{name, strings.TrimSpace(meaning)})
			}
		case "Global Flags:": // they stand once, with the command that declares them
		default:
			return help{}, fmt.Errorf("the section %q is unknown", section)
		}
	}
	return h, nil
}

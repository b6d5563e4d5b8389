package main

import (
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// withAdvice fits a failure to the command that met it, and to this host's daemon unless
// it is about another's. A script gets the tool's own words.
func (c *cli) withAdvice(command *cobra.Command, err error) *tools.Error {
	failure := *tools.AsError(err)
	if home, _ := config.FindHome(); c.device == "" && c.operator == nil {
		failure.Hint = home.Advice(failure.Hint)
	}
	if !c.json {
		failure.Message, failure.Hint = asFlag(command, failure.Message), c.asCommands(asFlags(command, failure.Hint))
	}
	return &failure
}

func flagFor(command *cobra.Command, argument string) string {
	name := strings.ReplaceAll(argument, "_", "-")
	for _, name := range []string{name, strings.TrimSuffix(name, "-seconds")} {
		if command.LocalNonPersistentFlags().Lookup(name) != nil {
			return "--" + name
		}
	}
	return ""
}

// asFlag rewrites the gate's `TOOL: argument "NAME" must be …`.
func asFlag(command *cobra.Command, message string) string {
	if parts := regexp.MustCompile(`^\w+: argument "(\w+)"( .*)`).FindStringSubmatch(message); parts != nil && flagFor(command, parts[1]) != "" {
		return flagFor(command, parts[1]) + parts[2]
	}
	return message
}

// asFlags rewrites the arguments in a hint, which are in double quotes. It leaves one that
// quotes anything else, such as a near miss, a setting's values or some JSON.
func asFlags(command *cobra.Command, hint string) string {
	parts := strings.Split(hint, `"`)
	for i := 1; i < len(parts); i += 2 {
		if parts[i] = flagFor(command, parts[i]); parts[i] == "" || strings.HasPrefix(hint, "did you mean") {
			return hint
		}
	}
	return strings.Join(parts, "")
}

// asCommands rewrites a hint that starts with a tool for which there is a command.
func (c *cli) asCommands(hint string) string {
	tool, rest, _ := strings.Cut(hint, " ")
	words := map[string]string{
		"peripheral_list": "peripheral list", "hardware_flash_history": "peripheral history", "cron_list": "cron list",
	}[tool]
	if words == "" {
		return hint
	}
	return c.again(words) + " " + rest
}

// explainFlag words a value that a flag refuses, which pflag leaves to package strconv.
func explainFlag(command *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag := invalid.GetFlag()
	wanted := map[string]string{"bool": "true or false", "int": "a whole number", secondsType: "a time, such as 90, 90s or 5m"}[flag.Value.Type()]
	if wanted == "" {
		return err
	}
	return usagef("--%s must be %s, got %s", flag.Name, wanted, names.Quote(invalid.GetValue())).WithHint("see `%s --help`", command.CommandPath())
}

package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/client"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

// remoteCommands act only through tool calls, which --device sends elsewhere. A
// command that is not named here refuses the flag, so that none acts on this host by mistake.
func remoteCommands() []string {
	return []string{
		"call", "tools", "status", "doctor", "version", "mcp",
		"agent", "agent sessions", "agent forget",
		"hardware discover", "hardware info", "hardware map", "hardware read", "hardware diagnose", "hardware reset", "hardware power", "hardware values",
		"peripheral list", "peripheral flash", "peripheral rollback", "peripheral history", "peripheral monitor", "peripheral test",
		"cron add", "cron update", "cron list", "cron pause", "cron resume", "cron remove", "cron run", "cron runs",
		"channel status", "channel drain", "channel dead", "channel retry", "channel drop",
		"approvals", "approvals list", "approvals show",
		"skills list", "skills show", "skills search", "skills install", "skills update", "skills remove", "skills deps",
		"state status",
	}
}

// whyLocal gives the reason for which a command refuses --device, and the way to do it.
func whyLocal(name, device string) (reason, way string) {
	there := "log in to " + device + ", and run it there"
	group, _, _ := strings.Cut(name, " ")
	switch {
	case slices.Contains([]string{"run", "cron worker", "channel worker"}, name):
		return "it is a process of the host that it is started on", there
	case name == "demo":
		return "it plays on a simulated board of this host", "leave out --device"
	case slices.Contains([]string{"init", "peripheral add", "peripheral remove"}, name):
		return "it edits the config, and whoever may do that may do anything", there
	case name == "peripheral lease":
		return "it gives a port to a program on the board's own host", there
	case name == "approvals approve" || name == "approvals deny":
		return "whoever sends commands must not also approve them", there + "; or publish to its approve topic, if its [approvals] has mqtt = true"
	case group == "state":
		return "the state holds every caller's data, so it is for the host's own command line", there
	case group == "keys":
		return "it works on this host's own files", "leave out --device, or " + there
	case group == "fleet":
		return "it chooses its devices itself", "see `edgeclaw " + name + " --help`"
	case group == "completion":
		return "it prints a script for this host's shell", "leave out --device"
	}
	return "", there
}

// checkDevice runs before every command.
func (c *cli) checkDevice(command *cobra.Command) error {
	if !command.Root().PersistentFlags().Changed("device") {
		return nil
	}
	// An empty name is a script's unset variable, and must not come to mean this host.
	if err := names.CheckDevice(c.device); err != nil {
		hint := "give a name from `edgeclaw fleet list`"
		if strings.HasPrefix(c.device, "/") {
			hint += "; a board's port comes from config.toml"
		} else if strings.ContainsAny(c.device, "@,") {
			hint += "; for several, see `edgeclaw fleet --help`"
		}
		return usagef("--device: %v", err).WithHint("%s", hint)
	}
	c.out.distrust = true
	name := strings.TrimPrefix(command.CommandPath(), "edgeclaw ")
	if onlyHelps := command.HasSubCommands() || name == "help" || name == cobra.ShellCompRequestCmd; onlyHelps || slices.Contains(remoteCommands(), name) {
		return nil
	}
	reason, way := whyLocal(name, c.device)
	return usagef("%s", strings.TrimSuffix(name+" cannot be run with --device: "+reason, ": ")).WithHint("%s", way)
}

// again is a command line that the person can run next, on the same device.
func (c *cli) again(words string) string {
	if c.device != "" {
		words += " --device " + c.device
	}
	return "`edgeclaw " + words + "`"
}

func addDebugDataFlag(command *cobra.Command) {
	command.Flags().Bool(strings.ReplaceAll(client.DebugData, "_", "-"), false, "with --device, also send an ELF file's debug data, to read variables by name")
}

// openOperator connects to the broker as [fleet] says, once. main closes the connection.
func (c *cli) openOperator(ctx context.Context) (*app.Operator, error) {
	c.opening.Lock()
	defer c.opening.Unlock()
	if c.operator != nil {
		return c.operator, nil
	}
	settings, err := c.loadConfig()
	if err != nil {
		return nil, err
	}
	c.operator, err = app.OpenOperator(ctx, settings, c.terminal.note)
	return c.operator, err
}

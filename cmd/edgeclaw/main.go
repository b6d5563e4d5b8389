// Edgeclaw gives an AI agent, and the person behind it, safe hands on
// microcontroller boards. Run it with no arguments for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// These are for peripheral test.
	exitTestFailed   = 3
	exitTestTimedOut = 4
)

// exitStatus is another program's, which has said all that there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	c := &cli{terminal: newTerminal()}
	ctx := context.Background()
	if !slices.Equal(os.Args[1:], []string{"version"}) { // catching signals takes two threads, and it has nothing to finish
		ctx = c.contextUntilSignal()
	}
	command, err := c.rootCommand(os.Args[1:]...).ExecuteContextC(ctx)
	if err != nil && !c.started {
		// A flag before --json may have stopped the parsing.
		c.json = c.json || wantsJSON(os.Args[1:])
		if _, explained := errors.AsType[*tools.Error](err); !explained {
			err = usagef("%v", err).WithHint("see `%s --help`", command.CommandPath())
		}
	}
	if c.operator != nil {
		c.operator.Close()
	}
	if c.client != nil {
		if closeErr := c.client.Close(); err == nil {
			err = closeErr
		}
	}
	if status, passedOn := errors.AsType[exitStatus](err); passedOn {
		os.Exit(int(status))
	}
	if err = cmp.Or(err, c.out.err); err != nil {
		c.printFailure(c.withAdvice(command, err))
		os.Exit(exitCode(err))
	}
}

// commands are the top-level ones that a command line can reach. If its first word names
// one, the rest are not built, since the daemon would keep them for life.
func (c *cli) commands(words []string) (commands []*cobra.Command) {
	for name, build := range map[string]func(*cli) *cobra.Command{
		"run": (*cli).runCommand, "demo": (*cli).demoCommand, "call": (*cli).callCommand, "tools": (*cli).toolsCommand,
		"agent": (*cli).agentCommand, "hardware": (*cli).hardwareCommand, "peripheral": (*cli).peripheralCommand,
		"cron": (*cli).cronCommand, "channel": (*cli).channelCommand, "approvals": (*cli).approvalsCommand,
		"state": (*cli).stateCommand, "fleet": (*cli).fleetCommand, "keys": (*cli).keysCommand, "skills": (*cli).skillsCommand,
		"mcp": (*cli).mcpCommand, "init": (*cli).initCommand, "status": (*cli).statusCommand, "doctor": (*cli).doctorCommand,
		"version": (*cli).versionCommand,
	} {
		if len(words) == 0 || words[0] == name {
			commands = append(commands, build(c))
		}
	}
	if commands == nil {
		return c.commands(nil)
	}
	return commands
}

func (c *cli) rootCommand(words ...string) *cobra.Command {
	root := group("edgeclaw", "Safe hands on microcontroller boards, for an AI agent and the person behind it", c.commands(words)...)
	root.Long = root.Short + ".\n\nTry `edgeclaw demo` first. Config and state are in $EDGECLAW_HOME, by default ~/.edgeclaw,\nor /var/lib/edgeclaw where the package is installed.\n" +
		"Exit status: 0 done, 1 the operation failed, 2 bad usage or config; 3 and 4: peripheral test failed, or timed out."
	root.Flags().Bool("version", false, "the same as the version command")
	showHelp := root.RunE
	root.RunE = func(command *cobra.Command, args []string) error {
		if command.Flags().Changed("version") {
			return c.printVersion(command, args)
		}
		return showHelp(command, args)
	}
	root.CompletionOptions.DisableDefaultCmd = len(root.Commands()) == 1
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = root.Args, showHelp
	}
	root.SetFlagErrorFunc(explainFlag)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		c.started = true
		return c.checkDevice(command)
	}
	root.PersistentFlags().StringVar(&c.device, "device", "", "run the command on the edgeclaw called `NAME`, through the broker")
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON, for scripts")
	root.PersistentFlags().StringVar(&c.configPath, "config", "", "read `FILE` in place of config.toml in $EDGECLAW_HOME")
	return root
}

// group is a command that only holds others. Cobra alone would answer a
// mistyped one with help and status 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: short,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var known []string
			for _, child := range command.Commands() {
				known = append(known, child.Name())
			}
			return usagef("%s has no command %s", command.CommandPath(), names.Quote(args[0])).WithHint("%s", names.Suggest(args[0], known))
		},
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	parent.AddCommand(commands...)
	return parent
}

// takes checks the number of arguments. most is -1 for any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("too few arguments").WithHint("usage: %s", command.UseLine())
		case most >= 0 && len(args) > most:
			return usagef("unexpected argument %s", names.Quote(args[most])).WithHint("usage: %s", command.UseLine())
		}
		return nil
	}
}

func usagef(format string, args ...any) *tools.Error {
	return tools.Errorf(tools.BadRequest, format, args...)
}

func exitCode(err error) int {
	switch tools.AsError(err).Code {
	case tools.BadRequest, tools.UnknownTool, tools.InvalidArgs, config.BadConfig:
		return exitUsage
	case peripherals.TestFailed:
		return exitTestFailed
	case peripherals.TestTimedOut:
		return exitTestTimedOut
	}
	return exitFailed
}

// Edgeclaw gives an AI agent, and the person behind it, safe hands on
// microcontroller boards. Run it with no arguments for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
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
	command, err := c.rootCommand().ExecuteContextC(c.contextUntilSignal())
	if err != nil && !c.started {
		// A flag before --json may have stopped the parsing.
		c.json = c.json || wantsJSON(os.Args[1:])
		if _, explained := errors.AsType[*tools.Error](err); !explained {
			err = usagef("%v", err).WithHint("see `%s --help`", command.CommandPath())
		}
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
		c.printFailure(tools.AsError(err))
		os.Exit(exitCode(err))
	}
}

func (c *cli) rootCommand() *cobra.Command {
	root := group("edgeclaw", "Safe hands on microcontroller boards, for an AI agent and the person behind it",
		c.runCommand(), c.demoCommand(), c.callCommand(), c.toolsCommand(), c.agentCommand(),
		c.hardwareCommand(), c.peripheralCommand(), c.cronCommand(), c.channelCommand(), c.approvalsCommand(), c.stateCommand(),
		c.versionCommand())
	root.Long = root.Short + ".\n\nTry `edgeclaw demo` first. Config and state are in $EDGECLAW_HOME, by default ~/.edgeclaw.\n" +
		"Exit status: 0 done, 1 the operation failed, 2 bad usage or config; 3 and 4: peripheral test failed, or timed out."
	root.Flags().Bool("version", false, "the same as the version command")
	showHelp := root.RunE
	root.RunE = func(command *cobra.Command, args []string) error {
		if command.Flags().Changed("version") {
			return c.printVersion(command, args)
		}
		return showHelp(command, args)
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = root.Args, showHelp
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRun = func(*cobra.Command, []string) { c.started = true }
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

// contextUntilSignal ends at the first signal, which lets a flash reach a safe
// point even when the terminal has gone. A second Ctrl-C ends the process.
func (c *cli) contextUntilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := catchStops()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		if <-signals == os.Interrupt {
			c.terminal.note("stopping at a safe point; press Ctrl-C again to quit now")
		}
		cancel()
		for received := range signals {
			if received == os.Interrupt {
				os.Exit(exitFailed)
			}
		}
	}()
	return ctx
}

// catchStops takes the signals that end a command away from whoever had them.
func catchStops() <-chan os.Signal {
	signals := make(chan os.Signal, 2)
	for _, stop := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(stop) { // as under nohup
			signal.Reset(stop)
			signal.Notify(signals, stop)
		}
	}
	return signals
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: takes(0, 0), RunE: c.printVersion}
}

func (c *cli) printVersion(*cobra.Command, []string) error {
	if c.json {
		return c.printJSON(map[string]string{"version": app.Version()})
	}
	_, err := fmt.Fprintln(&c.out, "edgeclaw", app.Version())
	return err
}

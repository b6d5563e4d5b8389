package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

type agentFlags struct {
	message, session string
	resume, plan     bool
}

func (c *cli) agentCommand() *cobra.Command {
	var flags agentFlags
	command := &cobra.Command{
		Use: "agent [-m TEXT] [-]", Short: "Ask the model; a chat without -m",
		Example: `  edgeclaw agent --continue
  edgeclaw agent --session shed -m "What does A0 read?"
  edgeclaw agent --plan -m "Flash blink.hex"
  tail pump.log | edgeclaw agent -m "Why did it stop?" -`,
		Args: func(_ *cobra.Command, words []string) error {
			for i, word := range words {
				if i > 0 || word != "-" {
					return usagef("unexpected argument %s", names.Quote(word)).
						WithHint(`give a prompt as -m "TEXT", in quotes; the commands are sessions and forget`)
				}
			}
			return nil
		},
		RunE: func(command *cobra.Command, words []string) error {
			if given := command.Flags(); given.Changed("session") && (flags.resume || strings.TrimSpace(flags.session) == "") {
				return usagef("--session needs a name, and does not go with --continue").WithHint("`edgeclaw agent sessions` has the names")
			}
			return c.runAgent(command.Context(), flags, command.Flags().Changed("message"), len(words) > 0)
		},
	}
	command.Flags().StringVarP(&flags.message, "message", "m", "", "ask `TEXT`, print the answer and end; a - after it adds standard input")
	command.Flags().StringVarP(&flags.session, "session", "s", "", "remember the conversation as `NAME`, or go on with it")
	command.Flags().BoolVarP(&flags.resume, "continue", "c", false, "go on with the last session")
	command.Flags().BoolVar(&flags.plan, "plan", false, "print the calls that the model would make, and run none")
	command.AddCommand(&cobra.Command{
		Use: "sessions", Short: "List the stored conversations", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return c.listSessions(command.Context()) },
	}, c.forgetCommand())
	return command
}

func (c *cli) runAgent(ctx context.Context, flags agentFlags, hasMessage, readsInput bool) (err error) {
	if err := c.connect(); err != nil {
		return err
	}
	c.client.Options.Logger = c.logger(slog.LevelError) // a refused call is shown as its outcome
	if flags.message == "-" {
		flags.message, readsInput = "", true
	}
	if readsInput || !hasMessage && !term.IsTerminal(int(os.Stdin.Fd())) {
		input, err := readPrompt(ctx)
		if err != nil {
			return err
		}
		flags.message, hasMessage = strings.TrimSpace(flags.message+"\n\n"+input), true
	}
	if flags.resume {
		if flags.session, err = c.lastSession(ctx); err != nil {
			return err
		}
	}
	switch {
	case hasMessage:
		return c.ask(ctx, nil, arguments{"prompt": flags.message, "session": flags.session, "plan_only": flags.plan})
	case !c.terminal.canAsk:
		return usagef("a chat needs the terminal as its standard error").WithHint("leave out the redirection, or give a prompt with -m")
	}
	return (&chat{cli: c, session: cmp.Or(flags.session, newSessionName()), planOnly: flags.plan}).run(ctx)
}

func readPrompt(ctx context.Context) (string, error) {
	const most = 1 << 20 // the tool's own limit is lower
	text, err := untilDone(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, most)) })
	if len(text) == most {
		return "", usagef("standard input is too long for a prompt").WithHint("put it in a workspace file, and name that in the prompt")
	}
	return string(plaintext.Clean(text)), err
}

type sessionList struct {
	Sessions []struct {
		Name  string
		Owner tools.Principal
		Bytes uint32
		Saved time.Time
	}
}

func (c *cli) lastSession(ctx context.Context) (string, error) {
	var list sessionList
	if err := c.query(ctx, "session_list", nil, &list); err != nil {
		return "", err
	}
	for _, session := range list.Sessions {
		// A device lists only the operator's own.
		if (c.device != "" || session.Owner == tools.Principal{Origin: tools.CLI}) && !strings.HasPrefix(session.Name, "agent:") {
			return session.Name, nil
		}
	}
	return "", tools.Errorf(tools.NotFound, "there is no session to continue").WithHint("begin one with `edgeclaw agent`, or with --session NAME")
}

func (c *cli) listSessions(ctx context.Context) error {
	return call(ctx, c, "session_list", arguments{}, func(list sessionList) {
		if len(list.Sessions) == 0 {
			c.terminal.note("there are no sessions: `edgeclaw agent` begins one")
			return
		}
		rows := table{{"NAME", "ORIGIN", "SIZE", "SAVED"}}
		for _, session := range list.Sessions {
			rows.add(session.Name, strings.TrimSpace(string(session.Owner.Origin)+" "+session.Owner.Key), size(session.Bytes), localTime(session.Saved))
		}
		c.printTable(rows)
	})
}

func (c *cli) forgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "forget NAME | --all", Short: "Forget a stored conversation", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			if len(words) > 0 {
				args["name"] = words[0]
			}
			return call(command.Context(), c, "session_forget", args, func(result struct{ Forgotten int }) {
				fmt.Fprintln(&c.out, "Sessions forgotten:", result.Forgotten)
			})
		},
	}
	command.Flags().Bool("all", false, "forget every session of the origin")
	command.Flags().String("origin", "", "those of `ORIGIN`, such as mqtt, and not the command line's")
	return command
}

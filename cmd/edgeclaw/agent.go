package main

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) agentCommand() *cobra.Command {
	var message string
	command := &cobra.Command{
		Use: "agent [-m TEXT]", Short: "Ask the model; a chat without -m", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("message") {
				return c.ask(command.Context(), arguments{"prompt": message})
			}
			return c.chat(command.Context())
		},
	}
	command.Flags().StringVarP(&message, "message", "m", "", "ask `TEXT`, print the answer and end")
	return command
}

func (c *cli) ask(ctx context.Context, args arguments) error {
	return call(ctx, c, tools.PromptTool, args, func(answer struct{ Text string }) { fmt.Fprintln(&c.out, printable(answer.Text)) })
}

func (c *cli) chat(ctx context.Context) error {
	session := "chat-" + rand.Text()
	if c.terminal.canAsk {
		c.terminal.note("Ctrl-D ends the chat")
	}
	for {
		line, ended := c.terminal.readLine(ctx, "> ")
		if ended != nil {
			return ctx.Err()
		}
		if line == "" {
			continue
		}
		err := c.ask(ctx, arguments{"prompt": line, "session": session})
		if err != nil && (!c.terminal.canAsk || ctx.Err() != nil) {
			return err
		}
		if err != nil { // a person can try again
			c.printFailure(tools.AsError(err))
		}
	}
}

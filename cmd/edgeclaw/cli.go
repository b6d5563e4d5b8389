package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// cli is what the commands share.
type cli struct {
	json       bool
	configPath string
	// started is set once the command line has been accepted.
	started  bool
	out      output
	terminal *terminal
	client   *app.Client
}

func wantsJSON(args []string) bool { return slices.Contains(args, "--json") }

func (c *cli) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if c.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (c *cli) connect() (*app.Client, error) {
	if c.client == nil {
		home, err := config.FindHome()
		if err != nil {
			return nil, err
		}
		c.client = &app.Client{Home: home, ConfigPath: c.configPath, Note: c.terminal.note, Options: app.Options{Logger: c.logger(slog.LevelWarn)}}
		if c.terminal.canAsk {
			c.client.Approve = c.terminal.approve
		}
	}
	return c.client, nil
}

// arguments are a tool's. A nil value counts as left out.
type arguments map[string]any

// withBoard adds the optional first word of a command line as the board.
func (a arguments) withBoard(words []string) arguments {
	if len(words) > 0 {
		a["board"] = words[0]
	}
	return a
}

// call calls a tool, and prints the reply for a script or has show print the
// result for a person.
func call[R any](ctx context.Context, c *cli, tool string, args any, show func(R)) error {
	reply := c.send(tools.WithProgress(ctx, c.terminal.progress), tool, args)
	c.terminal.clearProgress()
	if reply.OK && c.json {
		return c.printJSON(reply)
	}
	result, err := resultOf[R](tool, reply)
	if err == nil {
		show(result)
	}
	return err
}

// send calls a tool and prints nothing.
func (c *cli) send(ctx context.Context, tool string, args any) tools.Reply {
	client, err := c.connect()
	if err != nil {
		return tools.Failure("", err)
	}
	encoded, err := json.Marshal(args)
	if err != nil {
		return tools.Failure("", err)
	}
	return client.Call(ctx, tools.Request{Tool: tool, Args: encoded})
}

func resultOf[R any](tool string, reply tools.Reply) (result R, _ error) {
	if !reply.OK {
		return result, reply.Error
	}
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		return result, tools.Errorf(tools.Failed, "%s ran, but its result is not what this edgeclaw expects: %v", tool, err).
			WithHint("restart the daemon if it is another version, or use --json")
	}
	return result, nil
}

// flagArguments turns the command's own flags that were given into arguments of
// the same names. The tool checks them and has the defaults.
func flagArguments(command *cobra.Command) arguments {
	args := arguments{}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			args[strings.ReplaceAll(flag.Name, "-", "_")] = flag.Value.String()
		}
	})
	return args
}

// untilDone stops waiting for a read that cannot be cancelled.
func untilDone(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

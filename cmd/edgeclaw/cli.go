package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/client"
	"github.com/edgeclaw/edgeclaw/tools"
)

// cli is what the commands share.
type cli struct {
	json       bool
	configPath string
	device     string // "" for this host
	// started is set once the command line has been accepted.
	started  bool
	out      output
	terminal *terminal
	client   *client.Client

	opening  sync.Mutex
	operator *app.Operator
}

func wantsJSON(args []string) bool { return slices.Contains(args, "--json") }

func (c *cli) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if c.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// connect readies c.client.
func (c *cli) connect() error {
	if c.client == nil {
		home, err := c.findHome()
		if err != nil {
			return err
		}
		c.client = &client.Client{Home: home, ConfigPath: c.configPath, Note: c.terminal.note, Options: app.Options{Logger: c.logger(slog.LevelWarn)}}
		if c.device != "" {
			c.client.Device = &client.Device{Name: c.device, Connect: c.openOperator}
		}
		if c.terminal.canAsk {
			c.client.Approve = c.terminal.approve
		}
	}
	return nil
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
	var result R
	toShow, err := c.callInto(ctx, tool, args, &result)
	if toShow {
		show(result)
	}
	return err
}

// callInto is all of call that need not be compiled for each type.
func (c *cli) callInto(ctx context.Context, tool string, args, result any) (toShow bool, err error) {
	reply := c.send(tools.WithProgress(ctx, c.terminal.progress), tool, args)
	c.terminal.clearProgress()
	if reply.OK && c.json {
		return false, c.printJSON(reply)
	}
	err = decodeReply(tool, reply, result)
	return err == nil, err
}

// query calls a tool for its result, and prints nothing.
func (c *cli) query(ctx context.Context, tool string, args, result any) error {
	return decodeReply(tool, c.send(ctx, tool, args), result)
}

func decodeReply(tool string, reply tools.Reply, result any) error {
	if !reply.OK {
		return reply.Error
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return tools.Errorf(tools.Failed, "%s ran, but its result is not what this edgeclaw expects: %v", tool, err).
			WithHint("restart the daemon if it is another version, or use --json")
	}
	return nil
}

func (c *cli) send(ctx context.Context, tool string, args any) tools.Reply {
	if err := c.connect(); err != nil {
		return tools.Failure("", err)
	}
	encoded, err := encodeArguments(args)
	if err != nil {
		return tools.Failure("", err)
	}
	return c.client.Call(ctx, tools.Request{Tool: tool, Args: encoded})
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

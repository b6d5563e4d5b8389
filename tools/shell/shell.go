// Package shell offers the shell tool, which runs a command in the workspace.
//
// On Linux the command is confined by bubblewrap or Landlock: it can read the
// system's folders and write the workspace, and has no network unless the call
// asks for it. Where neither works it runs unconfined, and its result says so;
// name one in [Options.Sandbox] to have it refused instead.
package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxTimeout = time.Hour
	maxStdin   = 120 << 10
)

// Options configure the shell tool.
type Options struct {
	// Workspace is where commands run and may write. It is made on first use.
	Workspace string
	// Hide lists files and folders that commands must not read. The workspace
	// may lie inside one of them.
	Hide []string
	// Sandbox is "auto" (the default), "bubblewrap", "landlock" or "none".
	Sandbox string
}

type arguments struct {
	// The longest command fits Linux's 128 KiB for one argument, in any script.
	Command string  `json:"command" min:"1" max:"32000"`
	Stdin   string  `json:"stdin,omitempty" jsonschema:"text for its standard input"`
	Timeout float64 `json:"timeout_seconds,omitempty" default:"60" min:"0.001" max:"3600"`
	Network bool    `json:"network,omitempty" jsonschema:"allow network access"`
}

type result struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	Sandbox  string `json:"sandbox"`
}

// New returns the shell tool. It touches nothing until the tool is called.
func New(options Options) []*tools.Tool {
	box := sandbox.New(sandbox.Options{Workspace: options.Workspace, Hide: options.Hide, Backend: options.Sandbox})
	return []*tools.Tool{tools.New(tools.Spec[arguments]{
		Name:        "shell",
		Description: "Run a bash command in the workspace. Background processes end with it.",
		Risk:        []tools.Class{tools.Exec, tools.Net},
		Needs:       needs,
		Aliases:     []tools.Alias{{Name: "shell_exec"}, {Name: "rune@shell-exec"}},
		Adapt:       adaptTimeout,
		Timeout:     maxTimeout + time.Minute, // the call's own limit comes first
	}, func(ctx context.Context, args arguments) (result, error) { return run(ctx, box, args) })}
}

func needs(args arguments) (tools.Needs, error) {
	if strings.ContainsRune(args.Command, 0) {
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "the command holds a NUL character").
			WithHint(`take it out; printf '\0' writes one`)
	}
	if len(args.Stdin) > maxStdin {
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "stdin is %d bytes, and the limit is %d", len(args.Stdin), maxStdin).
			WithHint("put it in a workspace file, and have the command read that")
	}
	if args.Network {
		return tools.Needs{All: []tools.Class{tools.Exec, tools.Net}}, nil
	}
	return tools.Needs{All: []tools.Class{tools.Exec}}, nil
}

// adaptTimeout accepts timeout_ms and timeout, which are both milliseconds.
func adaptTimeout(args map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(args)) {
		if folded := names.Fold(key); folded != names.Fold("timeout_ms") && folded != "timeout" {
			continue
		}
		value := args[key]
		delete(args, key)
		if value == nil {
			continue
		}
		if args["timeout_seconds"] != nil {
			return tools.Errorf(tools.InvalidArgs, "the time limit is given twice").WithHint(`give only "timeout_seconds"`)
		}
		text := strings.TrimSpace(fmt.Sprint(value))
		milliseconds, err := strconv.ParseFloat(text, 64)
		if inRange := milliseconds >= 1 && milliseconds <= float64(maxTimeout.Milliseconds()); err != nil || !inRange {
			return tools.Errorf(tools.InvalidArgs, "argument %q must be 1 to %d milliseconds, got %s", key, maxTimeout.Milliseconds(), names.Quote(text)).
				WithHint(`give a number, as in "timeout_seconds": 30`)
		}
		args["timeout_seconds"] = json.Number(strconv.FormatFloat(milliseconds/1000, 'f', -1, 64))
	}
	return nil
}

func run(ctx context.Context, box *sandbox.Sandbox, args arguments) (result, error) {
	limit := time.Duration(args.Timeout * float64(time.Second))
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		tools.Errorf(tools.Timeout, "the command did not finish in %v and was stopped", limit).
			WithHint(`if it needs longer, raise "timeout_seconds"`))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	flooded := func() {
		stop(tools.Errorf(tools.TooLarge, "the command printed more than %d MiB and was stopped", maxOutput>>20).
			WithHint("send its output to a file, or through head or grep"))
	}
	stdout, stderr := &excerpt{flooded: flooded}, &excerpt{flooded: flooded}

	ended, err := box.Run(ctx, sandbox.Command{
		Args: []string{interpreter(), "-c", "--", args.Command}, Stdin: args.Stdin, Network: args.Network, Stdout: stdout, Stderr: stderr,
	})
	outcome := result{ExitCode: ended.ExitCode, Stdout: stdout.String(), Stderr: stderr.String(), Sandbox: ended.Backend}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	switch {
	case err != nil && ended.Backend == "":
		return result{}, err
	case err != nil:
		return result{}, tools.AsError(err).WithDetails(outcome)
	case ended.ExitCode != 0:
		return result{}, failure(outcome, args.Network)
	}
	return outcome, nil
}

func failure(outcome result, network bool) error {
	err := tools.Errorf(tools.Failed, "the command exited with code %d", outcome.ExitCode).WithDetails(outcome)
	// Most failures are the command's own, and a hint about the sandbox would mislead.
	for _, symptom := range []string{"permission denied", "read-only file system", "not permitted", "resolve", "name resolution"} {
		if outcome.Sandbox == sandbox.None || !strings.Contains(strings.ToLower(outcome.Stderr), symptom) {
			continue
		}
		if network {
			return err.WithHint("the sandbox lets a command write only the workspace and $TMPDIR")
		}
		return err.WithHint(`the sandbox lets a command write only the workspace and $TMPDIR, and use the network only with "network": true`)
	}
	return err
}

// interpreter looks only where a confined command can see.
func interpreter() string {
	for _, bash := range []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"} {
		if _, err := exec.LookPath(bash); err == nil {
			return bash
		}
	}
	return "/bin/sh"
}

package shell

import (
	"cmp"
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
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/shell/internal/allowlist"
)

const (
	maxTimeout = time.Hour
	// The longest command fits Linux's 128 KiB for one argument, in any script.
	maxCommand = 32000
	maxStdin   = 120 << 10
	// kept is how much of each end of a stream is returned.
	kept = 16 << 10
	// maxOutput is how much a command may print on one stream.
	maxOutput = 64 << 20
)

type arguments struct {
	Command string  `json:"command" min:"1" max:"32000" alias:"cmd"`
	Workdir string  `json:"workdir,omitempty"`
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

func shellTool(box *sandbox.Sandbox, allowed allowlist.List) *tools.Tool {
	return tools.New(tools.Spec[arguments]{
		Name:        "shell",
		Description: "Run a bash command in the workspace. Background processes end with it.",
		Risk:        []tools.Class{tools.Exec, tools.Net},
		Needs:       needs,
		Screen:      func(_ tools.Principal, args arguments) error { return screen(allowed, args.Command) },
		Aliases:     []tools.Alias{{Name: "shell_exec"}, {Name: "rune@shell-exec"}, {Name: "cmd", Adapt: adaptList}},
		Adapt:       adaptTimeout,
		Timeout:     maxTimeout + time.Minute, // the call's own limit comes first
	}, func(ctx context.Context, args arguments) (result, error) { return run(ctx, box, args) })
}

func needs(args arguments) (tools.Needs, error) {
	return toRun(args.Network), cmp.Or(checkWords(args.Command), checkInput("stdin", args.Stdin))
}

func toRun(network bool) tools.Needs {
	if network {
		return tools.Needs{All: []tools.Class{tools.Exec, tools.Net}}
	}
	return tools.Needs{All: []tools.Class{tools.Exec}}
}

func checkWords(words ...string) error {
	text := strings.Join(words, " ")
	if strings.ContainsRune(text, 0) {
		return tools.Errorf(tools.InvalidArgs, "the command holds a NUL character").
			WithHint(`take it out; printf '\0' writes one`)
	}
	if length := utf8.RuneCountInString(text); length > maxCommand {
		return tools.Errorf(tools.InvalidArgs, "the command is %d characters, and the limit is %d", length, maxCommand).
			WithHint("put the data in a workspace file, and have the command read that")
	}
	return nil
}

func checkInput(argument, text string) error {
	if len(text) > maxStdin {
		return tools.Errorf(tools.InvalidArgs, "%s is %d bytes, and the limit is %d", argument, len(text), maxStdin).
			WithHint("put it in a workspace file, and have the command read that")
	}
	return nil
}

func screen(allowed allowlist.List, command string) error {
	if allowed != nil && interpreter() == "/bin/sh" { // which reads the same text differently
		return tools.Errorf(tools.Unavailable, "allowed_commands can judge a command only for bash, which is not installed").
			WithHint("apt install bash")
	}
	return allowed.Script(command)
}

// adaptList accepts cmd as a list of words, none of which is syntax.
func adaptList(args map[string]any) error {
	words, isList := args["cmd"].([]any)
	if text, ok := args["cmd"].(string); ok { // a command line or a model sends a list as text
		isList = json.Valid([]byte(text)) && jsontext.Decode([]byte(text), &words) == nil
	}
	if !isList {
		return nil
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		switch word.(type) {
		case string, json.Number, bool:
			quoted[i] = "'" + strings.ReplaceAll(fmt.Sprint(word), "'", `'\''`) + "'"
		default:
			return tools.Errorf(tools.InvalidArgs, `item %d of "cmd" is not text`, i+1).WithHint(`give words, as in ["ls", "-l"]`)
		}
	}
	args["cmd"] = strings.Join(quoted, " ")
	return nil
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

// limited returns a context that ends, with its cause, at the time limit or when one of
// the two streams is flooded.
func limited(ctx context.Context, seconds float64) (_ context.Context, stdout, stderr *excerpt.Buffer, cancel func()) {
	limit := time.Duration(seconds * float64(time.Second))
	hint := `if it needs longer, raise "timeout_seconds"`
	if limit < time.Second {
		hint += `; "timeout" is in milliseconds`
	}
	ctx, stop := context.WithCancelCause(ctx)
	ctx, stopTimer := context.WithTimeoutCause(ctx, limit,
		tools.Errorf(tools.Timeout, "the command did not finish in %v and was stopped", limit).WithHint("%s", hint))
	stream := excerpt.Buffer{Head: kept, Tail: kept, Limit: maxOutput, Flooded: func() {
		stop(tools.Errorf(tools.TooLarge, "the command printed more than %d MiB and was stopped", maxOutput>>20).
			WithHint("send its output to a file, or through head or grep"))
	}}
	return ctx, new(stream), new(stream), func() { stopTimer(); stop(nil) }
}

func run(ctx context.Context, box *sandbox.Sandbox, args arguments) (result, error) {
	ctx, stdout, stderr, cancel := limited(ctx, args.Timeout)
	defer cancel()
	ended, err := box.Run(ctx, sandbox.Command{
		Args: []string{interpreter(), "-c", "--", args.Command}, Dir: args.Workdir,
		Stdin: args.Stdin, Network: args.Network, Stdout: stdout, Stderr: stderr,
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
		const files = "the sandbox lets a command write only the workspace and $TMPDIR, and read only those and the system's folders"
		if network {
			return err.WithHint(files)
		}
		return err.WithHint(files + `; the network needs "network": true`)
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

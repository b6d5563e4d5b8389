package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxOutput is how much a command may print on one stream, and kept how much of each end is returned.
	maxOutput = 1 << 20
	kept      = 32 << 10
)

// job is one run of a script for a skill.
type job struct {
	script, stdin string
	env           []string
	network       bool
	timeout       time.Duration
}

type output struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	Sandbox  string `json:"sandbox"`
}

func toRun(network bool) tools.Needs {
	if network {
		return tools.Needs{All: []tools.Class{tools.Exec, tools.Net}}
	}
	return tools.Needs{All: []tools.Class{tools.Exec}}
}

func (l *Library) scriptTool(s *skill, c *command) (*tools.Tool, parameters) {
	offered := c.parameters
	asks := !c.network && offered.find("network") < 0
	if asks {
		offered = append(slices.Clip(offered), parameter{name: "network", kind: "boolean", optional: true, description: "allow network access"})
	}
	prepare := func(args json.RawMessage) (job, error) {
		values, err := offered.values(args)
		return job{script: c.script.text, env: c.script.environment(values), network: c.network || asks && values["network"] == "true", timeout: c.timeout}, err
	}
	return tools.New(tools.Spec[json.RawMessage]{
		Name: c.name, Description: c.description, Risk: c.classes(toRun(c.network || asks).All...), Timeout: c.timeout + time.Minute,
		Needs: func(args json.RawMessage) (tools.Needs, error) {
			j, err := prepare(args)
			return tools.Needs{All: c.classes(toRun(j.network).All...)}, err
		},
		Screen:    func(tools.Principal, json.RawMessage) error { return l.options().Screen(c.script.screened()) },
		Adapt:     offered.adapt,
		Available: func() error { return l.unmet(s).err() },
	}, func(ctx context.Context, args json.RawMessage) (output, error) {
		j, err := prepare(args)
		if err != nil {
			return output{}, err
		}
		return l.run(ctx, s, j)
	}), offered
}

type runArgs struct {
	Name    string `json:"name" alias:"skill"`
	Command string `json:"command" min:"1" max:"32000" jsonschema:"as the skill gives it, such as python3 scripts/plot.py log.csv"`
	Stdin   string `json:"stdin,omitempty" max:"120000"`
	Timeout int    `json:"timeout_seconds,omitempty" default:"120" min:"1" max:"3600"`
	Network bool   `json:"network,omitempty" jsonschema:"allow network access"`
}

func (l *Library) runTool() *tools.Tool {
	return tools.New(tools.Spec[runArgs]{
		Name: "skill_run", Description: "Run a bash command in the workspace, with a skill's scripts and programs.",
		Risk: toRun(true).All, Timeout: maxSeconds*time.Second + time.Minute,
		Needs: func(args runArgs) (tools.Needs, error) {
			if strings.ContainsRune(args.Command, 0) {
				return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "the command holds a NUL character").WithHint("take it out")
			}
			return toRun(args.Network), nil
		},
	}, func(ctx context.Context, args runArgs) (output, error) {
		s, err := l.find(args.Name)
		if err != nil {
			return output{}, err
		}
		script := compileCommand(args.Command, s.dir)
		if err := cmp.Or(l.unmet(s).err(), l.options().Screen(script)); err != nil {
			return output{}, err
		}
		return l.run(ctx, s, job{script: script, stdin: args.Stdin, network: args.Network, timeout: time.Duration(args.Timeout) * time.Second})
	})
}

func (l *Library) run(ctx context.Context, s *skill, j job) (output, error) {
	bash := sandbox.Find("bash")
	if bash == "" {
		return output{}, tools.Errorf(tools.Unavailable, "a skill's commands need bash").WithHint("apt install bash")
	}
	options, variables := l.options(), l.variables(s)
	command := sandbox.Command{Stdin: j.stdin, Network: j.network, Reveal: []string{s.dir}, Env: append(j.env, "SKILL_DIR="+s.dir, "PYTHONDONTWRITEBYTECODE=1")}
	for name, value := range variables {
		command.Env = append(command.Env, name+"="+value)
	}
	if _, err := os.Stat(l.depsDir(s)); err == nil {
		// Last, so that a skill's program cannot stand in for one that allowed_commands names.
		j.script = `PATH="$PATH":` + quote(filepath.Join(l.depsDir(s), "bin")) + "; " + j.script
		command.Reveal = append(command.Reveal, l.depsDir(s))
	}
	command.Args = []string{bash, "-c", "--", j.script}
	result, err := capture(ctx, options.sandbox(options.Workspace), command, j.timeout, maskerOf(variables))
	if err == nil || result.Sandbox == "" || result.ExitCode == 0 {
		return result, err
	}
	switch failure := tools.AsError(err); {
	case failure.Code != tools.Failed:
	case result.ExitCode == 127:
		err = failure.WithHint("a program is missing; `edgeclaw skills deps %s` may install it", s.id())
	case !j.network && result.Sandbox != sandbox.None && strings.Contains(strings.ToLower(result.Stderr), "resol"):
		err = failure.WithHint(`it has the network only with "network": true`)
	}
	return result, err
}

// capture runs a command within limits. A failure has the output as its details.
func capture(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command, limit time.Duration, secrets *masker) (output, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, tools.Errorf(tools.Timeout, "the command did not finish in %v and was stopped", limit).
		WithHint("if it needs longer, raise its time limit"))
	defer cancel()
	// All of it is held, or a secret could be cut in two before it is masked.
	stream := excerpt.Buffer{Head: maxOutput, Tail: 1, Limit: maxOutput, Flooded: func() {
		stop(tools.Errorf(tools.TooLarge, "the command printed more than 1 MiB and was stopped").WithHint("send its output to a file"))
	}}
	stdout, stderr := new(stream), new(stream)
	command.Stdout, command.Stderr = stdout, stderr
	ended, err := box.Run(ctx, command)
	result := output{ExitCode: ended.ExitCode, Sandbox: ended.Backend}
	result.Stdout, _ = excerpt.Of(secrets.Text(stdout.String()), 2*kept)
	result.Stderr, _ = excerpt.Of(secrets.Text(stderr.String()), kept)
	if cause := context.Cause(ctx); cause != nil && (errors.Is(err, ctx.Err()) || stdout.Total() > maxOutput) {
		err = cause
	}
	switch {
	case err != nil && ended.Backend == "":
		return result, err
	case err != nil:
		return result, tools.AsError(err).WithDetails(result)
	case ended.ExitCode != 0:
		return result, tools.Errorf(tools.Failed, "the command exited with code %d", ended.ExitCode).WithDetails(result)
	}
	return result, nil
}

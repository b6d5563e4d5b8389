package shell

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/container"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const defaultImage = "alpine:3.20"

// Docker configures docker_exec.
type Docker struct {
	Enabled bool
	// Engine is "podman", "docker" or the path of one. Empty is the first that is installed.
	Engine string
	// Image is what a command runs in, "alpine:3.20" when empty. It is never pulled.
	Image string
	// Images are the others that a call may choose.
	Images []string
	// Containers are the running ones that a call may enter. A command there has
	// whatever mounts, network and privileges the container has.
	Containers []string
}

type dockerArguments struct {
	Command   string  `json:"command" min:"1" max:"32000"`
	Image     string  `json:"image,omitempty"`
	Container string  `json:"container_id,omitempty" jsonschema:"run in this running container instead"`
	Timeout   float64 `json:"timeout_seconds,omitempty" default:"60" min:"0.001" max:"3600"`
}

type dockerResult struct {
	ExitCode  int    `json:"exit_code"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Image     string `json:"image,omitempty"`
	Workdir   string `json:"workdir,omitempty"`
	Container string `json:"container_id,omitempty"`
}

func dockerTool(options Options) *tools.Tool {
	d := options.Docker
	d.Image = cmp.Or(d.Image, defaultImage)
	engine := container.New(d.Engine, options.Workspace, options.Hide)
	return tools.New(tools.Spec[dockerArguments]{
		Name: "docker_exec", Aliases: []tools.Alias{{Name: "rune@docker-exec"}},
		Description: "Run a command in a throwaway container, with the workspace at /workspace and no network.",
		Risk:        []tools.Class{tools.Exec, tools.Net},
		Needs: func(args dockerArguments) (tools.Needs, error) {
			return toRun(args.Container != ""), cmp.Or(checkWords(args.Command), d.permit(args))
		},
		Adapt: adaptTimeout, Available: func() error { return d.available(engine) }, Timeout: maxTimeout + time.Minute,
	}, func(ctx context.Context, args dockerArguments) (dockerResult, error) { return d.run(ctx, engine, args) })
}

func (d Docker) available(engine container.Engine) error {
	if !d.Enabled {
		return tools.Errorf(tools.Unavailable, "containers are not enabled").WithHint("set enabled = true under [docker] in config.toml")
	}
	return engine.Available()
}

func (d Docker) permit(args dockerArguments) error {
	switch {
	case args.Container != "" && args.Image != "":
		return tools.Errorf(tools.InvalidArgs, "a running container has its image already").WithHint(`give "image" or "container_id"`)
	case args.Container != "" && !slices.Contains(d.Containers, args.Container):
		return tools.Errorf(tools.Denied, "the container %s is not allowed", names.Quote(args.Container)).
			WithHint(`leave out "container_id", or add it to containers under [docker] in config.toml`)
	case args.Image != "" && args.Image != d.Image && !slices.Contains(d.Images, args.Image):
		return tools.Errorf(tools.Denied, "the image %s is not allowed", names.Quote(args.Image)).
			WithHint(`leave out "image" to use %s, or add it to images under [docker] in config.toml`, d.Image)
	}
	return nil
}

func (d Docker) run(ctx context.Context, engine container.Engine, args dockerArguments) (dockerResult, error) {
	outcome := dockerResult{Container: args.Container}
	if args.Container == "" {
		outcome.Image, outcome.Workdir = cmp.Or(args.Image, d.Image), container.MountPoint
	}
	ctx, stdout, stderr, cancel := limited(ctx, args.Timeout)
	defer cancel()
	code, err := engine.Run(ctx, container.Job{
		Image: outcome.Image, Running: args.Container, Script: args.Command, Workspace: true, Stdout: stdout, Stderr: stderr,
	})
	outcome.ExitCode, outcome.Stdout, outcome.Stderr = code, stdout.String(), stderr.String()
	switch {
	case err != nil:
		return dockerResult{}, tools.AsError(err).WithDetails(outcome)
	case code != 0:
		return dockerResult{}, tools.Errorf(tools.Failed, "the command exited with code %d", code).WithDetails(outcome)
	}
	return outcome, nil
}

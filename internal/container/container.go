// Package container runs a command in a container, through podman or docker. It pulls
// nothing, and leaves no container behind.
package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// MountPoint is where a container has the workspace.
	MountPoint = "/workspace"
	// engineGrace is how long an engine may take to end a container by itself.
	engineGrace = 3 * time.Second
	// removePatience is how long it may take to remove one by force.
	removePatience = 30 * time.Second
)

// Engine is podman or docker. It is safe for concurrent use.
type Engine struct {
	wanted string
	host   *sandbox.Sandbox
}

// Job is one run.
type Job struct {
	// Image is what a throwaway container is made of.
	Image string
	// Running names a container to enter instead, for a Script. The command has whatever that one has.
	Running string
	// Script is run by the container's /bin/sh, with no input, and ends if edgeclaw does.
	Script string
	// Command, without a Script, goes to the image's entry point, which reads Stdin.
	Command []string
	Stdin   string
	// Workspace mounts it at [MountPoint], where the command starts.
	Workspace, Network bool
	// ReadOnly leaves only the workspace and /tmp to write, which is in memory.
	ReadOnly bool
	// Memory is the limit in bytes, or 0.
	Memory int64
	// Lifetime, unless 0, lets podman end a container that has outlived edgeclaw.
	Lifetime time.Duration
	// Stdout and Stderr are written to at the same time.
	Stdout, Stderr io.Writer
}

// New takes "podman", "docker", the path of one, or "" for the first that is installed.
// It will not mount a workspace that holds any of the hidden paths.
func New(wanted, workspace string, hide []string) Engine {
	// An engine cannot work inside the sandbox. It is the container that confines the command.
	return Engine{wanted, sandbox.New(sandbox.Options{Workspace: workspace, Hide: hide, Backend: sandbox.None})}
}

func (e Engine) path() string {
	if e.wanted == "" {
		return sandbox.Find("podman", "docker")
	}
	return sandbox.Find(e.wanted)
}

// Available says why the engine cannot be used, or is nil.
func (e Engine) Available() error {
	if e.path() == "" {
		return tools.Errorf(tools.Unavailable, "%s is not installed", cmp.Or(e.wanted, "podman or docker")).
			WithHint("apt install podman, or set engine under [docker] in config.toml")
	}
	return nil
}

// Run returns the command's exit code. The error is the engine's own failure, or the cause that ended ctx.
func (e Engine) Run(ctx context.Context, job Job) (exitCode int, err error) {
	var workspace string
	if job.Workspace {
		if workspace, err = e.mountable(); err != nil {
			return 0, err
		}
	}
	engine, name := e.path(), "edgeclaw-"+strings.ToLower(rand.Text()[:12])
	complaint := &excerpt.Buffer{Head: 4 << 10}
	command := sandbox.Command{
		Args: commandLine(engine, name, workspace, os.Getuid(), os.Getgid(), job), Env: environment(), SpareDetached: true,
		Stdin: job.Stdin, Stdout: job.Stdout, Stderr: io.MultiWriter(complaint, job.Stderr),
	}
	input, tether := io.Pipe()
	defer tether.Close()
	if job.Script != "" {
		command.Input = input
	}
	engineLife, killEngine := context.WithCancel(context.WithoutCancel(ctx))
	defer killEngine()
	// A killed engine would leave its container, so the engine goes last.
	gone := make(chan bool, 1)
	finished := context.AfterFunc(ctx, func() {
		defer killEngine()
		if tether.Close(); job.Script != "" {
			_ = clock.Sleep(engineLife, engineGrace)
		}
		gone <- job.Running != "" || e.remove(engine, name)
	})
	ended, err := e.host.Run(engineLife, command)
	switch {
	case !finished():
		killEngine()
		// An engine that had to be killed may have made its container after the removal.
		if removed := <-gone; (!removed || err != nil) && job.Running == "" && !e.remove(engine, name) {
			return ended.ExitCode, tools.AsError(context.Cause(ctx)).
				WithHint("its container may be left: `%s rm --force %s` removes it", filepath.Base(engine), name)
		}
		return ended.ExitCode, context.Cause(ctx)
	case err != nil:
		return ended.ExitCode, err
	}
	return ended.ExitCode, engineFailure(filepath.Base(engine), job.Image, ended.ExitCode, complaint.String())
}

func (e Engine) mountable() (string, error) {
	workspace, err := e.host.Shareable()
	if err == nil && strings.Contains(workspace, ":") {
		err = tools.Errorf(tools.Unavailable, "a container cannot mount %s, which has a colon", workspace).WithHint("choose another EDGECLAW_HOME")
	}
	return workspace, err
}

// remove reports whether the container is gone.
func (e Engine) remove(engine, name string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), removePatience)
	defer cancel()
	var complaint strings.Builder
	ended, err := e.host.Run(ctx, sandbox.Command{
		Args: []string{engine, "rm", "--force", "--", name}, Env: environment(), SpareDetached: true, Stderr: &complaint,
	})
	return err == nil && (ended.ExitCode == 0 || strings.Contains(strings.ToLower(complaint.String()), "no such container"))
}

// engineFailure is nil if the exit code is the command's.
func engineFailure(engine, image string, exitCode int, stderr string) error {
	const enginesOwn = 125 // both engines keep this code for their own failures
	cause, _, _ := strings.Cut(strings.TrimSpace(stderr), "\n")
	if exitCode != enginesOwn || cause == "" {
		return nil
	}
	err := tools.Errorf(tools.Unavailable, "%s could not run the command: %s", engine, cause)
	if strings.Contains(cause, "image not known") || strings.Contains(cause, "No such image") {
		return err.WithHint("edgeclaw pulls nothing: run `%s pull %s` as its user", engine, image)
	}
	return err.WithHint("check that `%s ps` works as edgeclaw's user", engine)
}

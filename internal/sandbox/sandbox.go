// Package sandbox is the guard on child processes. A confined child reads the
// system's folders, writes the workspace and a temporary folder of its own, and
// reaches neither edgeclaw nor, unless it is given it, the network.
//
// It never runs this program again as a helper, so a program that uses it has
// nothing to set up.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The values of [Options.Backend].
const (
	Auto       = "auto" // the first of the next two that works, or else None
	Bubblewrap = "bubblewrap"
	Landlock   = "landlock"
	None       = "none"
)

const probeTimeout = 20 * time.Second

// Options configure a [Sandbox].
type Options struct {
	Workspace string
	// Hide lists files and folders that a child must not read. They need not
	// exist yet. The workspace may lie inside one, but none inside the workspace.
	Hide []string
	// Show lists files and folders that a child may read beside the system's.
	Show []string
	// Backend is [Auto] when empty.
	Backend string
}

// Sandbox runs programs. It is safe for concurrent use.
type Sandbox struct {
	workspace  *workspace.Workspace
	hide       []string
	system     func() []string // what a child may read
	wanted     string
	candidates []backend // the strongest first
	// Only success is remembered, so that one bad moment does not leave every
	// later command unconfined.
	proven atomic.Pointer[backend]
}

// A backend is one way to start a job.
type backend struct {
	name  string
	start func(*job) (*exec.Cmd, error)
}

// Command is a program to run in the workspace.
type Command struct {
	// Args start with the program, which is looked up in the child's PATH.
	Args    []string
	Network bool
	// Stdin is all of its input. Unlike Args, it is not in the process list.
	Stdin string
	// Input, unless nil, follows Stdin. Run does not wait for a read of it that is under way.
	Input io.Reader
	// Env adds NAME=VALUE entries to the child's few. The programs that confine it get
	// them too, so a caller must never choose a name.
	Env []string
	// Dir is the folder of the workspace in which it starts. Empty is the top.
	Dir string
	// Started, unless nil, is told the backend once the command has a process.
	Started func(backend string)
	// SpareDetached lets an unconfined program's helpers live on if they have left its
	// process group, as those do that clean up after a container.
	SpareDetached bool
	// ReadOnly keeps a confined child from writing the workspace.
	ReadOnly bool
	// NoWorkspace gives it an empty folder of its own in the workspace's place.
	NoWorkspace bool
	// Reveal lists folders that a confined child may read, even inside a hidden one, such
	// as that of its own code. One that holds a hidden path is refused.
	Reveal []string
	// Memory, unless 0, is the bytes that it and all that it starts may hold, on Linux.
	// Past that it ends with [ErrMemory].
	Memory int64
	// Stdout and Stderr are written to at the same time. Nil discards.
	Stdout, Stderr io.Writer
}

// Result says how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number if one ended the command.
	ExitCode int
	// Backend is what confined it, or [None]. It is empty if nothing ran.
	Backend string
}

// New returns a sandbox. What the host offers is found out on first use.
func New(options Options) *Sandbox {
	return &Sandbox{
		workspace: workspace.New(options.Workspace), hide: slices.Clone(options.Hide),
		system: func() []string { return append(systemPaths(), options.Show...) },
		wanted: cmp.Or(options.Backend, Auto), candidates: backends(),
	}
}

// Check returns nil if children are confined, and otherwise a [*tools.Error]
// that says why not and what to do.
func (s *Sandbox) Check() error {
	_, whyNone := s.InForce(context.Background())
	return whyNone
}

// InForce names the backend that a command would run under now. The name is [None]
// if it would run unconfined, and "" if it would be refused. In both cases whyNone
// is a [*tools.Error] that says why and what to do.
func (s *Sandbox) InForce(ctx context.Context) (name string, whyNone error) {
	chosen, whyNone, err := s.choose(ctx)
	if err != nil {
		return "", tools.AsError(err)
	}
	return chosen.name, whyNone
}

// Shareable returns the workspace's path, for what confines a command by other means.
// It fails if a hidden path is in it.
func (s *Sandbox) Shareable() (string, error) {
	dir, err := s.workspace.Dir()
	if err == nil {
		_, err = resolveHidden(s.hide, dir)
	}
	return dir, err
}

// Run runs a command until it exits or ctx ends, and then ends whatever it
// started. If ctx ended it, the error is the context's and the result is valid.
func (s *Sandbox) Run(ctx context.Context, command Command) (Result, error) {
	if len(command.Args) == 0 {
		return Result{}, tools.Errorf(tools.InvalidArgs, "the command is empty").WithHint("name a program to run")
	}
	chosen, _, err := s.choose(ctx)
	if err != nil {
		return Result{}, err
	}
	job, err := s.prepare(chosen, command)
	if err != nil {
		return Result{}, err
	}
	defer job.cleanUp()
	return job.run(ctx, chosen)
}

// choose finds the backend to use. If that is None, whyNone explains it.
func (s *Sandbox) choose(ctx context.Context) (chosen backend, whyNone, err error) {
	const remote = "or set allow_remote_unconfined = true under [sandbox] to let remote callers run programs without one"
	if proven := s.proven.Load(); proven != nil {
		return *proven, nil, nil
	}
	unconfined := backend{None, startUnconfined}
	if s.wanted == None {
		return unconfined, tools.Errorf(tools.Unavailable, "the sandbox is switched off").
			WithHint(`set backend = "auto" under [sandbox] in config.toml, %s`, remote), nil
	}
	if known := []string{Auto, Bubblewrap, Landlock, None}; !slices.Contains(known, s.wanted) {
		return backend{}, nil, tools.Errorf(tools.Unavailable, "there is no sandbox named %s", names.Quote(s.wanted)).
			WithHint("%s", names.Suggest(s.wanted, known))
	}
	var faults []string
	for _, candidate := range s.candidates {
		if s.wanted != Auto && s.wanted != candidate.name {
			continue
		}
		fault, err := s.probe(ctx, candidate)
		if err != nil {
			return backend{}, nil, err
		}
		if fault == "" {
			s.proven.Store(&candidate)
			return candidate, nil, nil
		}
		faults = append(faults, candidate.name+": "+fault)
	}
	missing := tools.Errorf(tools.Unavailable, "no sandbox is in force (%s)", strings.Join(faults, "; "))
	if s.wanted != Auto {
		return backend{}, nil, missing.WithHint(`%s, or set backend = "auto" under [sandbox] in config.toml`, howToGet(s.wanted))
	}
	return unconfined, missing.WithHint("%s, %s", howToGet(Bubblewrap), remote), nil
}

// probe runs a real command, because a backend can be present and forbidden, as
// bubblewrap is in most containers. An error says nothing about the backend, and
// so must not lead to running without it.
func (s *Sandbox) probe(ctx context.Context, candidate backend) (fault string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var complaint strings.Builder
	job, err := s.prepare(candidate, Command{Args: []string{"/bin/sh", "-c", ":"}, Stderr: &complaint})
	if err != nil {
		return "", err
	}
	defer job.cleanUp()
	result, err := job.run(ctx, candidate)
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("trying the %s sandbox: %w", candidate.name, ctx.Err())
	case err != nil:
		fault = err.Error()
	case result.ExitCode != 0:
		fault = cmp.Or(strings.TrimSpace(complaint.String()), fmt.Sprintf("a trial ended with code %d", result.ExitCode))
	}
	return fault, nil
}

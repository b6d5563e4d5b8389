package mcp

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *server) prepareProgram(hidden *secrets) (func(*session) transport, error) {
	program, err := s.findProgram()
	if err != nil {
		return nil, err
	}
	if err := s.checkFolder(); err != nil {
		return nil, err
	}
	box := sandbox.Options{Workspace: s.folder(), Hide: s.options.Hide, Backend: s.options.Sandbox}
	command := sandbox.Command{Network: s.Network, Memory: int64(s.MemoryMiB) << 20}
	setUp := ":"
	switch {
	case s.Unconfined:
		box.Backend = sandbox.None
		for _, name := range []string{"HOME", "PATH", "USER"} {
			if value := os.Getenv(name); value != "" {
				command.Env = append(command.Env, name+"="+value)
			}
		}
	case s.Dir != "" && s.Env["HOME"] == "":
		setUp = `HOME=$TMPDIR` // others may write that folder, and must not plant dotfiles
	}
	if !sandbox.OnPath(filepath.Dir(program)) && s.Env["PATH"] == "" {
		setUp += `; PATH=${1%/*}:$PATH` // npx needs the node that lies beside it
	}
	command.Args = append([]string{"/bin/sh", "-c", setUp + `; exec "$@"`, "edgeclaw", program}, s.Args...)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value, err := hidden.expand(name, s.Env[name])
		if err != nil {
			return nil, err
		}
		command.Env = append(command.Env, name+"="+value)
	}
	if !s.Unconfined {
		if box.Show, command.Reveal, err = s.readable(program); err != nil {
			return nil, err
		}
	}
	return func(live *session) transport { return startChild(live, sandbox.New(box), command) }, nil
}

func (s *server) findProgram() (string, error) {
	program := sandbox.Find(s.Command)
	if program == "" {
		if found, err := exec.LookPath(s.Command); err == nil {
			program = found
		}
	}
	switch {
	case program == "" && strings.Contains(s.Command, " "):
		return "", tools.Errorf(tools.Unavailable, "there is no program %s", names.Quote(s.Command)).
			WithHint(`command is the program alone; put the rest in args = ["...", "..."]`)
	case program == "":
		return "", tools.Errorf(tools.Unavailable, "there is no program %s that may be run", names.Quote(s.Command)).
			WithHint("install it, or give its whole path as command")
	case s.inWorkspace(program):
		return "", tools.Errorf(tools.Unavailable, "its program is in the workspace, where any caller that may write could replace it").
			WithHint("move it out of %s", s.options.Workspace)
	}
	return program, nil
}

// admit keeps callers from elsewhere off a program that nothing confines, whatever
// classes the owner has given it.
func (s *server) admit(who tools.Principal) error {
	switch {
	case s.Command == "" || who.Origin.Local() || s.options.AllowRemoteUnconfined:
		return nil
	case s.Unconfined:
		return tools.Errorf(tools.Denied, "the MCP server %s runs unconfined, so only this host's own user may call it", s.Name).
			WithHint("take out its sandbox = false, or set allow_remote_unconfined = true under [sandbox]")
	}
	if err := s.host.Check(); err != nil {
		refusal := s.blame(err)
		refusal.Code = tools.Denied
		return refusal
	}
	return nil
}

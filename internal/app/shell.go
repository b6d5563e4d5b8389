package app

import (
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/shell"
)

// shellPart makes the tools anew at a reload, around the same running processes.
func (a *App) shellPart() (part, error) {
	var daemon atomic.Bool
	processes := &shell.Processes{Gate: a.registry, Brief: func() bool { return !daemon.Load() }}
	built, err := a.family(func(c *config.Config) ([]*tools.Tool, error) {
		options := shell.Options{
			Workspace: c.Home.Workspace(), Hide: a.secrets(), Sandbox: c.Sandbox.Backend,
			AllowedCommands: c.Shell.AllowedCommands, Processes: processes, Docker: shell.Docker(c.Docker),
		}
		if err := options.Check(); err != nil {
			return nil, c.Faultf("shell.allowed_commands", tools.AsError(err).Hint, "%v", err)
		}
		switch engine := strings.ToLower(c.Docker.Engine); {
		case engine == "", engine == "podman", engine == "docker":
			options.Docker.Engine = engine
		case !filepath.IsAbs(engine):
			return nil, c.Faultf("docker.engine", `write "podman", "docker" or the absolute path of one`, "engine cannot be %s", names.Quote(c.Docker.Engine))
		}
		return shell.New(options), nil
	})
	built.prepare = func() error { daemon.Store(true); return nil }
	built.close = processes.Close
	return built, err
}

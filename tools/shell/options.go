// Package shell offers the tools that run a caller's programs in the workspace:
// shell for one command, process_* for programs that go on between calls, and
// docker_exec for a command in a container.
//
// On Linux a command or process is confined by bubblewrap or Landlock: it can read
// the system's folders and write the workspace, and has no network unless the call
// asks for it. Where neither works it runs unconfined, and its result says so;
// name one in [Options.Sandbox] to have it refused instead.
package shell

import (
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/shell/internal/allowlist"
)

// Options configure the tools.
type Options struct {
	// Workspace is where commands run and may write. It is made on first use.
	Workspace string
	// Hide lists files and folders that commands must not read. The workspace
	// may lie inside one of them.
	Hide []string
	// Sandbox is "auto" (the default), "bubblewrap", "landlock" or "none".
	Sandbox string
	// AllowedCommands are the names or absolute paths of the only programs that shell
	// and process_start may run. Nil allows any, and an empty list none.
	AllowedCommands []string
	// Processes keeps what process_start starts. Without it there are no process tools.
	Processes *Processes
	// Docker configures docker_exec.
	Docker Docker
}

// Check reports the first of AllowedCommands that cannot be honoured, and so allows nothing.
func (o Options) Check() error {
	return allowlist.List(o.AllowedCommands).Check(o.Workspace)
}

// New returns the tools. It touches nothing until one is called.
func New(options Options) []*tools.Tool {
	box := sandbox.New(sandbox.Options{Workspace: options.Workspace, Hide: options.Hide, Backend: options.Sandbox})
	allowed := allowlist.List(options.AllowedCommands).Sound(options.Workspace)
	all := []*tools.Tool{shellTool(box, allowed), dockerTool(options)}
	if options.Processes != nil {
		all = append(all, options.Processes.tools(box, allowed, options.Workspace)...)
	}
	return all
}

// Package git offers the git_operations tool, which reads and changes
// repositories in the workspace with the host's git, 2.28 or later.
//
// Its callers need no right to run programs, so git is never shown a
// repository's own config or hooks, and starts nothing that they name.
package git

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
)

// Options configure the git tool.
type Options struct {
	// Workspace holds the repositories. It is made on first use.
	Workspace string
	// Hide lists files and folders that git must not read.
	Hide []string
	// Sandbox is "auto" (the default), "bubblewrap", "landlock" or "none".
	Sandbox string
	// AllowRemoteUnconfined lets callers that are not local use git where no sandbox is in force.
	AllowRemoteUnconfined bool
	// Program is git's absolute path. The default is the one in the system's folders.
	Program string
	// AuthorName and AuthorEmail sign commits. The default is the repository's
	// user.name and user.email, or else edgeclaw <edgeclaw@localhost>.
	AuthorName, AuthorEmail string
}

type client struct {
	Options
	workspace *workspace.Workspace
	box       *sandbox.Sandbox
	// turn is held by the call that changes something, since git does not wait for its own locks.
	turn turn.Turn
}

// New returns the git tool. It touches nothing until the tool is called.
func New(options Options) []*tools.Tool {
	c := &client{
		Options: options, workspace: workspace.New(options.Workspace), turn: turn.New(),
		box: sandbox.New(sandbox.Options{Workspace: options.Workspace, Hide: options.Hide, Backend: options.Sandbox}),
	}
	return []*tools.Tool{tools.New(tools.Spec[arguments]{
		Name:        "git_operations",
		Description: "Look at or change a git repository in the workspace.",
		Risk:        []tools.Class{tools.Read, tools.Write},
		Needs:       needs,
		Aliases:     []tools.Alias{{Name: "git"}},
		Adapt:       adapt,
		Timeout:     5 * time.Minute, // a stop leaves a lock behind, and an SD card is slow
		Available:   c.available,
	}, c.call)}
}

func (c *client) program() string {
	if c.Program != "" {
		return sandbox.Find(c.Program)
	}
	return sandbox.Find("git")
}

func (c *client) available() error {
	if c.program() == "" {
		return tools.Errorf(tools.Unavailable, "git is not installed").WithHint("install it (apt install git), or correct program under [git] in config.toml")
	}
	return nil
}

func (c *client) call(ctx context.Context, args arguments) (any, error) {
	// Only a sandbox stops one who rewrites .git between our look at it and git's.
	if !tools.Caller(ctx).Origin.Local() && !c.AllowRemoteUnconfined {
		if err := c.box.Check(); err != nil {
			return nil, tools.Errorf(tools.Denied, "a remote caller may use git only in a sandbox, and %v", err).WithHint("%s", tools.AsError(err).Hint)
		}
	}
	if args.changes() {
		if err := c.turn.Take(ctx); err != nil {
			return nil, err
		}
		defer c.turn.Give()
	}
	if args.Operation == "init" {
		return c.create(ctx, args)
	}
	repo, err := c.open(ctx, args)
	if err != nil {
		return nil, err
	}
	if args.Files, err = repo.settle(ctx, args); err != nil {
		return nil, err
	}
	switch args.Operation {
	case "status":
		return repo.status(ctx, args.paths())
	case "diff":
		return repo.diff(ctx, args)
	case "log":
		return repo.log(ctx, args)
	case "branch":
		return repo.branches(ctx)
	}
	if !args.changes() {
		return repo.stashes(ctx)
	}
	return repo.change(ctx, args)
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

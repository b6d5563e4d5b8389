package app

import (
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/git"
)

func (a *App) gitPart() (part, error) {
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		return git.New(git.Options{
			Workspace: c.Home.Workspace(), Hide: a.secrets(), Sandbox: a.config.Sandbox.Backend, AllowRemoteUnconfined: a.config.Sandbox.AllowRemoteUnconfined,
			Program: c.Git.Program, AuthorName: c.Git.AuthorName, AuthorEmail: c.Git.AuthorEmail,
		}), c.CheckGit()
	})
}

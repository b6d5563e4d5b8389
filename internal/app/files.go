package app

import "github.com/edgeclaw/edgeclaw/tools/files"

func (a *App) filesPart() (part, error) {
	return part{tools: files.New(files.Options{Workspace: a.config.Home.Workspace()})}, nil
}

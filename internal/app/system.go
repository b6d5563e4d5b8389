package app

import (
	"github.com/edgeclaw/edgeclaw/tools/canvas"
	"github.com/edgeclaw/edgeclaw/tools/system"
)

func (a *App) systemPart() (part, error) {
	return part{tools: append(system.New(system.Options{}), canvas.New(canvas.Options{Workspace: a.config.Home.Workspace()})...)}, nil
}

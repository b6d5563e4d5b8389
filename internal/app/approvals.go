package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/tools"
)

type approvalServices struct{}

func (a *App) approvalsPart() (part, error) { return part{}, nil }

func (a *App) askPerson(context.Context, tools.Action) (bool, error) { return false, nil }

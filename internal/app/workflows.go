package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/service/workflow"
)

func (a *App) workflowsPart() (part, error) {
	a.workflows = workflow.New(workflow.Options{
		Store: a.store, Registry: a.registry, Workspace: a.config.Home.Workspace(), Announce: a.events.AddTx, Logger: a.options.Logger,
	})
	return part{tools: a.workflows.Tools(), run: func(ctx context.Context) error {
		a.workflows.Resume(ctx)
		return nil
	}}, nil
}

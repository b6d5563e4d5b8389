package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// part is one service, as the app handles it. Any field may be nil.
//
// Making a part and checking it must start nothing and write nothing, because
// that is also how a changed config is tried beside the running one.
type part struct {
	tools []*tools.Tool
	// check runs once all parts' tools are registered.
	check func() error
	// prepare runs in the daemon, once it has its MQTT channel and before any part runs.
	prepare func() error
	// run is the daemon's, until ctx ends. Its error stops the daemon.
	run func(ctx context.Context) error
	// reload takes on a changed config, with which a whole app has been built.
	reload func(*config.Config) error
}

// services are the parts that others use.
type services struct {
	outboxServices
	commandServices
	approvalServices
	jobServices
}

// buildParts goes in an order in which each part finds those that it uses.
func (a *App) buildParts() (parts []part, err error) {
	for _, build := range []func() (part, error){
		a.outboxPart, a.eventsPart, a.statePart, a.boardsPart, a.approvalsPart, a.commandsPart,
		a.workflowsPart, a.jobsPart, a.watchesPart, a.homeAssistantPart,
	} {
		built, err := build()
		if err != nil {
			return nil, err
		}
		parts = append(parts, built)
	}
	return parts, nil
}

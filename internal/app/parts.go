package app

import (
	"context"
	"errors"
	"sync"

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
	// close ends whatever its calls have started, with or without a daemon.
	close func()
	// listens is a part that acts on what comes from outside, which `cron worker` leaves out.
	listens bool
}

// services are the parts that others use.
type services struct {
	outboxServices
	commandServices
	approvalServices
	jobServices
	sessionServices
	agentServices
	proxyServices
	browserServices
	a2aServices
	statusServices
	transferServices
}

// buildParts goes in an order in which each part finds those that it uses.
func (a *App) buildParts() (parts []part, err error) {
	for _, build := range []func() (part, error){
		a.proxyPart, a.outboxPart, a.eventsPart, a.statePart, a.transferPart, a.boardsPart, a.approvalsPart, listening(a.commandsPart),
		a.filesPart, a.shellPart, a.gitPart, a.systemPart, a.browserPart, a.webPart, a.searchPart, a.composioPart, a.pdfPart, a.mediaPart,
		a.sessionsPart, a.agentPart, a.memoryPart, a.knowledgePart, a.tasksPart, a.agentsPart,
		a.a2aPart, a.mcpServersPart, a.skillsPart, a.pluginsPart, a.doctorPart,
		a.workflowsPart, a.jobsPart, listening(a.watchesPart), listening(a.homeAssistantPart),
		a.presencePart, a.remotePart, a.statusPart, listening(a.metricsPart),
	} {
		built, err := build()
		if err != nil {
			return nil, err
		}
		parts = append(parts, built)
	}
	return parts, nil
}

func listening(build func() (part, error)) func() (part, error) {
	return func() (part, error) {
		built, err := build()
		built.listens = true
		return built, err
	}
}

func (a *App) prepareParts() error {
	for _, part := range a.parts {
		if part.prepare == nil {
			continue
		}
		if err := part.prepare(); err != nil {
			return err
		}
	}
	return nil
}

// runParts starts the parts. One that fails calls stop, which must end ctx.
func (a *App) runParts(ctx context.Context, stop func()) (wait func() error) {
	var workers sync.WaitGroup
	failures := make([]error, len(a.parts))
	for i, part := range a.parts {
		if part.run != nil {
			workers.Go(func() {
				if failures[i] = part.run(ctx); failures[i] != nil {
					stop()
				}
			})
		}
	}
	return func() error {
		<-ctx.Done()
		workers.Wait()
		return errors.Join(failures...)
	}
}

// family is a part whose tools keep no state, so that a changed config just replaces them.
func (a *App) family(build func(*config.Config) ([]*tools.Tool, error)) (part, error) {
	built, err := build(a.config)
	return part{tools: built, reload: func(c *config.Config) error {
		built, err := build(c)
		if err != nil {
			return err
		}
		return a.registry.Replace(built...)
	}}, err
}

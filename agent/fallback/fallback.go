// Package fallback is an [agent.Model] that turns to a second model while the
// first is out of reach, as when a hosted model has a small local one behind it.
package fallback

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/internal/remote"
	"github.com/edgeclaw/edgeclaw/tools"
)

const shortestRest, longestRest = time.Minute, 30 * time.Minute

// Options configure a [Model].
type Options struct {
	// First is a client from package openai or anthropic, which tell a server that
	// is down, overloaded or out of quota from one that refuses a request.
	First  agent.Model
	Second agent.Model
	// Name is the second model's, for [agent.Response.Fallback].
	Name string
	// Logger, unless nil, is told why the first model was left.
	Logger *slog.Logger
}

// Model is safe for concurrent use.
type Model struct {
	options Options
	// rest is when to try the first model again, or nil.
	rest atomic.Pointer[time.Time]
}

// New contacts neither model.
func New(options Options) *Model { return &Model{options: options} }

// Complete asks the second model only for the first one's outage, and never
// once part of an answer has been shown.
func (m *Model) Complete(ctx context.Context, request agent.Request) (agent.Response, error) {
	shown := false
	if show := request.OnText; show != nil {
		request.OnText = func(piece string) {
			shown = true
			show(piece)
		}
	}
	if until := m.rest.Load(); until != nil && time.Now().Before(*until) {
		response, err := m.second(ctx, request)
		if !isOutage(err) || shown {
			return response, err
		}
		// With both down, there is nothing to lose by an early try.
		response, firstErr := m.first(ctx, request)
		if isOutage(firstErr) {
			return response, m.bothFailed(firstErr, err)
		}
		return response, firstErr
	}
	response, firstErr := m.first(ctx, request)
	if !isOutage(firstErr) || shown {
		return response, firstErr
	}
	tools.Report(ctx, tools.Progress{Stage: remote.Stage, Note: fmt.Sprintf("%v; asking %s", firstErr, m.options.Name)})
	response, err := m.second(ctx, request)
	if err != nil && ctx.Err() == nil {
		err = m.bothFailed(firstErr, err)
	}
	return response, err
}

func isOutage(err error) bool {
	_, ok := errors.AsType[*remote.Outage](err)
	return ok
}

func (m *Model) first(ctx context.Context, request agent.Request) (agent.Response, error) {
	start := time.Now()
	response, err := m.options.First.Complete(remote.Hurry(ctx), request)
	if outage, ok := errors.AsType[*remote.Outage](err); ok {
		// The longer it takes to find the model down, the less often it is tried.
		rest := min(max(shortestRest, outage.After, 10*time.Since(start)), longestRest)
		m.rest.Store(new(time.Now().Add(rest)))
		if m.options.Logger != nil {
			m.options.Logger.Warn("using the fallback model", "model", m.options.Name, "for", rest.Round(time.Second), "why", err)
		}
	} else if ctx.Err() == nil {
		m.rest.Store(nil)
	}
	return response, err
}

func (m *Model) second(ctx context.Context, request agent.Request) (agent.Response, error) {
	response, err := m.options.Second.Complete(ctx, request)
	if err == nil {
		response.Fallback = m.options.Name
	}
	return response, err
}

// bothFailed keeps the second's code, so that the agent can still mend a request that is too large for it.
func (m *Model) bothFailed(first, second error) error {
	return fmt.Errorf("%s; and from the fallback, %s: %w", first.Error(), m.options.Name, second)
}

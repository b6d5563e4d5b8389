package modelapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

const shortestRest, longestRest = time.Minute, 30 * time.Minute

// Fallback is an [agent.Model] that turns to a second model while the first is out of
// reach, as when a hosted model has a small local one behind it. It is safe for
// concurrent use.
type Fallback struct {
	// First is a client that is built on a [Server], which tells a server that is down,
	// overloaded or out of quota from one that refuses a request.
	First  agent.Model
	Second agent.Model
	// Name is the second model's, for [agent.Response.Fallback].
	Name string
	// Logger, unless nil, is told why the first model was left.
	Logger *slog.Logger

	// rest is when to try the first model again, or nil.
	rest atomic.Pointer[time.Time]
}

// Complete asks the second model only for the first one's outage, and never
// once part of an answer has been shown.
func (m *Fallback) Complete(ctx context.Context, request agent.Request) (agent.Response, error) {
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
	tools.Report(ctx, tools.Progress{Stage: waitStage, Note: fmt.Sprintf("%v; asking %s", firstErr, m.Name)})
	response, err := m.second(ctx, request)
	if err != nil && ctx.Err() == nil {
		err = m.bothFailed(firstErr, err)
	}
	return response, err
}

func isOutage(err error) bool {
	_, ok := errors.AsType[*outageError](err)
	return ok
}

func (m *Fallback) first(ctx context.Context, request agent.Request) (agent.Response, error) {
	start := time.Now()
	response, err := m.First.Complete(hurry(ctx), request)
	if outage, ok := errors.AsType[*outageError](err); ok {
		// The longer it takes to find the model down, the less often it is tried.
		rest := min(max(shortestRest, outage.after, 10*time.Since(start)), longestRest)
		m.rest.Store(new(time.Now().Add(rest)))
		if m.Logger != nil {
			m.Logger.Warn("using the fallback model", "model", m.Name, "for", rest.Round(time.Second), "why", err)
		}
	} else if ctx.Err() == nil {
		m.rest.Store(nil)
	}
	return response, err
}

func (m *Fallback) second(ctx context.Context, request agent.Request) (agent.Response, error) {
	response, err := m.Second.Complete(ctx, request)
	if err == nil {
		response.Fallback = m.Name
	}
	return response, err
}

// bothFailed keeps the second's code, so that the agent can still mend a request that is too large for it.
func (m *Fallback) bothFailed(first, second error) error {
	return fmt.Errorf("%s; and from the fallback, %s: %w", first.Error(), m.Name, second)
}

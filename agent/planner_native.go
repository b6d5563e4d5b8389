package agent

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// NativePlanner has the model make tool calls, as its server's API provides.
type NativePlanner struct{}

// Plan makes one request.
func (NativePlanner) Plan(ctx context.Context, round Round) (Plan, error) {
	return planNatively(ctx, round, false)
}

func planNatively(ctx context.Context, round Round, auto bool) (Plan, error) {
	request := round.Request
	request.OnText = streamOf(request.OnText, proseSoFar)
	response, err := round.Model.Complete(ctx, request)
	if err != nil {
		return Plan{}, err
	}
	if auto && len(response.Calls) == 0 && toolsWereDropped(request, response.Usage) {
		return Plan{}, tools.Errorf(NoToolCalls, "the server did not show the model its tools")
	}
	plan := Plan{Response: withoutThinking(response.Text), final: true}
	for _, call := range response.Calls {
		plan.Commands = append(plan.Commands, Command{Tool: call.Tool, Args: json.RawMessage(call.Args), callID: call.ID})
	}
	if auto && len(plan.Commands) == 0 && len(request.Tools) > 0 {
		if written, ok := parseWrittenCalls(plan.Response); ok {
			plan = written
		}
	}
	return unlessCut(plan, response.Truncated)
}

// toolsWereDropped tells by the count of tokens. llama-server says nothing when a chat
// template has no place for tools, and the model then invents its answer.
func toolsWereDropped(request Request, usage Usage) bool {
	const mostBytesInAToken = 12
	return usage.Input > 0 && usage.Input < Request{Tools: request.Tools}.size()/mostBytesInAToken
}

// unlessCut marks an answer that was cut off, and refuses any other such plan.
func unlessCut(plan Plan, truncated bool) (Plan, error) {
	switch plan = plan.normalised(); {
	case !truncated:
	case plan.NextAction == Execute:
		// Servers close the JSON of a cut call, so half a command would look whole.
		return Plan{}, cutShort("in the middle of a tool call, which was not run")
	case plan.Response == "":
		return Plan{}, cutShort("before it began its answer")
	default:
		plan.Response += "\n[Cut off: the model ran out of tokens.]"
	}
	return plan, nil
}

// cutShortError is a request that fitted, and left too little room for the response.
type cutShortError struct{ error }

func (e cutShortError) Unwrap() error { return e.error }

func cutShort(when string) error {
	return cutShortError{tools.Errorf(tools.TooLarge, "the model ran out of tokens %s", when).
		WithHint("give the model's server a larger context or output limit, or ask for less at once")}
}

func isCutShort(err error) bool { return errors.As(err, new(cutShortError)) }

// retryNative is how long a refusal of tools is remembered. It may have come from a
// fallback model, or from a server that has since been changed.
const retryNative = time.Hour

// autoPlanner plans natively for one model, until its server refuses that.
type autoPlanner struct{ refused atomic.Pointer[time.Time] }

func (p *autoPlanner) Plan(ctx context.Context, round Round) (Plan, error) {
	if refused := p.refused.Load(); refused == nil || round.Index == 0 && time.Since(*refused) > retryNative {
		plan, err := planNatively(ctx, round, true)
		if err == nil || tools.AsError(err).Code != NoToolCalls {
			p.refused.Store(nil)
			return plan, err
		}
		p.refused.Store(new(time.Now()))
	}
	return JSONPlanner{}.Plan(ctx, round)
}

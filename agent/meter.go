package agent

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// bytesPerToken is a guess, for a request not yet sent and a server that does not count.
	bytesPerToken = 4
	// maxAskedTokens is a limit on output that any server takes. Some refuse a higher one.
	maxAskedTokens = 4096
)

// meter is a [Model] that holds a prompt, and those around it, to their tokens.
type meter struct {
	model Model // nil for an agent that has only a planner
	limit int
	outer *meter

	mu       sync.Mutex
	usage    Usage
	spent    int // with guesses
	fallback string
}

func (m *meter) Complete(ctx context.Context, request Request) (Response, error) {
	if m.model == nil {
		return Response{}, tools.Errorf(tools.Unavailable, "the plan has no answer, and there is no model to ask for one")
	}
	input := request.size() / bytesPerToken
	left, tightest := m.left()
	if left -= input; left <= 0 {
		return Response{}, tightest.exhausted()
	}
	bounded := left <= cmp.Or(request.MaxTokens, maxAskedTokens)
	if bounded {
		request.MaxTokens = left
	}
	response, err := m.model.Complete(ctx, request)
	if err != nil {
		return Response{}, err
	}
	output := turn{{Text: response.Text, Calls: response.Calls}}.size() / bytesPerToken
	for each := m; each != nil; each = each.outer {
		each.add(response.Usage, cmp.Or(response.Usage.Input, input)+cmp.Or(response.Usage.Output, output))
	}
	m.mu.Lock()
	m.fallback = cmp.Or(response.Fallback, m.fallback)
	m.mu.Unlock()
	if response.Withheld {
		return Response{}, tools.Errorf(tools.Failed, "the server's content filter stopped the model's response, and none of its calls was run").
			WithHint("put it another way, or use another model")
	}
	if bounded && response.Truncated {
		return Response{}, tightest.exhausted()
	}
	return response, nil
}

func (m *meter) left() (left int, tightest *meter) {
	left = math.MaxInt
	for each := m; each != nil; each = each.outer {
		each.mu.Lock()
		if own := each.limit - each.spent; own <= left {
			left, tightest = own, each
		}
		each.mu.Unlock()
	}
	return left, tightest
}

func (m *meter) add(usage Usage, spent int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage = Usage{Input: m.usage.Input + usage.Input, Output: m.usage.Output + usage.Output, Cached: m.usage.Cached + usage.Cached}
	m.spent += spent
}

func (m *meter) reading() (_ Usage, fallback string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage, m.fallback
}

func (m *meter) exhausted() error {
	return tools.Errorf(TokenLimit, "the prompt needs more than its %d tokens", m.limit).
		WithHint("ask for less at once, or raise max_tokens under [agent] in config.toml")
}

func (r Request) size() int {
	size := len(r.System) + turn(r.Messages).size()
	for _, tool := range r.Tools {
		size += toolSize(tool)
	}
	return size
}

// orTimeLimit names the time limit, if that is why a prompt failed.
func orTimeLimit(ctx context.Context, err error) error {
	if limit, ok := errors.AsType[*tools.Error](context.Cause(ctx)); ok && limit.Code == TimeLimit {
		return limit
	}
	return err
}

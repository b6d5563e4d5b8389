package plugins

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const agentSchema = `{"properties": {"message": {"type": "string", "description": "what to ask or have done"}}}`

type depthKey struct{}

func (h *host) agentPlan(d *descriptor) plan {
	p := h.remoteAgentPlan(d)
	if name := d.localAgent(); name != "" {
		p = h.localAgentPlan(d, name)
	}
	p.spec.Description, p.schema = "Ask the agent "+d.name+".", json.RawMessage(agentSchema)
	ask := p.attempt
	p.attempt = func(ctx context.Context, input json.RawMessage, startClock func()) (json.RawMessage, error) {
		depth, _ := ctx.Value(depthKey{}).(int)
		if depth >= d.maxDepth {
			return nil, tools.Errorf(tools.TooLarge, "%s is asked from inside other agents' turns, and its max_depth of %d allows no more", d.toolName(), d.maxDepth).
				WithHint("do the work yourself")
		}
		return ask(context.WithValue(ctx, depthKey{}, depth+1), input, startClock)
	}
	return p
}

func (h *host) remoteAgentPlan(d *descriptor) plan {
	return plan{
		spec: tools.Spec[json.RawMessage]{Risk: []tools.Class{tools.Net}},
		attempt: func(ctx context.Context, input json.RawMessage, startClock func()) (json.RawMessage, error) {
			startClock()
			answer, err := h.SendToAgent(ctx, d.agent, input)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", d.toolName(), err)
			}
			return asObject(d, answer)
		},
	}
}

// localAgentPlan prefers the config's agent, whose place a spawned one must not take.
func (h *host) localAgentPlan(d *descriptor, name string) plan {
	target, agentKey, messageKey := "agent_send", "agent_id", "message"
	if i := slices.IndexFunc(h.Delegates, func(delegate string) bool { return strings.EqualFold(delegate, name) }); i >= 0 {
		target, agentKey, messageKey, name = "delegate", "agent", "prompt", h.Delegates[i]
	}
	return h.forwardPlan(d, target, []tools.Class{tools.Model}, func(input json.RawMessage) json.RawMessage {
		return jsontext.Of(map[string]string{agentKey: name, messageKey: asMessage(input)})
	})
}

// asMessage gives a lone message as it is, and any other arguments as JSON.
func asMessage(input json.RawMessage) string {
	var texts map[string]string
	if json.Unmarshal(input, &texts) == nil && len(texts) == 1 && texts["message"] != "" {
		return texts["message"]
	}
	return string(input)
}

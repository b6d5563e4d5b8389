package plugins

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// approvalPatience is how long a forwarded call may wait for a person, which timeout_ms does not count.
const approvalPatience = 24 * time.Hour

func (h *host) builtinPlan(d *descriptor) (plan, *Fault) {
	key := "module"
	if d.lines[key] == 0 {
		key = "name"
	}
	// These come and go, and a plug-in could name itself.
	if slices.ContainsFunc([]string{Prefix, "skill_", "mcp_"}, func(prefix string) bool { return strings.HasPrefix(d.module, prefix) }) {
		return plan{}, d.faultf(key, "call that tool by its own name", "%s is not a built-in tool", names.Quote(d.module))
	}
	target, err := h.Gate.Describe(d.module)
	if err != nil {
		return plan{}, d.faultf(key, tools.AsError(err).Hint, "%v", err)
	}
	p := h.forwardPlan(d, d.module, target.Risk, func(input json.RawMessage) json.RawMessage { return input })
	p.spec.Description = target.Description
	// The tool itself judges these, since it knows other names for its arguments.
	var schema map[string]json.RawMessage
	if json.Unmarshal(target.Parameters, &schema) == nil {
		delete(schema, "required")
		delete(schema, "additionalProperties")
		p.schema = jsontext.Of(schema)
	}
	return p, nil
}

// forwardPlan calls another tool through the gate, as the plug-in's caller. So policy judges
// the call under both names, and the plug-in gives nobody a right.
func (h *host) forwardPlan(d *descriptor, target string, risk []tools.Class, arguments func(json.RawMessage) json.RawMessage) plan {
	request := func(input json.RawMessage) tools.Request { return tools.Request{Tool: target, Args: arguments(input)} }
	return plan{
		spec: tools.Spec[json.RawMessage]{
			Risk: risk, Timeout: approvalPatience,
			Available: func() error {
				info, err := h.Gate.Describe(target)
				if err == nil && !info.Enabled {
					return info.Reason
				}
				return err
			},
			Needs: func(input json.RawMessage) (tools.Needs, error) {
				// A failure leaves no needs, which the gate takes for all of the risk. Screen then has the caller's own answer.
				action, _, _ := h.Gate.Preview(tools.Principal{Origin: tools.Config}, request(input))
				return tools.Needs{All: action.Needs}, nil
			},
			Screen: func(who tools.Principal, input json.RawMessage) error { return h.screen(d, who, request(input)) },
		},
		attempt: func(ctx context.Context, input json.RawMessage, startClock func()) (json.RawMessage, error) {
			reply := h.forward(ctx, tools.Request{Tool: d.toolName(), Args: input}, request(input), startClock)
			if !reply.OK {
				return nil, reply.Error
			}
			return reply.Result, nil
		},
	}
}

// forward does not ask a person again about what they have just approved under the plug-in's
// name. It does if the tool adds to the call, as a flash adds its file's hash.
func (h *host) forward(ctx context.Context, outer, inner tools.Request, startClock func()) tools.Reply {
	who := tools.Caller(ctx)
	var began atomic.Bool
	terms := tools.Terms{BeforeRun: func(bool) error { began.Store(true); startClock(); return nil }}
	_, approved, outerErr := h.Gate.Preview(who, outer)
	seen, asks, innerErr := h.Gate.Preview(who, inner)
	if approved && asks && errors.Join(outerErr, innerErr) == nil {
		agreeing := tools.WithApprover(ctx, func(_ context.Context, action tools.Action) (bool, error) {
			return bytes.Equal(action.Args, seen.Args), nil
		})
		if reply := h.Gate.CallWith(untilBegun{ctx, agreeing, &began}, who, inner, terms); began.Load() {
			return reply
		}
	}
	return h.Gate.CallWith(ctx, who, inner, terms)
}

// untilBegun has further values until a call begins, so that its approval does not reach the calls that it makes.
type untilBegun struct {
	context.Context
	before context.Context
	began  *atomic.Bool
}

func (c untilBegun) Value(key any) any {
	if c.began.Load() {
		return c.Context.Value(key)
	}
	return c.before.Value(key)
}

package tools

import (
	"context"
	"fmt"
	"maps"
	"math"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// approve asks a person, and returns the call that they agreed to.
func (r *Registry) approve(ctx context.Context, who Principal, request Request, call *prepared) (*prepared, error) {
	name := call.tool.name
	approver, _ := ctx.Value(approverKey{}).(Approver)
	if approver == nil {
		approver = r.options.Approver
	}
	switch {
	case approver != nil:
	case call.ruling.verdict() == ask:
		return nil, call.ruling.refusal(name)
	default:
		return nil, Errorf(Denied, "%s needs approval, and there is nobody to ask", name)
	}
	if !call.tool.pin.IsNil() {
		pins, err := call.tool.pinned(context.WithValue(ctx, callerKey{}, who), call.args)
		if err != nil {
			return nil, AsError(err)
		}
		maps.Copy(call.args, pins)
		request = Request{ID: request.ID, Tool: name, Args: must(jsontext.Encode(call.args))}
		if call, err = r.prepare(who, request); err != nil {
			return nil, err
		}
	}
	approved, err := approver(ctx, call.action(who, request, math.MaxInt))
	if err != nil {
		return nil, fmt.Errorf("%s did not run: %w", name, err)
	}
	if !approved {
		return nil, Errorf(Denied, "%s was not approved", name)
	}
	// An answer can take hours, in which the policy or the tool may have changed.
	return r.prepare(who, request)
}

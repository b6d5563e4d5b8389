package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

const (
	// maxResult bounds a result's JSON, so that a reply fits any broker.
	maxResult  = 256 << 10
	maxMessage = 4 << 10
	// overrun is how long past its time limit a tool may take to wind up.
	overrun = 10 * time.Second
)

// An Auditor records calls that change something.
type Auditor interface {
	// Begin runs before the call, so that a power cut cannot hide one. If it
	// fails the call does not run. end gets the failure, or nil for success. A text
	// argument of over 256 KiB comes as its size, its start and its end.
	Begin(action Action) (end func(*Error), err error)
}

// prepared is a valid call and policy's ruling on it.
type prepared struct {
	tool   *Tool
	args   map[string]any
	needs  []Class
	ruling ruling
	run    runner
}

// Terms are what a caller adds to one call. They do not reach the calls that it makes.
type Terms struct {
	// Ask has a person approve the call even if policy allows it.
	Ask bool
	// BeforeRun is called once the call is allowed and approved, and until it
	// returns the call has had no effect. An error from it ends the call.
	BeforeRun func(changes bool) error
}

// Call takes a request through the gate. Every failure becomes a reply.
func (r *Registry) Call(ctx context.Context, who Principal, request Request) Reply {
	return r.CallWith(ctx, who, request, Terms{})
}

// CallWith is [Registry.Call] on further terms.
func (r *Registry) CallWith(ctx context.Context, who Principal, request Request, terms Terms) Reply {
	result, err := r.call(ctx, who, request, terms)
	if err == nil {
		return Reply{ID: request.ID, OK: true, Result: result}
	}
	reply := Failure(request.ID, err)
	reply.Error.Message = clipText(reply.Error.Message, maxMessage)
	reply.Error.Hint = clipText(reply.Error.Hint, maxMessage)
	reply.Error.Details = Clip(reply.Error.Details, maxResult)
	if reply.Error.Code == Denied && (who.Origin != CLI || who.Model) { // a person sees the reply
		r.options.Logger.Warn("call refused", "origin", who.Origin, "model", who.Model, "reason", reply.Error.Message)
	}
	return reply
}

// Check returns the error with which an unattended call would be refused now,
// and runs nothing. It is for requests that are stored to run later.
func (r *Registry) Check(who Principal, request Request) error {
	_, _, err := r.Preview(who, request)
	return err
}

// Preview is [Registry.Check] that also says what the call would be, and whether
// it would wait for approval.
func (r *Registry) Preview(who Principal, request Request) (_ Action, asks bool, err error) {
	defer r.recoverInto(&err)
	call, err := r.prepare(who, request)
	if err != nil {
		return Action{}, false, err
	}
	if asks = call.ruling.verdict() == ask; asks && r.options.Approver == nil {
		return Action{}, false, call.ruling.refusal(call.tool.name)
	}
	return call.action(who, request, math.MaxInt), asks, nil
}

func (r *Registry) call(ctx context.Context, who Principal, request Request, terms Terms) (_ json.RawMessage, err error) {
	defer r.recoverInto(&err)
	call, err := r.prepare(who, request)
	if err == nil && (terms.Ask || call.ruling.verdict() == ask) {
		call, err = r.approve(ctx, who, request, call)
	}
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not start: %w", call.tool.name, ctx.Err())
	}
	if terms.BeforeRun != nil {
		if err := terms.BeforeRun(changes(call.needs)); err != nil {
			return nil, fmt.Errorf("%s did not start: %w", call.tool.name, err)
		}
	}
	ctx = context.WithValue(ctx, callerKey{}, who)
	if !changes(call.needs) || r.options.Auditor == nil {
		return r.run(ctx, call)
	}
	end, err := r.options.Auditor.Begin(call.action(who, request, maxResult))
	if err != nil {
		return nil, Errorf(Unavailable, "%s did not run, because it could not be recorded: %v", call.tool.name, err).
			WithHint("%s", cmp.Or(AsError(err).Hint, "check that the disk has room and is writable"))
	}
	result, err := r.run(ctx, call)
	if err != nil {
		end(AsError(err))
		return nil, err
	}
	end(nil)
	return result, nil
}

func (r *Registry) prepare(who Principal, request Request) (*prepared, error) {
	name, rawArgs, err := request.asCall()
	if err != nil {
		return nil, err
	}
	if len(rawArgs) > maxArguments {
		return nil, Errorf(TooLarge, "the arguments are %d bytes, and the limit is %d", len(rawArgs), maxArguments).
			WithHint("put the data in a workspace file, and give its path")
	}
	found, err := r.resolve(name)
	if err != nil {
		return nil, err
	}
	tool := found.tool
	if !who.withinLimit(tool.name) {
		return nil, Errorf(Denied, "%s is not among the tools that this agent was given", tool.name).
			WithHint("do without it, or say that it is needed")
	}
	if reason := tool.switchedOff(); reason != nil {
		return nil, fmt.Errorf("%s is switched off: %w", tool.name, reason)
	}
	args, err := tool.check(rawArgs, found.adapt)
	if err != nil {
		return nil, err
	}
	needs, run, err := tool.bind(who, args)
	if err != nil {
		return nil, AsError(err)
	}
	if len(needs.All)+len(needs.OneOf) == 0 {
		needs.All = tool.risk // no call goes unjudged
	}
	guarded := slices.DeleteFunc(slices.Clone(tool.parameters().guarded), func(name string) bool { return args[name] != true })
	policy := r.policy.Load()
	call := &prepared{
		tool: tool, args: args, run: run,
		needs:  slices.Concat(needs.All, needs.OneOf[:min(1, len(needs.OneOf))]),
		ruling: policy.judge(who, tool.name, needs, guarded),
	}
	if tool.preparatory {
		call.ruling = slices.DeleteFunc(call.ruling, func(o obstacle) bool { return o.verdict == ask && !slices.Contains(o.rules.Ask, tool.name) })
	}
	if call.ruling.verdict() == deny {
		return nil, call.ruling.refusal(tool.name)
	}
	if err := policy.checkRemoteExec(who, slices.Concat(needs.All, needs.OneOf)); err != nil {
		return nil, err
	}
	return call, nil
}

func (c *prepared) action(who Principal, request Request, longestText int) Action {
	return Action{
		RequestID: request.ID, Principal: who, Tool: c.tool.name,
		Args: c.tool.parameters().summarise(c.args, longestText), Needs: c.needs,
	}
}

// run waits for the tool even when the caller has gone, because only the tool
// knows where it is safe to stop. Only one that outlasts its limit is left behind.
func (r *Registry) run(ctx context.Context, call *prepared) (json.RawMessage, error) {
	name, limit := call.tool.name, call.tool.timeout
	var (
		result json.RawMessage
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer r.recoverInto(&err)
		result, err = call.execute(ctx)
	}()
	abandon := time.NewTimer(limit + overrun)
	defer abandon.Stop()
	select {
	case <-done:
		return result, err
	case <-abandon.C:
		return nil, Errorf(Timeout, "%s did not finish in %v and did not stop when told to", name, limit).
			WithHint("it may still take effect, so look before you repeat it")
	}
}

// execute holds all that can run a tool's own code, its Error and MarshalJSON
// methods included, so that one recover and one timer cover them.
func (c *prepared) execute(parent context.Context) (json.RawMessage, error) {
	name, limit := c.tool.name, c.tool.timeout
	ctx, cancel := context.WithTimeout(parent, limit)
	defer cancel()
	value, err := c.run(ctx)
	if err != nil {
		failure := AsError(err)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil && parent.Err() == nil {
			message := fmt.Sprintf("%s did not finish in %v: %v", name, limit, err)
			failure.Code, failure.Message = Timeout, strings.TrimSuffix(message, ": "+context.DeadlineExceeded.Error())
		}
		return nil, failure
	}
	result, err := jsontext.Encode(value)
	if err != nil {
		return nil, Errorf(Internal, "%s ran, but its result is not JSON: %v", name, err)
	}
	if string(result) == "null" {
		return json.RawMessage("{}"), nil
	}
	return Clip(result, maxResult), nil
}

func (r *Registry) recoverInto(err *error) {
	if cause := recover(); cause != nil {
		r.options.Logger.Error("tool panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = Errorf(Internal, "the tool crashed: %v", cause).
			WithHint("this is a bug in edgeclaw; its log has the stack trace")
	}
}

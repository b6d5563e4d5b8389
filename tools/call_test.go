package tools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

type auditor struct {
	fail  error
	begun []tools.Action
	ended []*tools.Error
}

func (a *auditor) Begin(action tools.Action) (func(*tools.Error), error) {
	a.begun = append(a.begun, action)
	return func(err *tools.Error) { a.ended = append(a.ended, err) }, a.fail
}

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("late") }

func TestEveryEndingIsRepliedAndRecorded(t *testing.T) {
	fails := func(err error) func(context.Context) (any, error) {
		return func(context.Context) (any, error) { return nil, err }
	}
	returns := func(value any) func(context.Context) (any, error) {
		return func(context.Context) (any, error) { return value, nil }
	}
	busy := tools.Errorf(tools.Busy, "port in use").WithHint("wait")
	for name, test := range map[string]struct {
		run           func(context.Context) (any, error)
		code          tools.Code
		message, hint string
	}{
		"plain error":          {fails(errors.New("no")), tools.Failed, "no", ""},
		"wrapped Error":        {fails(fmt.Errorf("uno: %w", busy)), tools.Busy, "uno: port in use", "wait"},
		"the tool's deadline":  {fails(fmt.Errorf("sync: %w", context.DeadlineExceeded)), tools.Timeout, "sync: ", ""},
		"panic":                {func(context.Context) (any, error) { panic("boom") }, tools.Internal, "the tool crashed: boom", "bug"},
		"nil *Error as error":  {fails((*tools.Error)(nil)), tools.Internal, "the tool crashed", "bug"},
		"panic while encoding": {returns(explosive{}), tools.Internal, "the tool crashed: late", "bug"},
		"result is not JSON":   {returns(make(chan int)), tools.Internal, "job ran, but its result is not JSON", ""},
	} {
		t.Run(name, func(t *testing.T) {
			log := &auditor{}
			reply := registry(t, tools.Options{Auditor: log}, doing(test.run)).Call(t.Context(), cli(), request("job", ""))
			wantError(t, reply, test.code, test.message, test.hint)
			if reply.ID != "r1" || len(log.ended) != 1 || log.ended[0].Code != test.code {
				t.Errorf("reply %q was recorded as %+v", reply.ID, log.ended)
			}
		})
	}
}

func TestPanicBeforeTheRunIsAnErrorWithALoggedStack(t *testing.T) {
	for name, spec := range map[string]tools.Spec[none]{
		"adapter":   {Adapt: func(map[string]any) error { panic("boom") }},
		"needs":     {Needs: func(none) (tools.Needs, error) { panic("boom") }},
		"available": {Available: func() error { panic("boom") }},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			spec.Name = "job"
			r := registry(t, tools.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, echo(spec))
			wantError(t, r.Call(t.Context(), cli(), request("job", "")), tools.Internal, "boom", "")
			wantError(t, tools.Failure("", r.Check(cli(), request("job", ""))), tools.Internal, "boom", "")
			if !strings.Contains(log.String(), "call_test.go") {
				t.Errorf("the log has no stack: %s", &log)
			}
		})
	}
}

func TestTimeLimits(t *testing.T) {
	obeys := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	takes := func(d time.Duration) func(context.Context) error {
		return func(context.Context) error {
			time.Sleep(d)
			return nil
		}
	}
	const never = time.Hour
	for name, test := range map[string]struct {
		limit, leave time.Duration
		run          func(context.Context) error
		took         time.Duration
		code         tools.Code
		message      string
	}{
		"a minute by default":         {0, never, obeys, time.Minute, tools.Timeout, "job did not finish in 1m0s"},
		"the tool's own limit":        {time.Second, never, obeys, time.Second, tools.Timeout, "job did not finish in 1s"},
		"late success is success":     {time.Second, never, takes(5 * time.Second), 5 * time.Second, "", ""},
		"a stuck tool is left":        {time.Second, never, takes(time.Minute), 11 * time.Second, tools.Timeout, "job did not finish in 1s and did not stop when told to"},
		"the caller leaves":           {0, time.Second, obeys, time.Second, tools.Cancelled, "context canceled"},
		"a tool may finish its write": {0, time.Second, takes(30 * time.Second), 30 * time.Second, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := registry(t, tools.Options{}, tools.New(tools.Spec[none]{Name: "job", Risk: classes(tools.Read), Timeout: test.limit},
					func(ctx context.Context, _ none) (none, error) { return none{}, test.run(ctx) }))
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(test.leave, cancel)
				start, got := time.Now(), tools.Error{}
				if reply := r.Call(ctx, cli(), request("job", "")); !reply.OK {
					got = *reply.Error
				}
				if took := time.Since(start); took != test.took || got.Code != test.code || got.Message != test.message {
					t.Errorf("got %#v after %v", got, took)
				}
				time.Sleep(never) // for the tool that was left
			})
		})
	}
}

func TestTimeSpentAskingIsNotTheTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registry(t, tools.Options{Policy: rules("cli ask *")}, doing(func(ctx context.Context) (any, error) { return nil, ctx.Err() }))
		ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) {
			time.Sleep(time.Hour)
			return true, nil
		})
		wantResult(t, r.Call(ctx, cli(), request("job", "")), "{}")
	})
}

func TestCallThatMustNotStart(t *testing.T) {
	log := &auditor{fail: errors.New("disk full")}
	r := registry(t, tools.Options{Auditor: log}, doing(func(context.Context) (any, error) {
		t.Error("the tool ran")
		return nil, nil
	}))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, r.Call(gone, cli(), request("job", "")), tools.Cancelled, "job did not start", "")
	wantError(t, r.Call(t.Context(), mqtt(), request("job", "")), tools.Denied, "", "")
	wantError(t, r.Call(t.Context(), cli(), request("job", `{"x":1}`)), tools.InvalidArgs, "", "it takes no arguments")
	if err := r.Check(cli(), request("job", "")); err != nil || len(log.begun) > 0 {
		t.Errorf("Check gave %v, and %d calls were recorded", err, len(log.begun))
	}
	wantError(t, r.Call(t.Context(), cli(), request("job", "")), tools.Unavailable, "could not be recorded: disk full", "disk has room")
}

func TestAuditorAndApproverSeeTheNormalisedCall(t *testing.T) {
	log := &auditor{}
	flash := tools.New(tools.Spec[everyKind]{Name: "burn", Risk: classes(tools.Flash), Aliases: []tools.Alias{{Name: "upload"}}},
		func(context.Context, everyKind) (none, error) {
			if len(log.begun) != 1 || len(log.ended) != 0 {
				t.Errorf("while the tool runs, the log is %+v", log)
			}
			return none{}, nil
		})
	r := registry(t, tools.Options{Auditor: log}, flash, declared[none]())
	var asked []tools.Action
	ctx := tools.WithApprover(t.Context(), func(_ context.Context, action tools.Action) (bool, error) {
		asked = append(asked, action)
		return true, nil
	})
	wantResult(t, r.Call(ctx, byModel(cli()), request("probe", "")), "{}") // a read leaves no record
	wantResult(t, r.Call(ctx, byModel(cli()), request("upload", `{"Address":16,"data":"YWJj"}`)), "{}")
	want := []tools.Action{{
		RequestID: "r1", Principal: byModel(cli()), Tool: "burn", Needs: classes(tools.Flash),
		Args: json.RawMessage(`{"address":"0x10","data":"3 bytes, sha256 ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}`),
	}}
	if !reflect.DeepEqual(log.begun, want) || !reflect.DeepEqual(asked, want) || len(log.ended) != 1 || log.ended[0] != nil {
		t.Errorf("recorded %+v, asked %+v, want %+v", log, asked, want)
	}
}

func TestRepliesAreBounded(t *testing.T) {
	long := map[string]string{"out": strings.Repeat("x", 300<<10)}
	for name, failure := range map[string]error{
		"result": nil,
		"error":  tools.Errorf(tools.Failed, "%s", long["out"]).WithHint("%s", long["out"]).WithDetails(long),
	} {
		r := registry(t, tools.Options{}, doing(func(context.Context) (any, error) { return long, failure }))
		text, err := json.Marshal(r.Call(t.Context(), cli(), request("job", "")))
		if err != nil || len(text) < 250<<10 || len(text) > 265<<10 || !bytes.Contains(text, []byte(`"clipped":true`)) {
			t.Errorf("%s: %d bytes, %v", name, len(text), err)
		}
	}
}

func TestToolKnowsItsCallerAndReportsProgress(t *testing.T) {
	r := registry(t, tools.Options{}, doing(func(ctx context.Context) (any, error) {
		tools.Report(ctx, tools.Progress{Stage: "write", Done: 1, Total: 2})
		return tools.Caller(ctx), nil
	}))
	var seen []tools.Progress
	listening := tools.WithProgress(t.Context(), func(p tools.Progress) { seen = append(seen, p) })
	wantResult(t, r.Call(listening, byModel(cli()), request("job", "")), `{"origin":"cli","model":true}`)
	wantResult(t, r.Call(t.Context(), cli(), request("job", "")), `{"origin":"cli"}`)
	if len(seen) != 1 || seen[0].Stage != "write" || tools.Caller(listening) != (tools.Principal{}) {
		t.Errorf("saw %+v, and outside a call the caller is %+v", seen, tools.Caller(listening))
	}
}

func TestPromptPassesTheGateAsACall(t *testing.T) {
	type prompt struct {
		Prompt  string `json:"prompt"`
		Session string `json:"session,omitempty"`
	}
	r := registry(t, tools.Options{}, echo(tools.Spec[prompt]{Name: tools.PromptTool, Risk: classes(tools.Model)}))
	call := func(who tools.Principal, request tools.Request) tools.Reply { return r.Call(t.Context(), who, request) }
	wantResult(t, call(cli(), tools.Request{Prompt: "why?", Session: "shed", Args: []byte("{}")}), `{"prompt":"why?","session":"shed"}`)
	wantError(t, call(mqtt(), tools.Request{Prompt: "why?"}), tools.Denied, `needs "model"`, "")
	wantError(t, call(cli(), tools.Request{}), tools.BadRequest, "neither", "send {")
	wantError(t, call(cli(), tools.Request{Tool: "job", Prompt: "why?"}), tools.BadRequest, "both", "one of them")
	wantError(t, call(cli(), tools.Request{Prompt: "why?", Args: []byte(`{"a":1}`)}), tools.BadRequest, `"args"`, "prompt's text")
}

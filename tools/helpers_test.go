package tools_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

type none struct{}

func cli() tools.Principal  { return tools.Principal{Origin: tools.CLI} }
func mqtt() tools.Principal { return tools.Principal{Origin: tools.MQTT} }

func byModel(who tools.Principal) tools.Principal {
	who.Model = true
	return who
}

func classes(list ...tools.Class) []tools.Class { return list }

// echo declares a tool that returns the arguments that reached it.
func echo[A any](spec tools.Spec[A]) *tools.Tool {
	if spec.Risk == nil {
		spec.Risk = classes(tools.Read)
	}
	return tools.New(spec, func(_ context.Context, args A) (A, error) { return args, nil })
}

// doing declares a tool named job that needs write.
func doing(run func(context.Context) (any, error)) *tools.Tool {
	return tools.New(tools.Spec[none]{Name: "job", Risk: classes(tools.Write)},
		func(ctx context.Context, _ none) (any, error) { return run(ctx) })
}

func registry(t testing.TB, options tools.Options, list ...*tools.Tool) *tools.Registry {
	t.Helper()
	r := tools.NewRegistry(options)
	if err := r.Add(list...); err != nil {
		t.Fatal(err)
	}
	return r
}

func request(tool, args string) tools.Request {
	return tools.Request{ID: "r1", Tool: tool, Args: json.RawMessage(args)}
}

func wantResult(t testing.TB, reply tools.Reply, want string) {
	t.Helper()
	if !reply.OK || reply.Error != nil || string(reply.Result) != want {
		t.Errorf("got result %s and error %+v, want %s", reply.Result, reply.Error, want)
	}
}

// wantError takes parts of the message and of the hint.
func wantError(t testing.TB, reply tools.Reply, code tools.Code, message, hint string) {
	t.Helper()
	err := reply.Error
	if reply.OK || err == nil || err.Code != code || !strings.Contains(err.Message, message) || !strings.Contains(err.Hint, hint) {
		t.Errorf("got result %.200s and error %#v, want %s with message %q and hint %q", reply.Result, err, code, message, hint)
	}
}

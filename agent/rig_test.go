package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

// rig is an agent behind a gate, as a caller meets it.
type rig struct {
	t        testing.TB
	registry *tools.Registry
	agent    *agent.Agent
	options  agent.Options
}

func rigWith(t testing.TB, options agent.Options, policy tools.Policy, offered ...*tools.Tool) *rig {
	t.Helper()
	options.Registry = tools.NewRegistry(tools.Options{Policy: policy})
	made := agent.New(options)
	if err := options.Registry.Add(append(offered, made.Tools()...)...); err != nil {
		t.Fatal(err)
	}
	return &rig{t, options.Registry, made, options}
}

// scripted is a rig whose model follows a script, over HTTP. MQTT may prompt and read.
func scripted(t *testing.T, script ...model.Step) (*rig, *model.Server) {
	t.Helper()
	server := model.Start(t, script...)
	client, err := openai.New(openai.Options{BaseURL: server.URL, Model: "small"})
	if err != nil {
		t.Fatal(err)
	}
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"model"}}}}
	return rigWith(t, agent.Options{Model: client, MaxRounds: 3}, policy,
		sensor(),
		simpleTool("pump_on", tools.Actuate, func(ctx context.Context) (any, error) { return tools.Caller(ctx), nil }),
		simpleTool("dump", tools.Read, func(context.Context) (any, error) { return longText(), nil }),
		simpleTool("broken", tools.Read, func(context.Context) (any, error) {
			return nil, tools.Errorf(tools.Failed, "no board").WithHint("plug it in").WithDetails(longText())
		}),
	), server
}

func longText() any { return map[string]string{"text": strings.Repeat("line ", 20000)} }

func sensor() *tools.Tool {
	type args struct {
		Pin string `json:"pin"`
	}
	spec := tools.Spec[args]{Name: "analog_read", Description: "Read an analog pin.", Risk: []tools.Class{tools.Read}}
	return tools.New(spec, func(_ context.Context, a args) (any, error) {
		return map[string]any{"pin": a.Pin, "value": 417}, nil
	})
}

func simpleTool(name string, class tools.Class, run func(context.Context) (any, error)) *tools.Tool {
	return tools.New(tools.Spec[struct{}]{Name: name, Risk: []tools.Class{class}},
		func(ctx context.Context, _ struct{}) (any, error) { return run(ctx) })
}

type modelFunc func(context.Context, agent.Request) (agent.Response, error)

func (f modelFunc) Complete(ctx context.Context, request agent.Request) (agent.Response, error) {
	return f(ctx, request)
}

func person() tools.Principal { return tools.Principal{Origin: tools.CLI} }

func (r *rig) prompt(ctx context.Context, who tools.Principal, session, text string) tools.Reply {
	return r.registry.Call(ctx, who, tools.Request{Prompt: text, Session: session})
}

// answer puts a prompt from the CLI that must succeed.
func (r *rig) answer(ctx context.Context, session, text string) outcome {
	r.t.Helper()
	reply := r.prompt(ctx, person(), session, text)
	if !reply.OK {
		r.t.Fatalf("the prompt failed: %s %s", reply.Error.Message, reply.Error.Details)
	}
	return outcomeOf(r.t, reply.Result)
}

type outcome struct {
	Text     string
	ToolLogs []struct {
		Tool    string `json:"tool_name"`
		Success bool
		Error   *tools.Error
	} `json:"tool_logs"`
}

func outcomeOf(t testing.TB, raw json.RawMessage) (got outcome) {
	t.Helper()
	if err := json.Unmarshal(raw, &got); err != nil {
		t.Fatalf("%v in %s", err, raw)
	}
	return got
}

func wantFailure(t *testing.T, reply tools.Reply, code tools.Code, words string) {
	t.Helper()
	if reply.OK {
		t.Fatalf("got %s, want a failure", reply.Result)
	}
	if got := reply.Error; got.Code != code || !strings.Contains(got.Message+" "+got.Hint, words) {
		t.Fatalf("got %s: %s (%s), want %s with %q", got.Code, got.Message, got.Hint, code, words)
	}
}

// lastShown returns the messages of the latest request, after the system's.
func lastShown(server *model.Server) []model.Message {
	requests := server.Requests()
	return requests[len(requests)-1].Messages[1:]
}

func transcript(messages []model.Message) string {
	var texts []string
	for _, message := range messages {
		texts = append(texts, message.Content)
	}
	return strings.Join(texts, "|")
}

func overflow() model.Step {
	return model.Raw(400, `{"error":{"message":"too much","code":"context_length_exceeded"}}`)
}

// script is a model that gives these responses in turn, a byte at a time if asked to stream.
type script struct {
	responses []agent.Response
	requests  []agent.Request
}

func saying(texts ...string) *script {
	s := &script{}
	for _, text := range texts {
		s.responses = append(s.responses, agent.Response{Text: text})
	}
	return s
}

// calling is a round of calls, each a tool's name and perhaps its arguments.
func calling(calls ...string) (response agent.Response) {
	for _, call := range calls {
		tool, args, _ := strings.Cut(call, " ")
		response.Calls = append(response.Calls, agent.Call{Tool: tool, Args: args})
	}
	return response
}

// rounds is a script that ends with an answer.
func rounds(responses ...agent.Response) *script {
	return &script{responses: append(responses, agent.Response{Text: "done"})}
}

func (s *script) Complete(_ context.Context, request agent.Request) (agent.Response, error) {
	if s.requests = append(s.requests, request); len(s.responses) == 0 {
		return agent.Response{}, errors.New("the script has ended")
	}
	response := s.responses[0]
	s.responses = s.responses[1:]
	for i := 0; i < len(response.Text) && request.OnText != nil; i++ {
		request.OnText(response.Text[i : i+1])
	}
	return response, nil
}

func (s *script) last() agent.Request { return s.requests[len(s.requests)-1] }

func (s *script) lastText() string { return s.last().Messages[len(s.last().Messages)-1].Text }

func (s *script) shown() string {
	var names []string
	for _, tool := range s.last().Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func (r *rig) add(more ...*tools.Tool) {
	r.t.Helper()
	if err := r.registry.Add(more...); err != nil {
		r.t.Fatal(err)
	}
}

package agent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/testenv/llama"
	"github.com/edgeclaw/edgeclaw/tools"
)

// primed has the model take over from a first move that is given, so that a real server
// meets a call and its result whether or not the model would have made one.
type primed struct{ agent.Planner }

func (p primed) Plan(ctx context.Context, round agent.Round) (agent.Plan, error) {
	if round.Index == 0 {
		return agent.Plan{Commands: []agent.Command{{Tool: "analog_read", Args: []byte(`{"pin":"A0"}`)}}}, nil
	}
	return p.Planner.Plan(ctx, round)
}

// The model is far too small to be relied on, so this judges only what holds for any.
func TestRealModelOnBothPlanners(t *testing.T) {
	address := llama.Start(t, llama.Chat, "--ctx-size", "2048", "--parallel", "1", "--temp", "0", "--jinja", "--chat-template-file", "testdata/tools.jinja")
	client, err := openai.New(openai.Options{BaseURL: address + "/v1", Model: llama.Chat, MaxTokens: 100})
	if err != nil {
		t.Fatal(err)
	}
	for name, planner := range map[string]agent.Planner{"native": agent.NativePlanner{}, "json": agent.JSONPlanner{}} {
		t.Run(name, func(t *testing.T) {
			var responses []agent.Response
			watched := modelFunc(func(ctx context.Context, request agent.Request) (agent.Response, error) {
				response, err := client.Complete(ctx, request)
				if responses = append(responses, response); err != nil {
					t.Fatalf("the server refused a request: %v", err)
				}
				t.Logf("%+v", response)
				if request.Schema != nil && !strings.Contains(response.Text[:min(len(response.Text), 32)], `"next_action"`) {
					t.Error("the schema did not hold the model to a plan")
				}
				return response, nil
			})
			for _, planner := range []agent.Planner{planner, primed{planner}} {
				streamed := ""
				ctx := tools.WithProgress(t.Context(), func(p tools.Progress) {
					if p.Stage == "text" {
						streamed += p.Note
					}
				})
				rig := rigWith(t, agent.Options{Model: watched, Planner: planner, MaxRounds: 1}, tools.Policy{}, sensor())
				outcome, err := rig.agent.Ask(ctx, agent.Task{Who: person(), Prompt: "Call analog_read with pin A0 and tell me the value.", Stream: true})
				if err != nil && tools.AsError(err).Code != agent.RoundLimit && tools.AsError(err).Code != tools.TooLarge {
					t.Fatal(err)
				}
				if !strings.HasSuffix(streamed, outcome.Text) && !strings.HasPrefix(outcome.Text, "[") || outcome.Usage.Input == 0 || outcome.Usage.Output == 0 {
					t.Errorf("%q was streamed for %+v", streamed, outcome)
				}
				for _, record := range outcome.ToolLogs {
					if name == "json" && !record.Success {
						t.Errorf("the schema let through %s %s", record.Tool, record.Args)
					}
				}
			}
			if last := responses[len(responses)-1].Usage; last.Cached < responses[0].Usage.Input-8 {
				t.Errorf("the server could not use its cache: first %+v, last %+v", responses[0].Usage, last)
			}
		})
	}
}

package agent_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestASessionIsPrivateToItsPrincipalAndName(t *testing.T) {
	for _, test := range []struct {
		name        string
		who         tools.Principal
		first, then string
		want        string
	}{
		{"same", person(), "shed", "shed", "one|noted|two"},
		{"other name", person(), "shed", "barn", "two"},
		{"no name", person(), "", "", "two"},
		{"other origin", tools.Principal{Origin: tools.MQTT}, "shed", "shed", "two"},
		{"other letter case", person(), "shed", "Shed", "one|noted|two"},
		{"stray spaces", person(), "shed", " shed ", "one|noted|two"},
		{"holding a lease", tools.Principal{Origin: tools.CLI, Key: "k"}, "shed", "shed", "one|noted|two"},
		{"a model's job", tools.Principal{Origin: tools.CLI, Model: true}, "shed", "shed", "two"},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig, server := scripted(t, model.Say("noted"), model.Say("ok"))
			rig.answer(t.Context(), test.first, "one")
			rig.prompt(t.Context(), test.who, test.then, "two")
			if got := transcript(lastShown(server)); got != test.want {
				t.Errorf("the model saw %s, want %s", got, test.want)
			}
		})
	}
}

func TestWhatASessionKeepsAfterTrouble(t *testing.T) {
	const summary = "[Summary of earlier turns, already dealt with:\n"
	for _, test := range []struct {
		name   string
		script []model.Step
		want   string
	}{
		{"a failure leaves no trace", []model.Step{model.Raw(401, "")}, "a|1|b|2|d"},
		{"a prompt that never fits costs no history", []model.Step{overflow(), overflow(), overflow(), overflow()}, "a|1|b|2|d"},
		{"overflow sums up the oldest", []model.Step{overflow(), model.Say("3")}, summary + "User: a You: 1]\n\nb|2|c|3|d"},
		{"no room to answer sums up all", []model.Step{choice(`{}`, "length"), model.Say("3")}, summary + "User: a You: 1\nUser: b You: 2]\n\nc|3|d"},
		{"calls outlive a failure", []model.Step{readA0(), model.Raw(401, "")}, `a|1|b|2|c||{"pin":"A0","value":417}|[Stopped before an answer.]|d`},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig, server := scripted(t, model.Say("1"), model.Say("2"))
			server.Add(append(test.script, model.Say("4"))...)
			for _, text := range []string{"a", "b", "c", "d"} {
				rig.prompt(t.Context(), person(), "s", text)
			}
			if got := transcript(lastShown(server)); got != test.want {
				t.Errorf("the model saw %s, want %s", got, test.want)
			}
		})
	}
}

// The server fails the test if a call is ever parted from its result.
func TestALongSessionStaysBoundedAndWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rig, server := scripted(t)
	for i := range 40 {
		for range random.IntN(3) {
			server.Add(readA0())
		}
		server.Add(model.Say(fmt.Sprint("answer ", i, ".", strings.Repeat("é", 1<<random.IntN(16)))))
		rig.answer(t.Context(), "s", "go on")
		shown := lastShown(server)
		text := transcript(shown)
		if len(text) > 20<<10 || shown[0].Role != "user" || i > 0 && !strings.Contains(text, fmt.Sprint("answer ", i-1, ".")) {
			t.Fatalf("turn %d showed %d bytes: %.80s", i, len(text), text)
		}
	}
}

// counter answers with the number of messages it was shown, once proceed lets it.
func counter(t *testing.T, proceed <-chan struct{}) *rig {
	return rigWith(t, agent.Options{Model: modelFunc(func(_ context.Context, request agent.Request) (agent.Response, error) {
		<-proceed
		return agent.Response{Text: fmt.Sprint(len(request.Messages))}, nil
	})}, tools.Policy{})
}

func TestTheLeastRecentlyUsedSessionIsForgotten(t *testing.T) {
	proceed := make(chan struct{})
	close(proceed)
	rig, ctx := counter(t, proceed), t.Context()
	for i := range 16 {
		rig.answer(ctx, fmt.Sprint(i), "hi")
	}
	for i := range 40 {
		rig.prompt(ctx, tools.Principal{Origin: tools.Config}, fmt.Sprint(i), "hi")
	}
	for _, step := range [][2]string{{"0", "3"}, {"new", "1"}, {"0", "5"}, {"2", "3"}, {"1", "1"}} {
		if got := rig.answer(ctx, step[0], "hi").Text; got != step[1] {
			t.Errorf("session %s has %s messages, want %s", step[0], got, step[1])
		}
	}
}

func TestPromptsQueueWithinASessionOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		rig := counter(t, proceed)
		start := func(ctx context.Context, session string) <-chan tools.Reply {
			reply := make(chan tools.Reply, 1)
			go func() { reply <- rig.prompt(ctx, person(), session, "hi") }()
			synctest.Wait()
			return reply
		}
		start(t.Context(), "0")
		other := start(t.Context(), "1")
		// A reload between two prompts must not let the second in.
		if err := rig.registry.Replace(rig.agent.WithOptions(rig.options).Tools()...); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		impatient, patient := start(ctx, "0"), start(t.Context(), "0")
		cancel()
		wantFailure(t, <-impatient, tools.Cancelled, "earlier prompt")
		close(proceed)
		if got := outcomeOf(t, (<-patient).Result).Text; got != "3" {
			t.Errorf("the second prompt saw %s messages, want 3", got)
		}
		if got := outcomeOf(t, (<-other).Result).Text; got != "1" {
			t.Errorf("the other session had %s messages", got)
		}
		synctest.Wait()
	})
}

func TestASessionForgottenDuringItsPromptStaysForgotten(t *testing.T) {
	store := &shelf{}
	rigWith(t, agent.Options{Model: rounds(), Sessions: store}, tools.Policy{}).answer(t.Context(), "s", "a secret")
	forget := simpleTool("forget", tools.Write, func(context.Context) (any, error) { store.stored = nil; return nil, nil })
	outcome := rigWith(t, agent.Options{Model: rounds(calling("forget")), Sessions: store}, tools.Policy{}, forget).answer(t.Context(), "s", "go")
	if store.saves != 2 || store.stored != nil || len(outcome.ToolLogs) != 1 {
		t.Errorf("after %d saves it holds %s", store.saves, store.stored)
	}
}

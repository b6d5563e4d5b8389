package socket

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// callWork runs work as a tool behind a socket. The tool "guarded" always asks a model's person.
func callWork(ctx context.Context, t *testing.T, approve tools.Approver, work func(context.Context, *tools.Registry)) {
	home, registry := t.TempDir(), tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(
		tools.New(tools.Spec[struct{}]{Name: "work", Risk: []tools.Class{tools.Read}},
			func(ctx context.Context, _ struct{}) (struct{}, error) { work(ctx, registry); return struct{}{}, nil }),
		tools.New(tools.Spec[struct{}]{Name: "guarded", Risk: []tools.Class{tools.Read}},
			func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil })))
	listener, err := Listen(t.Context(), home, Server{}, registry)
	testenv.Must(t, err)
	defer listener.Close()
	conn, err := Dial(home)
	testenv.Must(t, err)
	defer conn.Close()
	if reply := conn.Call(ctx, tools.Request{Tool: "work"}, approve); !reply.OK {
		t.Fatal(reply.Error)
	}
}

func guarded(ctx context.Context, registry *tools.Registry, id string) bool {
	request := tools.Request{ID: id, Tool: "guarded", Args: json.RawMessage("{}")}
	return registry.CallWith(ctx, tools.Caller(ctx), request, tools.Terms{Ask: true}).OK
}

func TestAnAnswerArrivesWholeAndInOrderWithOtherProgress(t *testing.T) {
	const count = 4000
	stages, got := []string{"tool", "write", "tool_done", "text"}, 0
	ctx := tools.WithProgress(t.Context(), func(progress tools.Progress) {
		if got++; progress.Done != got {
			t.Fatalf("piece %d came as number %d", progress.Done, got)
		}
	})
	callWork(ctx, t, nil, func(ctx context.Context, _ *tools.Registry) {
		for i := range count {
			tools.Report(ctx, tools.Progress{Stage: stages[i%len(stages)], Done: i + 1, Note: strings.Repeat("x", 500)})
		}
	})
	if got != count {
		t.Errorf("%d of %d came", got, count)
	}
}

func TestQuestionsAskedSideBySideEachGetTheirOwnAnswer(t *testing.T) {
	approve := func(_ context.Context, action tools.Action) (bool, error) {
		return strings.HasPrefix(action.RequestID, "true"), nil
	}
	callWork(t.Context(), t, approve, func(ctx context.Context, registry *tools.Registry) {
		var calls sync.WaitGroup
		for i := range 100 {
			calls.Go(func() {
				if want := i%2 == 0; guarded(ctx, registry, fmt.Sprint(want, i)) != want {
					t.Errorf("call %d got another's answer", i)
				}
			})
		}
		calls.Wait()
	})
}

func TestALateYesDoesNotApproveTheNextQuestion(t *testing.T) {
	giveUps, givenUp := make(chan func(), 1), make(chan struct{})
	approve := func(_ context.Context, action tools.Action) (bool, error) {
		if action.RequestID == "first" {
			(<-giveUps)()
			<-givenUp
		}
		return action.RequestID == "first", nil
	}
	callWork(t.Context(), t, approve, func(ctx context.Context, registry *tools.Registry) {
		brief, giveUp := context.WithCancel(ctx)
		giveUps <- giveUp
		first := guarded(brief, registry, "first")
		close(givenUp)
		if second := guarded(ctx, registry, "second"); first || second {
			t.Errorf("the first ran: %v, the second: %v", first, second)
		}
	})
}

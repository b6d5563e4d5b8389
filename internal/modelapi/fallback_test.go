package modelapi

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

type fake struct {
	err   error
	takes time.Duration
	shows string
	asked int
}

func (f *fake) Complete(_ context.Context, request agent.Request) (agent.Response, error) {
	f.asked++
	time.Sleep(f.takes)
	if f.shows != "" {
		request.OnText(f.shows)
	}
	return agent.Response{}, f.err
}

func down(after time.Duration) error {
	return &outageError{cause: tools.Errorf(tools.Unavailable, "down"), after: after}
}

func askWithFallback(t *testing.T, model *Fallback) (string, error) {
	response, err := model.Complete(t.Context(), agent.Request{OnText: func(string) {}})
	return response.Fallback, err
}

func TestTheFirstModelRestsAndComesBack(t *testing.T) {
	for rest, first := range map[time.Duration]*fake{
		time.Minute:       {err: down(0)},
		100 * time.Second: {err: down(0), takes: 10 * time.Second},
		5 * time.Minute:   {err: down(5 * time.Minute)},
		30 * time.Minute:  {err: down(24 * time.Hour)},
	} {
		synctest.Test(t, func(t *testing.T) {
			model := &Fallback{First: first, Second: &fake{}, Name: "local"}
			for _, pause := range []time.Duration{rest - time.Second, time.Second} {
				if name, err := askWithFallback(t, model); name != "local" || err != nil || first.asked != 1 {
					t.Errorf("%v: got %q, %v, with the first asked %d times", rest, name, err, first.asked)
				}
				time.Sleep(pause)
			}
			first.err = nil
			if name, err := askWithFallback(t, model); name != "" || err != nil {
				t.Errorf("after %v, got %q, %v", rest, name, err)
			}
		})
	}
}

func TestWhatTheSecondModelIsNotAsked(t *testing.T) {
	for name, first := range map[string]*fake{
		"a bad request":  {err: tools.Errorf(tools.TooLarge, "long")},
		"a wrong key":    {err: tools.Errorf(tools.Unavailable, "key")},
		"half an answer": {err: down(0), shows: "It is"},
	} {
		second := &fake{}
		if _, err := askWithFallback(t, &Fallback{First: first, Second: second}); err == nil || second.asked != 0 {
			t.Errorf("%s: got %v, with the second asked %d times", name, err, second.asked)
		}
	}
}

func TestWhenBothFail(t *testing.T) {
	first, second := &fake{err: down(0)}, &fake{err: tools.Errorf(tools.TooLarge, "long")}
	model := &Fallback{First: first, Second: second, Name: "local"}
	if _, err := askWithFallback(t, model); tools.AsError(err).Code != tools.TooLarge || err.Error() != "down; and from the fallback, local: long" {
		t.Errorf("got %v", err)
	}
	second.err = down(0)
	if _, err := askWithFallback(t, model); err == nil || strings.Count(err.Error(), "down") != 2 {
		t.Errorf("with both down, got %v", err)
	}
	first.err = nil
	for range 2 {
		if name, err := askWithFallback(t, model); name != "" || err != nil || second.asked != 3 {
			t.Errorf("with the first back early, got %q, %v, and the second was asked %d times", name, err, second.asked)
		}
	}
}

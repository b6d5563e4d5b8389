package plugins

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const remoteAgent = "name: a\nruntime: agent\nagent_ref: http://127.0.0.1/a2a/a\n"

func echo(_ context.Context, _ string, data json.RawMessage) (json.RawMessage, error) {
	return data, nil
}

func TestEachAttemptHasItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newSite(t), time.Now()
		var began []time.Duration
		s.SendToAgent = func(ctx context.Context, _ string, _ json.RawMessage) (json.RawMessage, error) {
			if began = append(began, time.Since(start)); len(began) == 5 {
				return json.RawMessage(`"at last"`), nil
			}
			<-ctx.Done()
			return nil, ctx.Err()
		}
		s.write("a.yaml", remoteAgent+"timeout_ms: 90000\nretry_policy: {max_attempts: 3}")
		s.load()
		s.fails("a", `{}`, tools.Timeout, "did not finish in 1m30s and was stopped (the last of 3 attempts)")
		if want := []time.Duration{0, 90_100 * time.Millisecond, 180_300 * time.Millisecond}; !slices.Equal(began, want) {
			t.Errorf("the attempts began at %v", began)
		}
		s.gives("a", `{}`, `{"result":"at last"}`)
	})
}

func TestWhatIsNotTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for code, want := range map[tools.Code]int{tools.Failed: 2, tools.Unavailable: 2, tools.Denied: 1, tools.InvalidArgs: 1, tools.TooLarge: 1, tools.Interrupted: 1} {
			s, made := newSite(t), 0
			s.SendToAgent = func(context.Context, string, json.RawMessage) (json.RawMessage, error) {
				made++
				return nil, tools.Errorf(code, "no")
			}
			s.write("a.yaml", remoteAgent+"retry_policy:\n  max_attempts: 2")
			s.load()
			if s.fails("a", `{}`, code); made != want {
				t.Errorf("%s was tried %d times", code, made)
			}
			// A caller who leaves during the pause gets no further attempt.
			ctx, cancel := context.WithTimeout(t.Context(), firstPause/2)
			s.ctx, made = ctx, 0
			if reply := s.call("a", `{}`); reply.OK || made != 1 {
				t.Errorf("%s was tried %d times for a caller who left", code, made)
			}
			cancel()
		}
	})
}

func TestWhatMayHaveTakenEffectIsNoPlainTimeout(t *testing.T) {
	s := newSite(t)
	s.SendToAgent = func(ctx context.Context, _ string, _ json.RawMessage) (json.RawMessage, error) {
		<-ctx.Done()
		return nil, tools.Errorf(tools.Interrupted, "the agent has it")
	}
	s.write("a.yaml", remoteAgent+"timeout_ms: 1\nretry_policy: {max_attempts: 3}")
	s.load()
	s.fails("a", `{}`, tools.Interrupted, "timeout_ms ran out after 1ms: plugin_a: the agent has it\n")
}

// slowModule takes a minute to compile, and runs for 45 seconds.
type slowModule struct{}

func (slowModule) Compile(context.Context, string) error { time.Sleep(time.Minute); return nil }

func (slowModule) Run(ctx context.Context, _ string, input []byte, _ int64, _ string) ([]byte, error) {
	time.Sleep(45 * time.Second)
	return input, ctx.Err()
}

func TestOnlyAFewProgramsRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.WASM = slowModule{}
		s.script("m.wasm", "", "runtime: wasm\ntimeout_ms: 50000")
		s.load()
		for range maxRunning {
			go s.gives("m", `{}`, `{}`)
		}
		time.Sleep(time.Second)
		s.fails("m", `{}`, tools.Busy, "4 plug-ins are running")
		s.gives("m", `{}`, `{}`)
	})
}

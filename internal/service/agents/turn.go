package agents

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

// turn is one message that an agent is answering.
type turn struct {
	// key tells the agent from all others, and id is what its sender calls it.
	key, id      string
	conversation conversation
	// outer is the turn that waits for this one. Outside all turns is one of depth 0.
	outer *turn
	depth int

	cancel context.CancelCauseFunc
	done   chan struct{}
}

type turnKey struct{}

func turnOf(ctx context.Context) *turn {
	if t, ok := ctx.Value(turnKey{}).(*turn); ok {
		return t
	}
	return &turn{}
}

// within reports whether this turn is the agent's, or one that the agent waits for.
func (t *turn) within(key string) bool {
	return t != nil && (t.key == key || t.outer.within(key))
}

// addressee is an agent of any kind, ready for a turn.
type addressee struct {
	key, id     string
	sessionStem string
	maker       tools.Principal
	tools       toolset
	// task lacks the rights, the session, the tools and the prompt.
	task     agent.Task
	maxDepth int
	// admit, unless nil, has the last word once a kill would find the turn.
	admit func(conversation) error
}

// answer is the result of a turn.
type answer struct {
	Agent string `json:"agent_id"`
	agent.Outcome
}

func (s *Service) ask(ctx context.Context, to addressee, message string) (answer, error) {
	sender, outer := tools.Caller(ctx), turnOf(ctx)
	switch {
	case outer.within(to.key):
		return answer{}, tools.Errorf(tools.Denied, "%s is waiting for this answer, so it cannot be asked", to.id).WithHint("answer it yourself")
	case outer.depth >= to.maxDepth:
		return answer{}, tools.Errorf(tools.Denied, "agents are already nested %d deep, which is the limit for %s", outer.depth, to.id).
			WithHint("answer it yourself")
	}
	task := to.task
	task.Who = sender.And(to.maker)
	task.Who.Model = true
	task.Prompt, task.Session = message, to.session(sender)
	task.Tools = to.tools.globs()

	t := &turn{
		key: to.key, id: to.id, conversation: conversation{durable(task.Who), task.Session},
		outer: outer, depth: outer.depth + 1, done: make(chan struct{}),
	}
	ctx, t.cancel = context.WithCancelCause(context.WithValue(ctx, turnKey{}, t))
	defer t.cancel(nil)
	if err := s.begin(t, sender); err != nil {
		return answer{}, err
	}
	defer s.end(t)
	if to.admit != nil {
		if err := to.admit(t.conversation); err != nil {
			return answer{}, err
		}
	}
	outcome, err := s.options.Ask(ctx, task)
	return conclude(ctx, answer{to.id, outcome}, sender, err)
}

// session is apart for each party and each limit on tools. So nobody reads what another
// said, and nobody's words are read again in a turn that may do more.
func (to addressee) session(sender tools.Principal) string {
	name, only := "agent:"+to.sessionStem, sender.And(to.maker).Only
	if party(sender) == party(to.maker) && only == to.maker.Only {
		return name
	}
	terms, _ := json.Marshal([]any{to.key, party(sender), only}) // only strings
	digest := sha256.Sum256(terms)
	return fmt.Sprintf("%s#%x", name, digest[:12])
}

func conclude(ctx context.Context, result answer, sender tools.Principal, err error) (answer, error) {
	if sender.Model { // which asks another so as not to read all this itself
		result.ToolLogs = slices.Clone(result.ToolLogs)
		for i := range result.ToolLogs {
			result.ToolLogs[i].Result = nil
		}
	}
	if err == nil {
		return result, nil
	}
	failure := tools.AsError(fmt.Errorf("%s: %w", result.Agent, err))
	if killed, ok := errors.AsType[*tools.Error](context.Cause(ctx)); ok {
		failure = killed
	}
	if len(result.ToolLogs) > 0 {
		failure = failure.WithDetails(result)
	}
	return result, failure
}

// begin lets a person queue for a conversation, but no model: two agents that wrote to
// each other at once would wait for ever.
func (s *Service) begin(t *turn, sender tools.Principal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dying[t.key] > 0 {
		return wasKilled(tools.NotFound, t.id)
	}
	for other := range s.turns {
		if sender.Model && other.conversation == t.conversation {
			return tools.Errorf(tools.Busy, "%s is answering another message", t.id).WithHint("go on without it, or ask later")
		}
	}
	s.turns[t] = true
	return nil
}

func (s *Service) end(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.turns, t)
	close(t.done)
}

// stop ends an agent's turns, and lets none begin until release.
func (s *Service) stop(ctx context.Context, key, id string) (stopped int, release func(), err error) {
	var turns []*turn
	s.mu.Lock()
	s.dying[key]++
	for t := range s.turns {
		if t.key == key {
			t.cancel(wasKilled(tools.Cancelled, t.id))
			turns = append(turns, t)
		}
	}
	s.mu.Unlock()
	release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.dying[key]--; s.dying[key] == 0 {
			delete(s.dying, key)
		}
	}
	for _, t := range turns {
		select {
		case <-t.done:
		case <-ctx.Done():
			return 0, release, fmt.Errorf("%s was told to stop its turn, but is not killed yet: %w", id, ctx.Err())
		}
	}
	return len(turns), release, nil
}

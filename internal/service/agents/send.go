package agents

import (
	"context"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

type sendArgs struct {
	ID      string `json:"agent_id" alias:"agent,id,name" max:"256" jsonschema:"its id or name"`
	Message string `json:"message" alias:"prompt" max:"32768"`
}

func (s *Service) send(ctx context.Context, args sendArgs) (answer, error) {
	who, settings := tools.Caller(ctx), s.current()
	r, err := s.resolve(who, args.ID)
	switch {
	case err != nil:
		return answer{}, settings.pointToDelegate(args.ID, err)
	case !r.running():
		return answer{}, wasKilled(tools.NotFound, r.idFor(who))
	case strings.TrimSpace(args.Message) == "":
		return answer{}, tools.Errorf(tools.InvalidArgs, "the message is blank").WithHint("say what to ask or have done")
	}
	model, err := settings.model(r.Model)
	if err != nil {
		return answer{}, err
	}
	return s.ask(ctx, addressee{
		key: r.key(), id: r.idFor(who), sessionStem: r.ID, maker: r.Maker, tools: r.Tools, maxDepth: maxDepth,
		task:  agent.Task{Instructions: r.instructions(), Model: model, MaxRounds: min(r.MaxRounds, settings.MaxRounds)},
		admit: func(c conversation) error { return s.enrol(r, c) },
	}, args.Message)
}

func (r record) instructions() string {
	if r.HandConfig == nil {
		return r.Instructions
	}
	return r.Instructions + "\nYour settings: " + string(r.HandConfig)
}

// enrol notes a conversation before it holds anything, so that a kill can forget it.
func (s *Service) enrol(r record, c conversation) error {
	err := s.options.Store.View(func(tx *bolt.Tx) (err error) {
		r, err = r.reread(tx)
		return err
	})
	if err != nil || slices.Contains(r.Conversations, c) {
		return err
	}
	return s.options.Store.Update(func(tx *bolt.Tx) error {
		r, err := r.reread(tx)
		switch {
		case err != nil || slices.Contains(r.Conversations, c):
			return err
		case len(r.Conversations) >= maxSenders:
			return tools.Errorf(tools.TooLarge, "%s has conversations with %d senders, which is the limit", r.ID, maxSenders).
				WithHint("spawn another agent")
		}
		r.Conversations = append(r.Conversations, c)
		return store.Put(tx, bucket, []byte(r.key()), r)
	})
}

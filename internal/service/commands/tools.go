package commands

import (
	bolt "go.etcd.io/bbolt"

	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Tools returns command_list and command_cancel, which work with no daemon too.
func (s *Service) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[listArgs]{
			Name: "command_list", Description: "List the MQTT commands that wait or run, then the newest answered ones.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, s.list),
		tools.New(tools.Spec[cancelArgs]{
			Name: "command_cancel", Description: "Cancel an MQTT command that waits or runs.",
			Risk: []tools.Class{tools.Write}, HideFromModel: true,
		}, s.cancelTool),
	}
}

type listArgs struct {
	ID    string `json:"id,omitempty" jsonschema:"only the command with this id"`
	Limit int    `json:"limit,omitempty" default:"20" min:"1" max:"1000" jsonschema:"how many commands"`
}

type listing struct {
	Unanswered int      `json:"unanswered"`
	Commands   []listed `json:"commands"`
}

type listed struct {
	ID       string     `json:"id,omitempty"`
	Key      string     `json:"key,omitempty"`
	Tool     string     `json:"tool"`
	State    string     `json:"state"`
	Failure  tools.Code `json:"failure,omitempty"`
	Received time.Time  `json:"received"`
	Expires  time.Time  `json:"expires,omitzero"`
}

func (s *Service) list(ctx context.Context, args listArgs) (listing, error) {
	if err := s.load(); err != nil {
		return listing{}, err
	}
	who, result := tools.Caller(ctx), listing{Commands: []listed{}}
	var numbers []uint64
	s.locked(func() {
		result.Unanswered = len(s.live) - len(s.unsaved)
		for _, e := range s.unanswered() {
			if len(result.Commands) < args.Limit && (args.ID == "" || args.ID == e.ID) && who.SpeaksFor(e.sender()) {
				result.Commands = append(result.Commands, e.listed())
			}
		}
		numbers = s.done.newest(who, args.ID, args.Limit-len(result.Commands))
	})
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		for _, number := range numbers {
			stored, found, err := store.Get[record](tx, recordBucket, keyOf(number))
			if err != nil {
				return err
			}
			if found { // or retention has just let it go
				result.Commands = append(result.Commands, (&entry{record: stored}).listed())
			}
		}
		return nil
	})
	return result, err
}

func (e *entry) listed() listed {
	return listed{e.ID, e.Key, e.Tool, e.shownState(), e.Failure, e.Received, e.expiry()}
}

func (e *entry) shownState() string {
	switch {
	case e.pending == nil || e.answer != nil:
		return string(answered)
	case e.asking:
		return "awaiting_approval"
	case e.State == started && e.ctx == nil: // in a process that has ended
		return string(tools.Interrupted)
	case e.State == started:
		return "running"
	}
	return string(queued)
}

package commands

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

type answer struct {
	payload json.RawMessage
	failure tools.Code
}

func newAnswer(key string, reply tools.Reply) *answer {
	a := &answer{payload: encodeAt(key, reply, time.Now().UTC().Truncate(time.Millisecond))}
	if reply.Error != nil {
		a.failure = reply.Error.Code
	}
	return a
}

// conclude gives a change its answer, whether or not the store takes it.
func (s *Service) conclude(e *entry, reply tools.Reply) {
	a := newAnswer(e.Key, reply)
	own := e.pending
	err := s.save(e, a)
	if err != nil {
		s.options.Logger.Error("a command's answer is in memory alone, until it can be stored", "id", e.ID, "cause", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		own.answer, s.unsaved = a, append(s.unsaved, e)
		s.wakeClerk()
	}
	if err != nil || s.stopping { // the outbox has stopped too
		s.line.Answer(e.ID, a.payload)
	}
	for _, notify := range own.whenAnswered {
		notify()
	}
	own.whenAnswered = nil
}

// save puts the answer in the ledger and the outbox, both or neither. A busy
// command is forgotten, so that sending it again can succeed.
func (s *Service) save(e *entry, a *answer) error {
	s.locked(func() { e.saving = true })
	final := e.record
	final.State, final.Failure = answered, a.failure
	forget := a.failure == tools.Busy
	err := s.options.Store.Finish(func(tx *bolt.Tx) error {
		err := s.options.Outbox.Put(tx, outbox.Message{Channel: outbox.ReplyChannel, Recipient: cmp.Or(e.ID, "_"), Payload: a.payload})
		if err != nil {
			return err
		}
		if forget {
			return erase(tx, e.number)
		}
		return e.write(tx, final, a.payload)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	own := e.pending
	if own.saving = false; err != nil {
		return err
	}
	// The outbox can be quicker than this: that repeat may have followed the reply.
	if own.repeated {
		s.line.Answer(e.ID, a.payload)
	}
	s.remove(e)
	if e.pending = nil; !forget {
		e.State, e.Failure, e.size = answered, a.failure, len(a.payload)
		s.add(e)
	} else {
		s.void(e)
	}
	if forget || s.done.overdue() {
		s.wakeClerk()
	}
	return nil
}

// askRecall has the clerk send a stored reply again. The lock is held.
func (s *Service) askRecall(e *entry) {
	if !slices.ContainsFunc(s.recalls, func(asked *entry) bool { return asked.number == e.number }) {
		s.recalls = append(s.recalls, e)
		s.wakeClerk()
	}
}

// recall sends a stored reply again.
func (s *Service) recall(e *entry) {
	payload, _ := s.readBody(e) // a damaged one is as good as gone
	if payload == nil {
		payload = e.outcome("its full reply is no longer kept")
	}
	s.line.Answer(e.ID, payload)
}

// outcome is a reply that says only how an answered command ended, and why it says no more.
func (e *entry) outcome(why string) []byte {
	reply := tools.Reply{ID: e.ID, OK: true, Result: json.RawMessage(`{"clipped":true,"note":"it succeeded, and ` + why + `"}`)}
	if e.Failure != "" {
		reply = tools.Failure(e.ID, tools.Errorf(e.Failure, "%s ended with this code, and %s", e.Tool, why).
			WithHint("it was not run again; audit_list may say more"))
	}
	return encode(e.Key, reply)
}

// encode leaves <, > and & as they are, as the gate does. The key lets a signer tell its
// own reply from another's with the same id.
func encode(key string, reply tools.Reply) []byte { return encodeAt(key, reply, time.Time{}) }

func encodeAt(key string, reply tools.Reply, made time.Time) []byte {
	text, err := jsontext.Encode(struct {
		tools.Reply
		Key  string    `json:"key,omitempty"`
		Time time.Time `json:"time,omitzero"`
	}{reply, key, made})
	if err != nil {
		return encode(key, tools.Failure(reply.ID, fmt.Errorf("the call ended, but its reply is not JSON: %w", err)))
	}
	return text
}

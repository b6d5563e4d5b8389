package commands

import (
	"cmp"
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

type answer struct {
	payload json.RawMessage
	failure tools.Code
}

func newAnswer(reply tools.Reply) *answer {
	a := &answer{payload: encodeAt(reply, time.Now().UTC().Truncate(time.Millisecond))}
	if reply.Error != nil {
		a.failure = reply.Error.Code
	}
	return a
}

// conclude gives a change its answer, whether or not the store takes it.
func (s *Service) conclude(e *entry, reply tools.Reply) {
	a := newAnswer(reply)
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
			return e.erase(tx)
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
	}
	if s.overdue() {
		s.wakeClerk()
	}
	return nil
}

// recall sends a stored reply again.
func (s *Service) recall(e *entry) {
	payload, found, _ := readBody[json.RawMessage](s.options.Store, e) // a damaged one is as good as gone
	if !found {
		const gone = "its full reply is no longer kept"
		reply := tools.Reply{ID: e.ID, OK: true, Result: json.RawMessage(`{"clipped":true,"note":"it succeeded, and ` + gone + `"}`)}
		if e.Failure != "" {
			reply = tools.Failure(e.ID, tools.Errorf(e.Failure, "%s ended with this code, and %s", e.Tool, gone).
				WithHint("it was not run again; audit_list may say more"))
		}
		payload = encode(reply)
	}
	s.line.Answer(e.ID, payload)
}

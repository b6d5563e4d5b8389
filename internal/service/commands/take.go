package commands

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Take accepts, repeats or refuses a command, and never waits for the disk. It
// must get one command at a time, in the order of arrival. It calls Safe once,
// now or later, unless Run has ended: then the broker keeps the command.
func (s *Service) Take(c Command) {
	e := &entry{size: len(c.Args) + len(c.Prompt) + len(c.Session), record: record{
		ID: c.ID, Digest: digest(c), Received: time.Now().UTC().Truncate(time.Millisecond), Expires: c.Expires, State: queued,
	}}
	if c.ID == "" {
		e.Packet = c.Packet
	}
	if c.Cancel != "" && c.Cancel == c.ID {
		c.ID = "" // or its reply would pass for that command's
	} else if s.repeats(c, e) {
		return
	}
	if c.Cancel != "" {
		s.takeCancel(c)
	} else if err := s.admit(c, e); err != nil {
		s.line.Answer(c.ID, encode(tools.Failure(c.ID, err)))
		c.Safe()
	}
}

// repeats deals with a command that the ledger knows.
func (s *Service) repeats(c Command, e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.byName[e.name()]
	switch {
	case s.closed:
		return true
	case first == nil || c.ID == "" && !c.Redelivered:
		return false
	case first.Digest != e.Digest:
		conflict := tools.Errorf(IDConflict, "the id %s belongs to a different request, a call of %s; this one was not run", c.ID, first.Tool).
			WithHint("give each request an id of its own; the first is not affected, and sending it again gets its reply")
		s.line.Answer(c.ID, encode(tools.Failure(c.ID, conflict)))
	case first.pending == nil:
		if !first.recalled {
			first.recalled, s.recalls = true, append(s.recalls, first)
			s.wakeClerk()
		}
	case first.answer != nil:
		s.line.Answer(c.ID, first.answer.payload)
	case first.saving:
		first.repeated = true
	case first.request != nil:
		// The first may have come on a connection that is gone, and is not safe yet.
		first.whenStored = append(first.whenStored, c.Safe)
		return true
	}
	c.Safe()
	return true
}

func (s *Service) admit(c Command, e *entry) error {
	if s.options.ClockSettled() {
		if err := stale(c.Expires); err != nil {
			return err
		}
	}
	action, asks, err := s.options.Gate.Preview(sender(), c.Request)
	if err != nil {
		if refusal := tools.AsError(err); refusal.Code == tools.Denied {
			s.options.Logger.Warn("call refused", "origin", tools.MQTT, "reason", refusal.Message)
		}
		return err
	}
	e.Tool = action.Tool
	uses := s.usesOf(action)

	s.mu.Lock()
	defer s.mu.Unlock()
	e.number, e.Epoch = s.last+1, s.epoch
	switch {
	case s.closed:
		return nil
	case !asks && !action.Changes():
		return s.admitRead(c, e, strings.Join(uses.boards, " "))
	case !s.queue.fits(e.size, maxUnanswered, maxQueuedBytes):
		return busy("%d commands with %d bytes are waiting or running", s.queue.count, s.queue.bytes)
	}
	e.pending = &pending{request: &c.Request, whenStored: []func(){c.Safe}, stored: make(chan bool, 1)}
	s.add(e)
	s.enliven(e)
	s.arrivals = append(s.arrivals, e)
	s.wakeClerk()
	if !s.stopping { // or it is stored for the next start
		e.turn = s.order.join(uses.claims())
		own := e.pending
		s.work.Go(func() {
			if <-own.stored {
				s.change(e, own)
			} else {
				own.cancel(nil)
				s.order.leave(own.turn)
			}
		})
	}
	return nil
}

func (s *Service) enliven(e *entry) { e.ctx, e.cancel = context.WithCancelCause(s.life) }

func busy(format string, args ...any) error {
	return tools.Errorf(tools.Busy, format, args...).WithHint("nothing was run; send it again in a while")
}

// digest is the same for two requests that differ only in layout and expiry.
func digest(c Command) string {
	var args any
	decoder := json.NewDecoder(bytes.NewReader(c.Args))
	decoder.UseNumber()
	_ = decoder.Decode(&args) // there may be none
	if fields, isObject := args.(map[string]any); isObject && len(fields) == 0 {
		args = nil
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{strings.ToLower(c.Tool), args, c.Prompt, c.Session, c.Cancel}) // it came from JSON
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// encode leaves <, > and & as they are, as the gate does.
func encode(reply tools.Reply) []byte { return encodeAt(reply, time.Time{}) }

func encodeAt(reply tools.Reply, made time.Time) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		tools.Reply
		Time time.Time `json:"time,omitzero"`
	}{reply, made})
	if err != nil {
		return encode(tools.Failure(reply.ID, fmt.Errorf("the call ended, but its reply is not JSON: %w", err)))
	}
	return bytes.TrimSpace(text.Bytes())
}

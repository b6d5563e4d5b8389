package commands

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Take accepts, repeats or refuses a command, and never waits for the disk. It
// must get one command at a time, in the order of arrival. It calls Safe once,
// now or later, unless Run has ended: then the broker keeps the command.
func (s *Service) Take(c Command) {
	e := &entry{size: len(c.Args) + len(c.Prompt) + len(c.Session), record: record{
		ID: c.ID, Key: c.Key, Signed: c.Signed, Digest: digest(c), Received: time.Now().UTC().Truncate(time.Millisecond), Expires: c.Expires, State: queued,
	}}
	if c.ID == "" {
		e.Packet = c.Packet
	}
	// Most commands have no time in them, and asking the clock is a system call.
	judgeable := c.Expires.IsZero() && c.Key == "" || s.options.ClockSettled()
	err := s.checkArrival(c, judgeable)
	switch {
	case c.Key == "" && s.Reserved(c.ID):
		c.ID, err = "", tools.Errorf(IDConflict, "the id %s belongs to a signed command; this one was not run", c.ID).
			WithHint("give each request an id of its own")
	case c.Cancel != "" && c.Cancel == c.ID:
		c.ID = "" // or its reply would pass for that command's
	case s.repeats(c, e):
		return
	}
	if err == nil && c.Keep != "" {
		s.takeKeep(c)
		return
	}
	if err == nil && c.Cancel != "" {
		s.takeCancel(c, e)
		return
	}
	if err == nil {
		if err = s.admit(c, e, judgeable); err != nil && c.Key != "" {
			s.locked(func() { s.void(e) })
			s.wakeClerk()
		}
	}
	if err != nil {
		s.line.Answer(c.ID, encode(c.Key, tools.Failure(c.ID, err)))
		c.Safe()
	}
}

// checkArrival uses up a command's signature, and says why it must not start anything.
// One from a clock that is ahead must leave no mark, or it would bar those that follow.
func (s *Service) checkArrival(c Command, judgeable bool) error {
	if judgeable && (c.Cancel == "" || c.Key != "") {
		if err := cmp.Or(s.checkSigned(c.Key, c.Signed, c.Expires), stale(c.Expires)); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.Key != "" && !s.signer(c.Key).spend(c.ID, c.Signed) {
		return errSpent()
	}
	return nil
}

// repeats deals with a command that the ledger knows.
func (s *Service) repeats(c Command, e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.named(e.name())
	switch {
	case s.closed:
		return true
	case first == nil || c.ID == "" && !c.Redelivered:
		return false
	case !strings.HasPrefix(e.Digest, first.Digest): // the history keeps half of it
		conflict := tools.Errorf(IDConflict, "the id %s belongs to a different request, a call of %s; this one was not run", c.ID, first.Tool).
			WithHint("give each request an id of its own; the first is not affected, and sending it again gets its reply")
		s.line.Answer(c.ID, encode(c.Key, tools.Failure(c.ID, conflict)))
	case first.pending == nil && c.Key != "" && stale(c.Expires) != nil:
		s.line.Answer(c.ID, first.outcome("an expired signature does not fetch its reply"))
	case first.pending == nil:
		first.ID = c.ID // which may be none
		s.askRecall(first)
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

// admit starts a read, or queues a change. judgeable is whether its times could be judged.
func (s *Service) admit(c Command, e *entry, judgeable bool) error {
	action, asks, err := s.options.Gate.Preview(e.sender(), c.Request)
	if err != nil {
		if refusal := tools.AsError(err); refusal.Code == tools.Denied {
			s.options.Logger.Warn("call refused", "origin", tools.MQTT, "key", c.Key, "reason", refusal.Message)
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
	e.pending = &pending{request: &c.Request, whenStored: []func(){c.Safe}, stored: make(chan bool, 1), staged: uses.staged}
	s.add(e)
	s.enliven(e)
	s.arrivals = append(s.arrivals, e)
	s.wakeClerk()
	if s.stopping { // it is stored for the next start
		return nil
	}
	own := e.pending
	if own.turn = s.order.join(uses.claims()); own.turn.isGranted() && judgeable && !asks && !own.turn.slow {
		own.start = s.newStart(e, c.Request, &action)
	}
	s.launch(func() {
		if <-own.stored {
			s.change(e, own)
			return
		}
		own.start.end()
		own.cancel(nil)
		s.order.leave(own.turn)
	})
	return nil
}

func (s *Service) enliven(e *entry) { e.ctx, e.cancel = context.WithCancelCause(s.life) }

func busy(format string, args ...any) error {
	return tools.Errorf(tools.Busy, format, args...).WithHint("nothing was run; send it again in a while")
}

// digest is the same for two requests that differ only in layout and expiry.
func digest(c Command) string {
	var args any
	if len(c.Args) > 0 {
		_ = jsontext.Decode(c.Args, &args) // the gate refuses what is not JSON
	}
	if fields, isObject := args.(map[string]any); isObject && len(fields) == 0 {
		args = nil
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{strings.ToLower(c.Tool), args, c.Prompt, c.Session, c.Cancel}) // it came from JSON
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

package commands

import (
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// takeKeep says where a command stands, for a sender who still waits and would
// rather not send it again. It runs nothing and stores nothing.
func (s *Service) takeKeep(c Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer c.Safe()
	e := s.named(name{c.Key, c.Keep})
	if e == nil {
		unknown := tools.Errorf(tools.NotFound, "no command has the id %s", names.Quote(c.Keep)).
			WithHint("it has not arrived, or was a read and is over; send it again")
		s.line.Answer(c.ID, encode(c.Key, tools.Failure(c.ID, unknown)))
		return
	}
	switch {
	case e.pending == nil:
		s.askRecall(e)
	case e.answer != nil:
		s.line.Answer(e.ID, e.answer.payload)
	case c.Expires.After(e.expiry()):
		e.kept.Store(c.Expires.UnixMilli())
	}
	s.line.Answer(c.ID, encode(c.Key, tools.Reply{ID: c.ID, OK: true, Result: jsontext.Of(cancellation{ID: c.Keep, Was: e.shownState()})}))
}

// expiry is the command's own, or a later one that its sender has asked for since.
func (e *entry) expiry() time.Time {
	if kept := e.kept.Load(); kept != 0 && !e.Expires.IsZero() {
		return time.UnixMilli(kept).UTC()
	}
	return e.Expires
}

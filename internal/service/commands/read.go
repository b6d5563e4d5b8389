package commands

import (
	"cmp"

	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// Each board has this much room for reads, and so have the reads of no board.
	maxReads, maxReadBytes = 1000, 4 << 20
	// readsAtOnce is for each tool on each board, so that reads which wait for a
	// flash keep no other kind from running.
	readsAtOnce = 8
)

// admitRead is called with the lock held.
func (s *Service) admitRead(c Command, e *entry, board string) error {
	room := s.reads[board]
	switch {
	case s.stopping:
		return errStopping()
	case !room.fits(e.size, maxReads, maxReadBytes):
		return busy("%d reads with %d bytes are waiting or running", room.count, room.bytes)
	}
	s.reads[board] = usage{room.count + 1, room.bytes + e.size}
	e.pending = &pending{isRead: true}
	s.add(e)
	s.enliven(e)
	c.Safe()
	s.launch(func() {
		reply := s.read(e, c.Request, board)
		// Whoever has the reply must find the id and the place free.
		s.locked(func() {
			s.remove(e)
			room := s.reads[board]
			s.reads[board] = usage{room.count - 1, room.bytes - e.size}
		})
		e.cancel(nil)
		s.line.Answer(e.ID, encode(e.Key, reply))
	})
	return nil
}

func (s *Service) read(e *entry, request tools.Request, board string) tools.Reply {
	err := cmp.Or(s.checkFresh(e.ctx, e), s.checkSinceStart(e))
	if err == nil {
		var release func()
		if release, err = s.slots.take(e.ctx, e.Tool+" "+board, readsAtOnce); err == nil {
			defer release()
			err = s.line.AwaitRoom(e.ctx)
		}
	}
	if shutdown.Underway(e.ctx) {
		return tools.Failure(e.ID, errStopping())
	}
	if err != nil {
		return tools.Failure(e.ID, err)
	}
	return s.call(e.ctx, e, request, func(changes bool) error {
		if changes {
			return busy("it was accepted as a read, and now it would change something")
		}
		s.locked(func() { e.State = started })
		return stale(e.expiry())
	})
}

func errStopping() error {
	return tools.Errorf(tools.Unavailable, "edgeclaw is stopping").WithHint("nothing was run; send it again when the status is online")
}

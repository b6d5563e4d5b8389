package peripherals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/converge"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxRetries is how many new links one step gets, and maxLinks one flash.
	maxRetries, maxLinks = 5, 300
	reconnectPause       = time.Second
)

// unreachable is a board that has been lost for now. Nothing more can be done to
// it, so its flash stays in the journal.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

func isUnreachable(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

func hasCode(err error, codes ...tools.Code) bool {
	return err != nil && slices.Contains(codes, tools.AsError(err).Code)
}

// session is a link to one board that is made again when it breaks.
type session struct {
	set      *Set
	member   *member
	target   Programmable
	purpose  Purpose
	anyChip  bool
	link     Link // nil between links
	links    int
	answered Identity
	// brokenReads are the addresses at which a read failed.
	brokenReads []uint32
}

// open connects once, and checks that the right chip answered.
func (s *session) open(ctx context.Context) error {
	s.links++
	tools.Report(ctx, tools.Progress{Stage: "connect"})
	route := s.target.Route()
	staysStopped := !route.TimesOut && route.Unreadable[boards.Flash] == ""
	if staysStopped {
		_ = s.set.history.SetStopped(s.member.Name(), true) // a full disk must not keep anyone from looking
	}
	link, err := s.target.Connect(ctx, s.purpose)
	// A debug server halts the core as soon as it is connected to.
	if staysStopped && !hasCode(err, PortMissing, PortBusy, PortDenied, WrongBoard, tools.Unavailable) {
		s.member.stopped = true
	}
	if err != nil {
		s.set.unmark(s.member)
		return err
	}
	s.link, s.answered = link, s.set.identify(link)
	board := s.target.Board()
	if s.anyChip || s.answered.Signature == "" || board.Chip.Signature == "" || board.Chip.Accepts(s.answered.Signature) {
		return nil
	}
	_ = s.close(ctx) // the chip is what matters
	return tools.Errorf(WrongChip, "%s should have an %s (%s), but it claims to be %s (%s)",
		s.target.Name(), board.Chip.Name, board.Chip.Signature, cmp.Or(s.answered.Chip, "an unknown chip"), s.answered.Signature).
		WithHint("check which board is on this port, and that board = %q in config.toml is right", board.ID)
}

// ensure gives a board that answered before some seconds to come back.
func (s *session) ensure(ctx context.Context) (err error) {
	for try := 1; s.link == nil; try++ {
		if err = s.open(ctx); err == nil {
			break
		}
		if try == maxRetries || clock.Sleep(ctx, reconnectPause) != nil {
			return unreachable{err}
		}
	}
	return nil
}

// close lets the board run, if there is a link.
func (s *session) close(ctx context.Context) error {
	link := s.link
	if s.link = nil; link == nil {
		return nil
	}
	err := link.Close(context.WithoutCancel(ctx))
	s.member.stopped = s.member.stopped && err != nil
	return err
}

// retry runs a step that is safe to repeat.
func (s *session) retry(ctx context.Context, step func() error) error {
	for try := 1; ; try++ {
		if err := s.ensure(ctx); err != nil {
			return err
		}
		err := step()
		if err != nil {
			_ = s.close(ctx) // it has failed already
		}
		if !hasCode(err, LinkFailed) {
			return err
		}
		if try == maxRetries || s.links >= maxLinks {
			return unreachable{err}
		}
	}
}

func (s *session) Read(ctx context.Context, address uint32, data []byte) error {
	return s.retry(ctx, func() error {
		err := s.link.Read(ctx, boards.Flash, address, data)
		if err != nil {
			s.brokenReads = append(s.brokenReads, address)
		}
		if hasCode(err, NotReadable) {
			return converge.Unreadable{Cause: err}
		}
		return err
	})
}

func (s *session) Write(ctx context.Context, address uint32, unit []byte) error {
	if err := s.ensure(ctx); err != nil {
		return err
	}
	err := s.link.Write(ctx, address, unit)
	if err != nil {
		_ = s.close(ctx) // it has failed already
	}
	if hasCode(err, LinkFailed) {
		return converge.Unsure{Cause: err}
	}
	return err
}

// withLink runs use on an open link, and lets the board run again whatever happens.
func (s *Set) withLink(ctx context.Context, name string, use func(Link) error) error {
	m, target, err := s.findProgrammable(name)
	if err != nil {
		return err
	}
	release, err := m.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	// A board that cannot be recovered can still be worth a look.
	_ = s.recover(ctx, m)
	j := s.jobFor(m, target)
	defer j.leave(ctx)
	// Whatever chip answers is worth a look, too.
	j.session.purpose, j.session.anyChip = ForReading, true
	if err := j.session.open(ctx); err != nil {
		return err
	}
	return cmp.Or(use(j.session.link), j.session.close(ctx))
}

// identify adds the chip's name to what the link heard.
func (s *Set) identify(link Link) Identity {
	identity := link.Identity()
	identity.Chip = s.options.Catalogue.ChipName(identity.Signature)
	return identity
}

// linkNeeds is what it takes to look at a board's memory.
func (s *Set) linkNeeds(name string) (tools.Needs, error) {
	needs := tools.Needs{All: []tools.Class{tools.Read}}
	_, target, err := s.findProgrammable(name)
	if err == nil && target.Route().Resets {
		needs.OneOf = []tools.Class{tools.Actuate, tools.Flash}
	}
	return needs, err
}

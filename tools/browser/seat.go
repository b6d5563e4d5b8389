package browser

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
)

// A seat is one principal's place at the browser. Its calls take turns.
type seat struct {
	turn    turn.Turn
	waiting int // the calls that have or want the turn; Browser.seatsMu guards it
	tab     *tab
	used    time.Time
	idle    *time.Timer
}

// sit gives use the principal's seat to itself. A seat is kept only while it has a tab.
func (b *Browser) sit(ctx context.Context, who tools.Principal, use func(*seat) (result, error)) (result, error) {
	b.seatsMu.Lock()
	s := b.seats[who]
	if s == nil {
		s = &seat{turn: turn.New()}
		b.seats[who] = s
	}
	s.waiting++
	b.seatsMu.Unlock()
	defer func() {
		b.seatsMu.Lock()
		defer b.seatsMu.Unlock()
		if s.waiting--; s.waiting == 0 && s.tab == nil {
			delete(b.seats, who)
		}
	}()
	if err := s.turn.Take(ctx); err != nil {
		return nil, err
	}
	defer s.turn.Give()
	return use(s)
}

// withSeat is sit for a tool's call, which counts as use of the tab.
func (b *Browser) withSeat(ctx context.Context, use func(context.Context, *seat) (result, error)) (result, error) {
	who := tools.Caller(ctx)
	ctx, cancel := until(ctx, b.lifetime)
	defer cancel()
	return b.sit(ctx, who, func(s *seat) (result, error) {
		defer b.keep(who, s)
		return use(ctx, s)
	})
}

// keep closes a tab that is lost, and has any other closed once it is idle.
func (b *Browser) keep(who tools.Principal, s *seat) {
	if s.tab == nil || s.tab.lost() {
		s.empty(true)
		return
	}
	if s.used = time.Now(); s.idle != nil {
		s.idle.Stop()
	}
	s.idle = time.AfterFunc(b.options.IdleTimeout, func() { b.emptyIfIdle(who, b.options.IdleTimeout) })
}

func (b *Browser) emptyIfIdle(who tools.Principal, idle time.Duration) {
	_, _ = b.sit(context.Background(), who, func(s *seat) (result, error) { // it cannot fail
		if time.Since(s.used) >= idle {
			s.empty(false)
		}
		return nil, nil
	})
}

func (b *Browser) emptySeats() {
	b.seatsMu.Lock()
	everyone := slices.Collect(maps.Keys(b.seats))
	b.seatsMu.Unlock()
	for _, who := range everyone {
		b.emptyIfIdle(who, 0)
	}
}

func (s *seat) empty(linger bool) {
	if s.idle != nil {
		s.idle.Stop()
	}
	if s.tab != nil {
		s.tab.close(linger)
		s.tab = nil
	}
}

// onPage runs an action on the caller's page.
func (b *Browser) onPage(ctx context.Context, limit time.Duration, do action) (result, error) {
	return b.withSeat(ctx, func(ctx context.Context, s *seat) (result, error) {
		if s.tab == nil {
			return nil, tools.Errorf(tools.NotFound, "this caller has no page open").
				WithHint("open one with browser_navigate; it is closed after %v unused. Separate `edgeclaw call` commands share a page only while the daemon, `edgeclaw run`, is running", b.options.IdleTimeout)
		}
		return s.tab.run(ctx, limit, do)
	})
}

func (b *Browser) closePage(ctx context.Context, _ struct{}) (result, error) {
	return b.withSeat(ctx, func(_ context.Context, s *seat) (result, error) {
		wasOpen := s.tab != nil
		s.empty(false)
		b.stopUnused()
		return result{"ok": true, "closed": wasOpen}, nil
	})
}

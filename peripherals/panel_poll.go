package peripherals

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/tools"
)

// PollPanel reads a board's named pins into its [Panel], where that disturbs nothing:
// it opens no port, halts no core and asks no program that may not understand. It
// fails with [tools.Busy] rather than wait for the board. Any other board's panel only
// loses what was noted of an earlier program.
func (s *Set) PollPanel(ctx context.Context, board string) error {
	m, err := s.find(board)
	if err != nil {
		return err
	}
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	default:
		return tools.Errorf(tools.Busy, "another call is using %s", m.Name())
	}
	m.changePanel(func(*panelState) {}) // the program may be another by now
	if m.lease.Load() != nil {
		return tools.Errorf(tools.Busy, "%s is leased", m.Name())
	}
	if _, debugged := m.Peripheral.(Debuggable); len(m.pins.named) == 0 || debugged && !m.route().Resets {
		return nil
	}
	if err = m.mayPoll(); err == nil {
		err = m.pollPins(ctx)
	}
	if err != nil {
		m.changePanel(func(p *panelState) { clear(p.levels) })
	}
	return err
}

func (m *member) mayPoll() error {
	if _, talks := m.Peripheral.(Talker); talks && (!m.listening() || m.stopped) {
		return tools.Errorf(tools.Unavailable, "%s's port is not open", m.Name())
	}
	if program, asked := m.Peripheral.(Inspectable); asked && !m.settings.Resident && m.pins.answeredAt != m.generation+1 && !program.Answers() {
		return tools.Errorf(NoAnswer, "%s has not announced the resident firmware", m.Name()).
			WithHint("flash it with `edgeclaw peripheral flash --resident`, or add the library to its sketch")
	}
	return nil
}

// pollPins fails if the board stops answering, or refuses every pin.
func (m *member) pollPins(ctx context.Context) (refusal error) {
	anyRead := false
	for _, pin := range slices.Compact(slices.Sorted(maps.Values(m.pins.named))) {
		value, err := m.sample(ctx, pin)
		switch {
		case err == nil:
			anyRead = true
			m.noteRead(pin, value, m.measures(pin))
		case ctx.Err() != nil || hasCode(err, LinkFailed, NoAnswer):
			return err
		default:
			refusal = cmp.Or(refusal, err)
			m.changePanel(func(p *panelState) { delete(p.levels, pin) })
		}
	}
	if anyRead {
		return nil
	}
	return refusal
}

func (m *member) sample(ctx context.Context, pin string) (value int, err error) {
	if m.measures(pin) {
		value, _, err = m.Peripheral.(Analog).ReadAnalog(ctx, pin)
		return value, err
	}
	high, err := m.Peripheral.(Pinned).ReadPin(ctx, pin)
	return level(high), err
}

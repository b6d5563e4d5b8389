package peripherals

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/readings"
)

// Panel is what is known of a board without asking it, for a dashboard to show.
type Panel struct {
	Values   []PanelValue
	Pins     []PanelPin
	Commands []PanelCommand
	// Leased is whether another program has the board.
	Leased bool
	// Due is when time alone next changes the panel, or zero.
	Due time.Time
}

// PanelValue is the latest reading of one of a board's values.
type PanelValue struct {
	Name, Unit string
	Value      float64
	// Heard is whether a reading has come, and Fresh whether it still holds.
	Heard, Fresh bool
}

// PanelPin is a named pin, as it was last read or written by anyone.
type PanelPin struct {
	Name                       string
	Drivable, SafeHigh, Analog bool
	// Level is 0 or 1, or what analog_read gives. PWM counts as the level that is not safe.
	Level int
	Known bool
}

// PanelCommand is a command. Last is the action last sent to the running program, if any.
type PanelCommand struct {
	Name, Tool, Last string
	Actions          []string
}

// panelState has a lock of its own, so that a look never waits for the board's turn.
type panelState struct {
	mu      sync.Mutex
	levels  map[string]notedLevel  // by printed name
	actions map[string]notedAction // by command
	// generation is the member's, when these were noted.
	generation int
	hooks      []func()
}

type notedLevel struct {
	level     int
	modulated bool
	// until is when the board itself makes the pin safe, or zero.
	at, until time.Time
}

func (n notedLevel) fellBack() bool { return !n.until.IsZero() && !time.Now().Before(n.until) }

type notedAction struct {
	name string
	at   time.Time
}

// OnPanel has notify called when the [Panel] of a peripheral added so far may have
// changed. It must neither block nor use the set.
func (s *Set) OnPanel(notify func()) {
	for _, m := range s.snapshot() {
		m.pins.panel.mu.Lock()
		m.pins.panel.hooks = append(m.pins.panel.hooks, notify)
		m.pins.panel.mu.Unlock()
		m.readings.table.OnReading(func(readings.Reading) { notify() })
	}
}

// Panel does no I/O and never waits. It is empty for a board that the set lacks.
func (s *Set) Panel(board string) (panel Panel) {
	m, err := s.find(board)
	if err != nil {
		return panel
	}
	due := func(when time.Time) {
		if when.After(time.Now()) && (panel.Due.IsZero() || when.Before(panel.Due)) {
			panel.Due = when
		}
	}
	panel.Leased = m.lease.Load() != nil
	for _, r := range m.readings.table.Latest() {
		heard := !r.Time.IsZero()
		panel.Values = append(panel.Values, PanelValue{r.Name, cmp.Or(r.Unit, m.settings.Values[r.Name].Unit), r.Value, heard, heard && !r.Stale})
		due(r.Time.Add(m.settings.StaleAfter))
	}
	m.pins.panel.mu.Lock()
	defer m.pins.panel.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.settings.Pins)) {
		pin := m.pins.named[strings.ToLower(name)]
		noted, analog := m.pins.panel.levels[pin], m.measures(pin)
		shown := PanelPin{name, !analog && m.mayDrive(pin) == nil, slices.Contains(m.pins.safeHigh, pin), analog, noted.level, m.stillHolds(noted.at)}
		if due(noted.until); noted.fellBack() {
			shown.Level = level(shown.SafeHigh)
		}
		panel.Pins = append(panel.Pins, shown)
	}
	for _, name := range slices.Sorted(maps.Keys(m.settings.Commands)) {
		shown := PanelCommand{Name: name, Tool: commandTool(m.Name(), name), Actions: slices.Sorted(maps.Keys(m.settings.Commands[name]))}
		if noted := m.pins.panel.actions[name]; m.stillHolds(noted.at) {
			shown.Last = noted.name
		}
		panel.Commands = append(panel.Commands, shown)
	}
	return panel
}

// measures takes a pin such as A0 for an analog input, unless the config lists it as an output.
func (m *member) measures(pin string) bool {
	_, able := m.Peripheral.(Analog)
	return able && strings.HasPrefix(pin, "A") && !slices.Contains(m.pins.drivable, pin) && !slices.Contains(m.pins.safeHigh, pin)
}

// stillHolds is false for what was noted before the program last restarted.
func (m *member) stillHolds(noted time.Time) bool {
	disturbed := m.readings.disturbed.Load()
	return !noted.IsZero() && (disturbed == nil || !noted.Before(*disturbed))
}

// changePanel first drops what was noted of another program. The caller has the board's turn.
func (m *member) changePanel(change func(*panelState)) {
	m.pins.panel.change(func(p *panelState) {
		if p.generation != m.generation {
			p.generation = m.generation
			clear(p.levels)
			clear(p.actions)
		}
		change(p)
	})
}

func (p *panelState) change(change func(*panelState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(p)
	for _, notify := range p.hooks {
		notify()
	}
}

func (m *member) noteAction(command, action string) {
	m.pins.panel.change(func(p *panelState) { p.actions[command] = notedAction{action, time.Now()} })
}

// noteWrite takes a duty of 0 or 1 for a plain level. The caller has the board's turn.
func (m *member) noteWrite(pin string, duty float64, until time.Time) {
	noted := notedLevel{level: int(duty), modulated: 0 < duty && duty < 1, at: time.Now(), until: until}
	if noted.modulated {
		noted.level = level(!slices.Contains(m.pins.safeHigh, pin))
	}
	if !m.measures(pin) {
		m.changePanel(func(p *panelState) { p.levels[pin] = noted })
	}
}

// noteRead leaves a running timer as it is, and takes no sample of PWM for a level.
// The caller has the board's turn.
func (m *member) noteRead(pin string, value int, analog bool) {
	if analog != m.measures(pin) {
		return
	}
	m.changePanel(func(p *panelState) {
		noted := p.levels[pin]
		if noted.fellBack() || !m.stillHolds(noted.at) {
			noted = notedLevel{}
		}
		if !noted.modulated {
			p.levels[pin] = notedLevel{level: value, at: time.Now(), until: noted.until}
		}
	})
}

package homeassistant

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	pollPatience = 15 * time.Second
	maxBackOff   = time.Minute
)

// Board is one peripheral. Only Poll may use the board itself.
type Board struct {
	Name, Model string
	// Present is nil for what is always there.
	Present func() bool
	Panel   func() Panel
	// Poll brings the panel's pins up to date.
	Poll func(context.Context) error
}

// Panel is what is known of a board. Its names and kinds never change.
type Panel struct {
	Values   []Value
	Pins     []Pin
	Commands []Command
	Leased   bool
	// Due is when time alone next changes it, or zero.
	Due time.Time
}

// Value is a number that a board prints.
type Value struct {
	Name, Unit   string
	Value        float64
	Heard, Fresh bool
}

// Pin is a named pin.
type Pin struct {
	Name                       string
	Drivable, SafeHigh, Analog bool
	Level                      int
	Known                      bool
}

// Command is one of a board's commands. Last is the action last sent, if any.
type Command struct {
	Name, Tool, Last string
	Actions          []string
}

type board struct {
	Board
	disturbed chan struct{}
	// located is whether present still holds: finding out can mean a walk through sysfs.
	located atomic.Bool
	present bool
	// units has the last that each value came with, since one line may lack it.
	units map[string]string
}

// poll backs off while the board is busy or silent, and rests while nobody can be told.
func (b *Bridge) poll(ctx context.Context, board *board) {
	if panel := board.Panel(); len(panel.Pins)+len(panel.Commands) == 0 {
		return
	}
	interval := b.options.Interval
	for backOff := breath; ctx.Err() == nil; {
		var next time.Time
		if b.options.Broker.Connected() {
			patience, cancel := context.WithTimeout(ctx, pollPatience)
			err := board.Poll(patience)
			cancel()
			// All boards keep one beat, so that the host wakes once for them.
			next = time.Now().Add(interval - time.Since(b.began)%interval)
			if err == nil {
				backOff = breath
			} else {
				b.complain(board, err, backOff)
				next, backOff = time.Now().Add(backOff), min(2*backOff, max(interval, maxBackOff))
			}
		}
		if rest(ctx, board.disturbed, next) {
			backOff = breath
		}
	}
}

// complain speaks once, when a failure has outlasted a board's start.
func (b *Bridge) complain(board *board, err error, backOff time.Duration) {
	if why := tools.AsError(err); backOff == 32*breath && why.Code != tools.Busy {
		b.options.Logger.Warn("cannot read pins for Home Assistant", "board", board.Name, "cause", why.Message, "hint", why.Hint)
	}
}

func (b *Bridge) boardEntities(board *board, panel Panel) (entities []entity) {
	if !board.located.Swap(true) {
		board.present = board.Present == nil || board.Present()
	}
	name, usable := b.options.Device, board.present && !panel.Leased
	owner := device{ID: identifier("edgeclaw", name, board.Name), Name: name + " " + board.Name, Model: board.Model, Via: identifier("edgeclaw", name)}
	add := func(e entity) {
		if e.device = owner; !e.state.Available {
			e.state = state{}
		}
		entities = append(entities, e)
	}
	if board.Present != nil {
		add(entity{
			description: description{component: "binary_sensor", object: identifier("present", board.Name), Name: "Present", DeviceClass: "connectivity", Category: "diagnostic"},
			state:       state{Available: true, State: onOff(board.present)}, prompt: true,
		})
	}
	for _, value := range panel.Values {
		board.units[value.Name] = cmp.Or(value.Unit, board.units[value.Name])
		unit, class := classify(board.units[value.Name])
		add(entity{
			description: description{component: "sensor", object: identifier("value", board.Name, value.Name), Name: value.Name, Unit: unit, DeviceClass: class, StateClass: "measurement"},
			state:       state{Available: usable && value.Fresh, State: value.Value},
			// The board may print a unit, and a sensor that changes its own loses its statistics.
			unready: !value.Heard && unit == "",
		})
	}
	for _, pin := range panel.Pins {
		if !pin.Drivable {
			add(pin.sensor(board.Name, usable))
		}
	}
	controls := panel.controls(board.Name)
	for _, c := range controls {
		e := entity{description: description{component: "button", object: c.object, Name: c.name}, state: state{Available: usable}, prompt: true}
		if c.requests["press"].Tool == "" {
			e.component, e.state.State = "switch", c.state
		}
		add(e)
	}
	if len(controls) > 0 {
		add(b.outcomeEntity(board.Name))
	}
	return entities
}

func (p Pin) sensor(board string, usable bool) entity {
	e := entity{description: description{object: identifier("pin", board, p.Name), Name: p.Name}, state: state{Available: usable && p.Known}}
	if p.Analog {
		e.component, e.StateClass, e.state.State = "sensor", "measurement", p.Level
	} else {
		e.component, e.state.State, e.prompt = "binary_sensor", onOff(p.Level == 1), true
	}
	return e
}

// classify spells a unit as Home Assistant does, and gives a class only where the unit
// can mean nothing else: "%" need not be humidity, nor "kWh" a meter's total.
func classify(unit string) (spelled, class string) {
	switch unit {
	case "°C", "C", "*C", "degC":
		return "°C", "temperature"
	case "°F", "*F", "degF":
		return "°F", "temperature"
	case "%RH", "RH":
		return "%", "humidity"
	case "lx", "lux":
		return "lx", "illuminance"
	case "V", "mV":
		class = "voltage"
	case "A", "mA":
		class = "current"
	case "W", "kW":
		class = "power"
	case "Hz", "kHz", "MHz":
		class = "frequency"
	case "Pa", "hPa", "kPa", "mbar", "bar", "psi", "mmHg", "inHg":
		class = "pressure"
	case "dBm":
		class = "signal_strength"
	case "kg":
		class = "weight"
	}
	return unit, class
}

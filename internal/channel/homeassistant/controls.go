package homeassistant

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// control is a switch or a button.
type control struct {
	board, object, name string
	// lane is shared by the controls whose commands must keep their order.
	lane string
	// requests are by action: "on" and "off", or "press".
	requests map[string]tools.Request
	state    any
}

func (p Panel) controls(board string) (controls []control) {
	for _, pin := range p.Pins {
		if pin.Drivable {
			controls = append(controls, pin.control(board))
		}
	}
	for _, command := range p.Commands {
		controls = append(controls, command.controls(board)...)
	}
	return controls
}

// control is off at the pin's safe level, so that a relay that is on when low shows as on.
func (p Pin) control(board string) control {
	off := 0
	if p.SafeHigh {
		off = 1
	}
	write := func(level int) tools.Request {
		return tools.Request{Tool: "gpio_write", Args: jsontext.Of(map[string]any{"board": board, "pin": p.Name, "value": level})}
	}
	object := identifier("pin", board, p.Name)
	c := control{board: board, object: object, name: p.Name, lane: object, requests: map[string]tools.Request{"on": write(1 - off), "off": write(off)}}
	if p.Known {
		c.state = onOff(p.Level != off)
	}
	return c
}

// controls are a switch for on and off, and a button for each other action.
func (c Command) controls(board string) (controls []control) {
	object := identifier("command", board, c.Name)
	toggle := control{board: board, object: object, name: c.Name, lane: object, requests: map[string]tools.Request{}}
	has := func(word string) bool {
		return slices.ContainsFunc(c.Actions, func(action string) bool { return strings.EqualFold(action, word) })
	}
	for _, action := range c.Actions {
		request := tools.Request{Tool: c.Tool, Args: jsontext.Of(map[string]string{"action": action})}
		if word := strings.ToLower(action); (word == "on" || word == "off") && has("on") && has("off") {
			if toggle.requests[word] = request; action == c.Last {
				toggle.state = onOff(word == "on")
			}
			continue
		}
		controls = append(controls, control{
			board: board, object: identifier("command", board, c.Name, action), name: c.Name + " " + action, lane: object,
			requests: map[string]tools.Request{"press": request},
		})
	}
	if len(toggle.requests) > 0 {
		controls = append(controls, toggle)
	}
	return controls
}

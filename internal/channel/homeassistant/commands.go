package homeassistant

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// freshFor is how long a command may spend on its way, and again waiting for its board.
	freshFor   = time.Minute
	maxWaiting = 8
	maxCommand = 256
)

// commands takes what is sent to the switches and buttons.
type commands struct {
	bridge   *Bridge
	controls map[string]control // by topic
	queues   map[string]*queue  // by lane
}

func (b *Bridge) newCommands() commands {
	c := commands{b, map[string]control{}, map[string]*queue{}}
	var refusal error
	for _, board := range b.boards {
		for _, control := range board.Panel().controls(board.Name) {
			c.controls[entityTopic(b.options.Device, control.object, "set")] = control
			c.queues[control.lane] = &queue{bridge: b, arrived: make(chan struct{}, 1)}
			for _, request := range control.requests {
				if err := b.options.Registry.Check(tools.Principal{Origin: tools.MQTT}, request); err != nil {
					refusal = err
				}
			}
		}
	}
	if refusal != nil {
		b.options.Logger.Info("some of Home Assistant's switches or buttons will be refused", "cause", refusal, "hint", tools.AsError(refusal).Hint)
	}
	return c
}

func (c commands) receive(topic string, payload []byte, retained bool) {
	control, known := c.controls[topic]
	if !known || len(payload) == 0 { // an empty one clears a retained one
		return
	}
	action, sent, err := parseCommand(payload)
	o := &order{control: control, action: action, received: time.Now()}
	switch age := time.Since(sent); {
	case retained:
		err = tools.Errorf(tools.Expired, "it was retained, and would run at each connection").WithHint("clear it with: mosquitto_pub -r -n -t %s", topic)
	case err != nil:
	case control.requests[action].Tool == "":
		err = tools.Errorf(tools.InvalidArgs, "it cannot take %s", names.Quote(action)).
			WithHint("send %s", strings.Join(slices.Sorted(maps.Keys(control.requests)), " or "))
	case !sent.IsZero() && age > freshFor && c.bridge.options.ClockSettled():
		err = tools.Errorf(tools.Expired, "it was sent %v ago", age.Round(time.Second)).WithHint("try again; if it was not late, set Home Assistant's clock")
	default:
		c.queues[control.lane].add(o)
		return
	}
	if control.requests[action].Tool == "" {
		o.action = ""
	}
	c.bridge.report(o, "", err)
}

// parseCommand takes what commandTemplate makes, or the bare action.
func parseCommand(payload []byte) (action string, sent time.Time, err error) {
	const hint = "send ON or OFF to a switch, and PRESS to a button"
	if len(payload) > maxCommand {
		return "", sent, tools.Errorf(tools.TooLarge, "it has %d bytes, and the limit is %d", len(payload), maxCommand).WithHint(hint)
	}
	payload = bytes.TrimSpace(plaintext.Clean(payload))
	if !bytes.HasPrefix(payload, []byte("{")) {
		return strings.ToLower(string(payload)), sent, nil
	}
	var command struct {
		Action string
		Sent   *uint32
	}
	if json.Unmarshal(payload, &command) != nil {
		return "", sent, tools.Errorf(tools.InvalidArgs, "%s is not a command", names.Quote(string(payload))).WithHint(hint)
	}
	if command.Sent != nil {
		sent = time.Unix(int64(*command.Sent), 0)
	}
	return strings.ToLower(command.Action), sent, nil
}

// outcome is what became of a board's last command.
type outcome struct {
	Command string       `json:"command"`
	Time    time.Time    `json:"time,omitzero"`
	Error   *tools.Error `json:"error,omitempty"`
	summary string
}

// report tells the user, since Home Assistant has no way to answer a switch.
func (b *Bridge) report(o *order, success string, err error) {
	result := outcome{Command: strings.TrimSpace(o.name + " " + strings.TrimSuffix(o.action, "press")), summary: success}
	if now := time.Now(); clock.IsSet(now) {
		result.Time = now.UTC().Truncate(time.Second)
	}
	if err != nil {
		result.Error = briefError(tools.AsError(err))
		result.summary = strings.TrimSuffix(result.Error.Message+"; "+result.Error.Hint, "; ")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// A flood of the same failure is logged once.
	if last := b.outcomes[o.board]; err != nil && (last.Command != result.Command || last.summary != result.summary) {
		b.options.Logger.Warn("a command from Home Assistant failed", "board", o.board, "command", result.Command, "cause", result.Error.Message, "hint", result.Error.Hint)
	}
	b.outcomes[o.board] = result
	signal(b.changed)
}

func (b *Bridge) outcomeEntity(board string) entity {
	e := entity{
		description: description{component: "sensor", object: identifier("outcome", board), hasAttributes: true, Name: "Last command"},
		state:       state{Available: true, State: unknownText}, prompt: true,
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if last, known := b.outcomes[board]; known {
		e.state.State, e.state.Attributes = shorten(last.Command+": "+last.summary, maxState), last
	}
	return e
}

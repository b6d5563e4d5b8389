package mqtt

import (
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Command is a request from a cmd topic. Its id is valid in a topic, or empty.
type Command struct {
	tools.Request
	Expires time.Time
	// Keep is the id of a command to ask after and keep from expiring, in place of a tool or prompt.
	Keep string
	// Cancel is the id of a command to end, in place of a tool or prompt.
	Cancel string
	// Key is the label of the key that signed it, if one did, and Signed is when.
	Key    string
	Signed time.Time
	// Packet is the broker's number for the message, which it keeps when it is
	// Redelivered. It is 0 at QoS 0.
	Packet      uint16
	Redelivered bool
	// Safe has the message acknowledged, once all before it are safe too. Until
	// then the broker keeps it for the next connection. It does not block.
	Safe func()
}

// receive waits for nothing: while it runs, no other message is read.
func (c *Channel) receive(m inbound, safe func()) {
	isCommand := slices.Contains(c.commands, m.topic)
	if isCommand && c.twins.isCopy(m, c.listeners.overlapping(m.topic)) {
		safe()
		return
	}
	if m.oversized == 0 {
		c.listeners.hear(Message{Topic: m.topic, Payload: m.payload, Retained: m.retained})
	}
	switch {
	case !isCommand:
		if m.packet != 0 && matches("edgeclaw/+/cmd", m.topic) { // only a former group comes at QoS 1
			c.listeners.found(m.topic)
		}
	case len(m.payload) == 0 && m.oversized == 0: // someone has cleared a retained message
	case m.retained:
		c.options.Logger.Warn("a retained MQTT command was not run", "topic", m.topic,
			"cause", "it would run again at every connection",
			"fix", fmt.Sprintf("send commands without the retain flag, and clear this one: mosquitto_pub -t %s -r -n", m.topic))
	case m.oversized > 0:
		c.refuse(m.id, tools.Errorf(tools.TooLarge, "the message has %d bytes, and the limit is %d", m.oversized, c.options.MaxMessage).
			WithHint("send less, or raise max_message_bytes under [mqtt] in config.toml"))
	default:
		var trust signature.Trust
		if c.options.Signing != nil {
			trust = c.options.Signing.Trust()
		}
		command, err := openCommand(trust, m.topic, m.payload)
		if err == nil {
			command.Packet, command.Redelivered, command.Safe = m.packet, m.redelivered, safe
			c.options.Take(command)
			return
		}
		if refusal := tools.AsError(err); refusal.Code == signature.Bad || refusal.Code == tools.Denied {
			c.options.Logger.Warn("command refused", "topic", m.topic, "reason", refusal.Message)
		}
		c.refuse(command.ID, err)
	}
	safe()
}

// refuse keeps off a signed command's topic, where anyone could have it pass for that one's answer.
func (c *Channel) refuse(id string, err error) {
	if c.options.Signing != nil && c.options.Signing.Reserved(id) {
		id = ""
	}
	c.Answer(id, encodeReply(tools.Failure(id, err)))
}

package approvals

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// MaxMessage is the longest payload on the approve topic.
const MaxMessage = 2 << 10

type message struct {
	ID     string `json:"approval_id"`
	Answer string `json:"answer"`
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// Receive acts on a message from the approve topic, whose senders the broker has
// vouched for. The reply's id is the request's, or empty if the message has none.
func (d *Desk) Receive(payload []byte, retained bool) tools.Reply {
	m, err := parseMessage(payload)
	var request Request
	switch {
	case err != nil:
	case retained:
		err = tools.Errorf(tools.BadRequest, "a retained message is no answer").
			WithHint("clear it with an empty retained message, and publish without retain")
	case m.Answer == "show":
		request, err = d.show(m.ID, func(*record) bool { return true })
	default:
		request, err = d.answer(m.ID, Answer{Approved: m.Answer == "approve", Via: tools.MQTT, By: m.By, Reason: m.Reason})
	}
	if err != nil {
		return tools.Failure(m.ID, err)
	}
	return tools.Reply{ID: m.ID, OK: true, Result: jsontext.Of(request)}
}

// parseMessage returns an id only if it is safe in a topic.
func parseMessage(payload []byte) (m message, _ error) {
	fault := func(format string, args ...any) error {
		return tools.Errorf(tools.BadRequest, format, args...).
			WithHint(`send "approve ID", "deny ID" or "show ID", or {"approval_id": "ID", "answer": "approve", "by": "NAME"}`)
	}
	if len(payload) > MaxMessage {
		return m, fault("an answer has at most %d bytes", MaxMessage)
	}
	payload = bytes.TrimSpace(plaintext.Clean(payload))
	if words := strings.Fields(string(payload)); bytes.HasPrefix(payload, []byte("{")) {
		var fields struct {
			message
			Alias string `json:"id"`
		}
		if err := json.Unmarshal(payload, &fields); err != nil {
			return m, fault("the answer is not a JSON object of texts: %v", err)
		}
		if m = fields.message; m.ID == "" {
			m.ID = fields.Alias
		}
	} else if len(words) == 2 {
		m.Answer, m.ID = words[0], words[1]
	}
	m.ID, m.Answer = strings.ToLower(m.ID), strings.ToLower(m.Answer)
	switch {
	case names.CheckID(m.ID) != nil:
		return message{}, fault("the answer names no request")
	case m.Answer != "approve" && m.Answer != "deny" && m.Answer != "show":
		return m, fault("the answer cannot be %s", names.Quote(m.Answer))
	case utf8.RuneCountInString(m.By) > maxBy || utf8.RuneCountInString(m.Reason) > maxReason:
		return m, fault(`"by" has at most %d characters, and "reason" %d`, maxBy, maxReason)
	}
	return m, nil
}

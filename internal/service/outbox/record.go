package outbox

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxRecord bounds one stored message.
const maxRecord = 1 << 20

// record is a message as it is stored.
type record struct {
	Message
	clock.Reading
	// By is who sent it, if a tool did.
	By *tools.Principal `json:"by,omitempty"`
	// Epoch is the store's, for a channel that cannot tell a repeat.
	Epoch uint64 `json:"epoch,omitempty"`
	// Ambient is for a channel that the environment alone set up, which another
	// process may lack though the config has not changed.
	Ambient bool `json:"ambient,omitempty"`
}

func (o *Outbox) newRecord(m Message) record {
	if m.ID == "" {
		m.ID = strings.ToLower(rand.Text())
	}
	channel, _ := o.channel(m.Channel)
	r := record{Message: m, Reading: clock.Read(), Ambient: channel.Ambient}
	if channel.showsRepeats {
		r.Epoch = o.options.Store.Epoch()
	}
	return r
}

func (r record) address() address { return address{r.Channel, r.Recipient} }

func (r record) encode() ([]byte, error) {
	if err := names.CheckID(r.Channel); err != nil {
		return nil, tools.Errorf(tools.InvalidArgs, "channel: %v", err)
	}
	if len(r.Payload) > 0 && (!json.Valid(r.Payload) || bytes.TrimSpace(r.Payload)[0] != '{') {
		return nil, tools.Errorf(tools.InvalidArgs, "a message's payload must be a JSON object")
	}
	text := jsontext.Of(r)
	if len(text) > maxRecord {
		return nil, tools.Errorf(tools.TooLarge, "the message has %d bytes, and the limit is %d", len(text), maxRecord).WithHint("send it in parts")
	}
	return text, nil
}

// outgoing is the message as its channel gets it.
func (r record) outgoing() Message {
	m, made := r.Message, r.Mended()
	if len(m.Payload) == 0 {
		m.Payload = m.described([]byte("{}"))
	}
	if !made.Equal(r.Time) {
		m.Payload = shiftTime(m.Payload, r.Time, made)
	}
	fields := []field{{"id", m.ID}, {"time", made}}
	if !clock.IsSet(made) {
		fields = append(fields, field{"clock_unset", true})
	}
	m.Payload = withFields(m.Payload, fields...)
	return m
}

// described is payload with the fields that a LoopForge receiver expects.
func (m Message) described(payload []byte) []byte {
	fields := []field{{"message", m.Text}, {"recipient", m.Recipient}, {"message_id", m.ID}}
	if m.Subject != "" {
		fields = append(fields, field{"subject", m.Subject})
	}
	return withFields(payload, fields...)
}

type field struct {
	name  string
	value any
}

// withFields appends the fields that a JSON object lacks, and leaves the rest as written.
func withFields(object []byte, fields ...field) []byte {
	var has map[string]json.RawMessage
	if json.Unmarshal(object, &has) != nil || has == nil {
		return object
	}
	text := bytes.Clone(bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}")))
	empty := len(has) == 0
	for _, f := range fields {
		if has[f.name] != nil {
			continue
		}
		if !empty {
			text = append(text, ',')
		}
		text, empty = fmt.Appendf(text, "%q:%s", f.name, jsontext.Of(f.value)), false
	}
	return append(text, '}')
}

// shiftTime mends a payload's own "time", if it came from the clock that read wrong.
func shiftTime(payload []byte, read, mended time.Time) []byte {
	var fields map[string]json.RawMessage
	var own time.Time
	if json.Unmarshal(payload, &fields) != nil || json.Unmarshal(fields["time"], &own) != nil || own.Sub(read).Abs() > time.Hour {
		return payload
	}
	fields["time"] = jsontext.Of(mended.Add(own.Sub(read)).Truncate(time.Second))
	return jsontext.Of(fields)
}

package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxHistory bounds what a session remembers, in bytes.
	maxHistory = 32 << 10
	// minResult is the least of a result that is still worth showing.
	minResult = 256
)

// A turn is a prompt and all that followed from it. Turns are forgotten whole,
// because servers refuse a call that is parted from its result.
type turn []Message

// history is the finished turns of a session, oldest first.
type history []turn

// conversation is a history and the turn in progress.
type conversation struct {
	earlier history
	current turn
}

func (h history) begin(prompt string) *conversation {
	return &conversation{earlier: h, current: turn{{Role: RoleUser, Text: prompt}}}
}

func (c *conversation) messages() []Message {
	return append(slices.Concat(c.earlier...), c.current...)
}

// inject adds a round: the model's calls, and the record of each.
func (c *conversation) inject(text string, calls []Call, logs []Record) {
	taken := map[string]bool{}
	for _, message := range c.messages() {
		taken[message.CallID] = true
	}
	asked := Message{Role: RoleAssistant, Text: text}
	var results []Message
	for i, call := range calls {
		for n := len(taken); taken[call.ID] || names.CheckID(call.ID) != nil; n++ {
			call.ID = fmt.Sprintf("call%05d", n) // Mistral's models take only nine letters and digits
		}
		taken[call.ID] = true
		call.Args = string(asObject(call.Args))
		if names.CheckDevice(call.Tool) != nil {
			call.Tool = "invalid_name" // servers check the names in a conversation
		}
		asked.Calls = append(asked.Calls, call)
		results = append(results, Message{Role: RoleTool, CallID: call.ID, Text: logs[i].forModel()})
	}
	c.current = append(append(c.current, asked), results...)
}

func (l Record) forModel() string {
	if l.Success {
		return string(l.Result)
	}
	var reply bytes.Buffer
	encoder := json.NewEncoder(&reply)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(tools.Reply{Error: l.Error}) // strings, and details that are already JSON
	return string(tools.Clip(bytes.TrimSpace(reply.Bytes()), maxResult))
}

// asObject returns a model's arguments on one line, or {} when they are no JSON
// object: servers refuse a conversation that repeats such a call as it was made.
func asObject(args string) json.RawMessage {
	var inner string
	if json.Unmarshal([]byte(args), &inner) == nil {
		args = inner // the gate opens an object sent inside a string, too
	}
	var object bytes.Buffer
	if json.Compact(&object, []byte(args)) != nil || object.Bytes()[0] != '{' {
		return json.RawMessage("{}")
	}
	return object.Bytes()
}

// shrink gives up the older half of the history or, once that is gone, half of
// the longest results. It reports whether anything was left to give up.
func (c *conversation) shrink() bool {
	if len(c.earlier) > 0 {
		c.earlier = c.earlier[(len(c.earlier)+1)/2:]
		return true
	}
	longest := 0
	for _, message := range c.current {
		if message.Role == RoleTool {
			longest = max(longest, len(message.Text))
		}
	}
	for i, message := range c.current {
		if message.Role == RoleTool {
			c.current[i].Text = string(tools.Clip([]byte(message.Text), max(longest/2, minResult)))
		}
	}
	return longest > minResult
}

// end closes the turn with its answer, and returns as much as a session keeps.
func (c *conversation) end(answer string) history {
	last := slices.Concat(c.current, turn{{Role: RoleAssistant, Text: answer}})
	if last.size() > maxHistory {
		last = turn{{Role: RoleUser, Text: opening(last[0].Text)}, {Role: RoleAssistant, Text: opening(answer)}}
	}
	first, size := len(c.earlier), last.size()
	for ; first > 0; first-- {
		if size += c.earlier[first-1].size(); size > maxHistory {
			break
		}
	}
	return slices.Concat(c.earlier[first:], history{last})
}

func (t turn) size() int {
	const perMessage = 64 // so that many tiny messages count too
	size := 0
	for _, message := range t {
		size += perMessage + len(message.Text) + len(message.CallID)
		for _, call := range message.Calls {
			size += len(call.ID) + len(call.Tool) + len(call.Args)
		}
	}
	return size
}

func opening(text string) string {
	const keep = maxHistory / 4
	if len(text) <= keep {
		return text
	}
	return strings.ToValidUTF8(text[:keep], "") + " [...]"
}

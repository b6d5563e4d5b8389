package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// A turn is a prompt and all that followed from it. Turns are compacted whole,
// because servers refuse a call that is parted from its result.
type turn []Message

// history is a session, as it is stored.
type history struct {
	Version int `json:"version"`
	// Summary has a line for each turn that is no longer kept whole.
	Summary []string `json:"summary,omitempty"`
	Turns   []turn   `json:"turns"`
	// Tools are those that the model has loaded.
	Tools []string `json:"tools,omitempty"`
}

// conversation is a history and the turn in progress.
type conversation struct {
	earlier history
	current turn
}

func (h history) begin(prompt string) *conversation {
	return &conversation{earlier: h, current: turn{{Role: RoleUser, Text: prompt}}}
}

func (c *conversation) messages() []Message {
	messages := append(slices.Concat(c.earlier.Turns...), c.current...)
	if len(c.earlier.Summary) > 0 {
		// Not in the system prompt, which stays cached, and not a message of its own,
		// since some chat templates want the roles to alternate.
		messages[0].Text = "[Summary of earlier turns, already dealt with:\n" + strings.Join(c.earlier.Summary, "\n") + "]\n\n" + messages[0].Text
	}
	return messages
}

// inject adds a round: the commands as calls, and the record of each.
func (c *conversation) inject(remark string, commands []Command, records []Record) {
	taken := map[string]bool{}
	for _, message := range c.messages() {
		taken[message.CallID] = true
	}
	asked := Message{Role: RoleAssistant, Text: remark}
	var results []Message
	for i, command := range commands {
		args, _ := asObject(command.Args)
		call := Call{ID: command.callID, Tool: strings.Replace(command.Tool, "rune@", "rune__", 1), Args: string(args), Todo: command.Todo}
		for n := len(taken); taken[call.ID] || names.CheckID(call.ID) != nil; n++ {
			call.ID = fmt.Sprintf("call%05d", n) // Mistral's models take only nine letters and digits
		}
		taken[call.ID] = true
		if names.CheckDevice(call.Tool) != nil {
			call.Tool = "invalid_name" // servers check the names in a conversation
		}
		if command.Purpose != defaultPurpose(command.Tool) {
			call.Purpose = command.Purpose
		}
		asked.Calls = append(asked.Calls, call)
		results = append(results, Message{Role: RoleTool, CallID: call.ID, Text: records[i].forModel()})
	}
	c.current = append(append(c.current, asked), results...)
}

func (t turn) size() int {
	const perMessage = 32 // so that many tiny messages count too
	size := 0
	for _, message := range t {
		size += perMessage + len(message.Text) + len(message.CallID)
		for _, call := range message.Calls {
			size += len(call.ID) + len(call.Tool) + len(call.Args) + len(call.Purpose) + len(call.Todo)
		}
	}
	return size
}

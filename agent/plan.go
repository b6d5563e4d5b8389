package agent

import (
	"context"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A Planner decides each round's move. It must be safe for concurrent use.
type Planner interface {
	// Plan is called again with a shorter conversation after an error with the
	// code [tools.TooLarge]. Any other error ends the prompt.
	Plan(ctx context.Context, round Round) (Plan, error)
}

// An Executor runs a plan's commands. It must be safe for concurrent use.
type Executor interface {
	// Execute returns one record for each command, in the commands' order. It must not
	// use gate once it has returned.
	Execute(ctx context.Context, commands []Command, gate *Gate) []Record
}

// Round is what a [Planner] goes by.
type Round struct {
	// Index counts from 0.
	Index int `json:"round_index"`
	// DonePlans has the record of every command of this prompt so far.
	DonePlans []Record `json:"done_plans"`
	// LastRoundRecords are the last of those, from the round before this one.
	LastRoundRecords []Record `json:"last_round_records"`
	// Request has the conversation, results included, and the tools on offer.
	Request Request `json:"-"`
	// Model is the prompt's. What it uses counts against the prompt's tokens.
	Model Model `json:"-"`
}

// NextAction is what a [Plan] decides.
type NextAction string

// The next actions.
const (
	Execute NextAction = "execute"
	Respond NextAction = "response"
)

// Plan is one round's decision. It executes if it has commands, unless NextAction
// is [Respond].
type Plan struct {
	NextAction NextAction `json:"next_action"`
	Commands   []Command  `json:"execution_commands"`
	// Response is the answer or, beside commands, a remark on them. If a plan
	// responds without one, the model is asked for it.
	Response string `json:"response,omitempty"`

	// final says that the model has had its chance to answer.
	final bool
}

// Command is one call in a [Plan].
type Command struct {
	// Purpose says why, and is by default "Use" and the tool's name.
	Purpose string `json:"purpose"`
	Tool    string `json:"tool_name"`
	// Args is a JSON object, or nil for no arguments.
	Args json.RawMessage `json:"tool_kwargs"`
	// Todo is the planner's note to itself on what should follow.
	Todo string `json:"todo_suggestion,omitempty"`

	callID string // the model's
}

// Record is what came of one [Command]: a Result or, without Success, an Error. Args and
// Result are clipped to what suits a small model.
type Record struct {
	Purpose string          `json:"purpose"`
	Tool    string          `json:"tool_name"`
	Args    json.RawMessage `json:"kwargs"`
	Todo    string          `json:"todo_suggestion,omitempty"`
	// Next repeats Todo, under the other name that Agently gives it.
	Next    string          `json:"next,omitempty"`
	Success bool            `json:"success"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *tools.Error    `json:"error,omitempty"`
}

// normalised fills in what a planner may leave out.
func (p Plan) normalised() Plan {
	commands := []Command{}
	if p.NextAction != Respond {
		commands = append(commands, p.Commands...)
	}
	p.NextAction, p.Commands = Respond, commands
	for i := range commands {
		command := &commands[i]
		p.NextAction = Execute
		if command.Purpose == "" {
			command.Purpose = defaultPurpose(command.Tool)
		}
		command.Purpose, command.Todo = opening(command.Purpose, maxNote), opening(command.Todo, maxNote)
		if object, ok := asObject(command.Args); ok {
			command.Args = object
		} else if !json.Valid(command.Args) {
			command.Args = jsontext.Of(string(command.Args)) // the plan stays JSON, and the gate says what is wrong
		}
	}
	return p
}

func defaultPurpose(tool string) string { return "Use " + printable(tool) }

// record starts the command's record, as a failure if there is one.
func (c Command) record(failure *tools.Error) Record {
	args, _ := asObject(c.Args)
	return Record{Purpose: c.Purpose, Tool: printable(c.Tool), Args: tools.Clip(args, maxResult), Todo: c.Todo, Next: c.Todo, Error: failure}
}

// forModel is the record as the conversation holds it.
func (r Record) forModel() string {
	if r.Success {
		if len(r.Result) == 0 {
			return "{}"
		}
		return string(tools.Clip(r.Result, maxResult))
	}
	return string(tools.Clip(jsontext.Of(tools.Reply{Error: r.Error}), maxResult))
}

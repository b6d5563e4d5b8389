package agent

import (
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Task is one prompt, and the terms on which it is answered.
type Task struct {
	// Who lends the model its rights, and owns the session.
	Who    tools.Principal
	Prompt string
	// Session names the conversation. With none, nothing is remembered.
	Session string
	// Instructions join the system prompt.
	Instructions string
	// Model, unless nil, answers in place of the agent's own.
	Model Model
	// Tools, unless nil, are globs of the only tools that the model may see or call.
	// The limit also binds whatever those calls start or store.
	Tools []string
	// NoTools leaves the model with none.
	NoTools bool
	// MaxRounds, unless 0, takes the place of the agent's own.
	MaxRounds int
	// PlanOnly stops at the first plan. Nothing is run or remembered.
	PlanOnly bool
	// Stream reports the answer in pieces, as progress with the stage "text".
	Stream bool
}

// Outcome is the result of a prompt. After a failure it holds the work so far.
type Outcome struct {
	Text     string   `json:"text"`
	ToolLogs []Record `json:"tool_logs"`
	// Rounds counts the plans that were made, the one that answers included.
	Rounds int `json:"rounds"`
	// Usage includes that of nested prompts.
	Usage Usage `json:"usage"`
	// Plan is set for [Task.PlanOnly].
	Plan *Plan `json:"plan,omitempty"`
	// Fallback names the model that answered, if that was not the first choice.
	Fallback string `json:"fallback,omitempty"`
}

// NextAction is what a [Plan] decides.
type NextAction string

// The next actions.
const (
	Execute NextAction = "execute"
	Respond NextAction = "response"
)

// Plan is one round's decision: commands to run, or the answer.
type Plan struct {
	NextAction NextAction `json:"next_action"`
	Commands   []Command  `json:"execution_commands"`
	// Response is the answer or, beside commands, a remark on them.
	Response string `json:"response,omitempty"`
}

// Command is one call in a [Plan].
type Command struct {
	Purpose string          `json:"purpose"`
	Tool    string          `json:"tool_name"`
	Args    json.RawMessage `json:"tool_kwargs"`
	// Todo is the planner's note to itself on what should follow.
	Todo string `json:"todo_suggestion"`
}

// Record is what came of one [Command].
type Record struct {
	Purpose string          `json:"purpose,omitempty"`
	Tool    string          `json:"tool_name"`
	Args    json.RawMessage `json:"kwargs"`
	Todo    string          `json:"todo_suggestion,omitempty"`
	Success bool            `json:"success"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *tools.Error    `json:"error,omitempty"`
}

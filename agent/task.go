package agent

import "github.com/edgeclaw/edgeclaw/tools"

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
	// Tools, unless nil, are globs of the only tools that the model may see or call,
	// and an empty list leaves it none. The limit also binds whatever those calls start
	// or store.
	Tools []string
	// MaxRounds, unless 0, takes the place of the agent's own.
	MaxRounds int
	// PlanOnly stops at the first plan that does more than look for tools. Nothing is
	// run or remembered.
	PlanOnly bool
	// Stream reports the answer in pieces, as progress with the stage "text".
	Stream bool
}

// Outcome is the result of a prompt. After a failure it holds the work so far.
type Outcome struct {
	Text string `json:"text"`
	// ToolLogs has a record of each call, in order. Very many are shortened, and none is dropped.
	ToolLogs []Record `json:"tool_logs"`
	// Rounds counts the plans that were made, the one that answers included.
	Rounds int `json:"rounds"`
	// Usage includes that of nested prompts.
	Usage Usage `json:"usage"`
	// Plan is set for [Task.PlanOnly].
	Plan *Plan `json:"plan,omitempty"`
	// Fallback names the model that answered, if that was not the first choice.
	Fallback string `json:"fallback,omitempty"`
	// Warning says that the session could not be saved.
	Warning string `json:"warning,omitempty"`
}

// The codes with which a prompt stops at a limit.
const (
	RoundLimit   tools.Code = "round_limit"   // [Options.MaxRounds]
	TimeLimit    tools.Code = "time_limit"    // [Options.Timeout]
	TokenLimit   tools.Code = "token_limit"   // [Options.MaxTokens]
	RepeatedCall tools.Code = "repeated_call" // the model goes round in circles
)

// Package agent answers a prompt with a language model that calls tools.
//
// Each round has three steps. Plan: the [Model] sees the conversation and the
// tools, and answers or asks for calls. Execute: each call passes the
// [tools.Registry] with the rights of whoever put the prompt, marked as a
// model's. Inject: results and failures alike join the conversation.
//
// The agent is itself a tool, so a prompt passes the gate like any other call.
package agent

import (
	"context"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	defaultMaxRounds = 10
	// promptTimeout is only a backstop: each request to the model and each call
	// has a limit of its own, and a slow model may use all of it in every round.
	promptTimeout = 6 * time.Hour
)

// Options configure an [Agent].
type Options struct {
	// Model answers the prompts. With none, the tool is switched off.
	Model Model
	// Registry holds the tools that the model may call. It is required.
	Registry *tools.Registry
	// MaxRounds is how many rounds of calls one prompt may take. The default is 10.
	MaxRounds int
	// Sessions keeps the sessions. With none, they last as long as the process.
	Sessions SessionStore
}

// Agent answers prompts and remembers their sessions. It is safe for
// concurrent use.
type Agent struct {
	options  Options
	sessions sessions
}

// New returns an agent with no sessions.
func New(options Options) *Agent {
	if options.MaxRounds <= 0 {
		options.MaxRounds = defaultMaxRounds
	}
	return &Agent{options: options}
}

type promptArgs struct {
	Prompt   string `json:"prompt" max:"32768" jsonschema:"what to ask or have done"`
	Session  string `json:"session,omitempty" max:"64" jsonschema:"a name under which the conversation is remembered"`
	PlanOnly bool   `json:"plan_only,omitempty" jsonschema:"return the first plan, and run nothing"`
	Stream   bool   `json:"stream,omitempty" jsonschema:"report the answer as progress while it is written"`
}

// Tool declares [tools.PromptTool]. Its result has the answer as "text" and the
// calls that were made as "tool_logs". A prompt that fails after making calls
// lists them in its error's details.
func (a *Agent) Tool() *tools.Tool {
	return tools.New(tools.Spec[promptArgs]{
		Name:          tools.PromptTool,
		Description:   "Put a prompt to the model, which may call tools to answer it.",
		Risk:          []tools.Class{tools.Model},
		Timeout:       promptTimeout,
		Available:     a.available,
		HideFromModel: true,
	}, a.answer)
}

func (a *Agent) available() error {
	if a.options.Model == nil {
		return tools.Errorf(tools.Unavailable, "no model is configured").
			WithHint("under [model] in config.toml, set base_url and name")
	}
	return nil
}

func (a *Agent) answer(ctx context.Context, args promptArgs) (Outcome, error) {
	if Depth(ctx) > 0 {
		return Outcome{}, tools.Errorf(tools.Denied, "a model cannot start a prompt inside a prompt").
			WithHint("answer it yourself")
	}
	return a.Ask(ctx, Task{Who: tools.Caller(ctx), Prompt: args.Prompt, Session: args.Session, PlanOnly: args.PlanOnly, Stream: args.Stream})
}

type depthKey struct{}

// Depth says how many prompts are under way around ctx.
func Depth(ctx context.Context) int {
	depth, _ := ctx.Value(depthKey{}).(int)
	return depth
}

// Ask answers a task's prompt.
func (a *Agent) Ask(ctx context.Context, task Task) (Outcome, error) {
	options := a.options
	if task.Model != nil {
		options.Model = task.Model
	} else if err := a.available(); err != nil {
		return Outcome{}, err
	}
	if task.MaxRounds > 0 {
		options.MaxRounds = task.MaxRounds
	}
	if strings.TrimSpace(task.Prompt) == "" {
		return Outcome{}, tools.Errorf(tools.InvalidArgs, "the prompt is blank").
			WithHint("say what to ask or have done")
	}
	session, release, err := a.sessions.acquire(ctx, task.Who, task.Session)
	if err != nil {
		return Outcome{}, err
	}
	defer release()

	task.Who.Model = true
	run := &loop{Options: options, who: task.Who, talk: session.history.begin(task.Prompt), logs: []Record{}, refused: map[string]*tools.Error{}}
	text, err := run.finish(context.WithValue(ctx, depthKey{}, Depth(ctx)+1))
	result := Outcome{Text: text, ToolLogs: run.logs}
	switch {
	case err == nil:
		session.history = run.talk.end(text)
	case len(run.logs) > 0:
		// The calls took effect, so neither the caller nor the model may lose them.
		session.history = run.talk.end("[Stopped before an answer.]")
		err = tools.AsError(err).WithDetails(result)
	}
	return result, err
}

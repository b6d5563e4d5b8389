package agents

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Delegate is an agent that the config describes.
type Delegate struct {
	Name, Description, Instructions string
	// Provider and ModelName are only shown.
	Provider, ModelName string
	Model               agent.Model
	// Tools are the names and globs of the only tools that it may use.
	Tools     []string
	MaxRounds int
	// MaxDepth is how deep in other agents' turns it may still be asked.
	MaxDepth int
}

type delegateArgs struct {
	Agent   string `json:"agent" alias:"agent_id"`
	Prompt  string `json:"prompt" alias:"message" max:"16000"`
	Context string `json:"context,omitempty" max:"16000" jsonschema:"what it needs to know"`
}

type delegated struct {
	answer
	Model string `json:"model"`
	Note  string `json:"note,omitempty"`
}

// delegateTool tells the model which agents there are, and what each is for.
func (s *Service) delegateTool(delegates []Delegate) *tools.Tool {
	var choices, purposes []string
	for _, d := range delegates {
		choices = append(choices, d.Name)
		if d.Description != "" {
			purposes = append(purposes, fmt.Sprintf(" %s: %s.", d.Name, strings.TrimRight(strings.Join(strings.Fields(d.Description), " "), ".")))
		}
	}
	return tools.New(tools.Spec[delegateArgs]{
		Name: "delegate", Description: "Give a task to another agent, and get its answer." + strings.Join(purposes, ""),
		Risk: []tools.Class{tools.Model}, Timeout: turnTimeout, Choices: map[string][]string{"agent": choices},
		Available: func() error {
			if len(delegates) == 0 {
				return tools.Errorf(tools.Unavailable, "the config has no agents to delegate to").
					WithHint("add an [[agents]] table with a name and a model to config.toml, or use agent_spawn")
			}
			return nil
		},
	}, func(ctx context.Context, args delegateArgs) (delegated, error) {
		return s.delegate(ctx, delegates[slices.Index(choices, args.Agent)], args)
	})
}

func (s *Service) delegate(ctx context.Context, d Delegate, args delegateArgs) (delegated, error) {
	message := strings.TrimSpace(args.Prompt)
	if message == "" {
		return delegated{}, tools.Errorf(tools.InvalidArgs, "the prompt is blank").WithHint("say what to ask or have done")
	}
	if background := strings.TrimSpace(args.Context); background != "" {
		message = "Background:\n" + background + "\n\nTask:\n" + message
	}
	key := "@" + d.Name // which no spawned agent's id can be
	result, err := s.ask(ctx, addressee{
		key: key, id: d.Name, sessionStem: key, maker: tools.Principal{Origin: tools.Config}, tools: d.Tools,
		maxDepth: min(cmp.Or(d.MaxDepth, maxDepth), maxDepth),
		task:     agent.Task{Instructions: d.Instructions, Model: d.Model, MaxRounds: d.MaxRounds},
	}, message)
	return delegated{result, d.Provider + "/" + d.ModelName, missingNote(toolset(d.Tools).missing(s.options.Registry.Summaries()))}, err
}

// pointToDelegate helps whoever took a delegate for a spawned agent.
func (s Settings) pointToDelegate(name string, err error) error {
	if slices.ContainsFunc(s.Delegates, func(d Delegate) bool { return strings.EqualFold(d.Name, name) }) {
		return tools.AsError(err).WithHint("that one is in the config, so use delegate")
	}
	return err
}

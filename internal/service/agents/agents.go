// Package agents runs sub-agents: those that a caller spawns, those that it activates
// from a hand, and the config's delegates.
//
// A turn has only the rights that its sender and the agent's maker both have, and each
// sender has a conversation of its own with an agent.
package agents

import (
	"context"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxDepth is how many agents may wait for each other's answers.
	maxDepth = 4
	// maxRunning and maxKilled are counted for each origin.
	maxRunning = 16
	maxKilled  = 16
	// maxSenders is how many conversations one agent keeps.
	maxSenders = 16

	maxInstructions = 8 << 10
	maxTools        = 64
	maxName         = 64
	// maxInherited bounds the lists of tools that pile up as agents make agents.
	maxInherited = 16 << 10

	// turnTimeout is only a backstop, since the loop bounds a prompt's time.
	turnTimeout = 6 * time.Hour
	// killTimeout leaves a turn the time to finish a flash.
	killTimeout = 15 * time.Minute
)

// Options configure a [Service].
type Options struct {
	Store    *store.Store
	Registry *tools.Registry
	// Ask answers a turn, and keeps its conversation in Sessions.
	Ask      func(context.Context, agent.Task) (agent.Outcome, error)
	Sessions agent.SessionStore
	// Hands is the folder of the user's own templates. It need not exist.
	Hands string
}

// Settings are what the config says. They can change while turns run.
type Settings struct {
	// MainModel is the name of the model that agents use unless they name another.
	MainModel string
	// MaxRounds is the most that a spawned agent may ask for.
	MaxRounds int
	Delegates []Delegate
}

// Service holds the turns that are under way. The agents themselves are in the store.
type Service struct {
	options Options

	mu       sync.Mutex
	settings Settings
	turns    map[*turn]bool
	dying    map[string]int // kills under way, by the agent's key
}

// New starts nothing and reads nothing.
func New(options Options) *Service {
	return &Service{options: options, turns: map[*turn]bool{}, dying: map[string]int{}}
}

// Configure takes on the settings, and returns the tools as they make them.
func (s *Service) Configure(settings Settings) []*tools.Tool {
	s.mu.Lock()
	s.settings = settings
	s.mu.Unlock()

	read, write := []tools.Class{tools.Read}, []tools.Class{tools.Write}
	runes := func(name string) []tools.Alias { return []tools.Alias{{Name: "rune@agent-" + name}} }
	return []*tools.Tool{
		tools.New(tools.Spec[spawnArgs]{
			Name: "agent_spawn", Description: "Make a sub-agent with its own instructions and tools.",
			Risk: write, Aliases: runes("spawn"), Adapt: refuseEmptyManifest, Screen: s.screenSpawn,
		}, s.spawn),
		tools.New(tools.Spec[struct{}]{
			Name: "agent_list", Description: "List the sub-agents.", Risk: read, Aliases: runes("list"),
		}, s.list),
		tools.New(tools.Spec[findArgs]{
			Name: "agent_find", Description: "Find sub-agents by a part of their id or name.", Risk: read, Aliases: runes("find"),
		}, s.find),
		tools.New(tools.Spec[sendArgs]{
			Name: "agent_send", Description: "Send a message to a sub-agent, and get its answer.",
			Risk: []tools.Class{tools.Model}, Aliases: runes("send"), Timeout: turnTimeout, Available: settings.anyModel,
		}, s.send),
		tools.New(tools.Spec[killArgs]{
			Name: "agent_kill", Description: "Stop a sub-agent for good, and forget what it was told.",
			Risk: write, Aliases: runes("kill"), Timeout: killTimeout,
		}, s.kill),
		tools.New(tools.Spec[struct{}]{
			Name: "hand_list", Description: "List the hands: templates for specialist sub-agents.", Risk: read,
		}, s.listHands),
		tools.New(tools.Spec[activateArgs]{
			Name: "hand_activate", Description: "Make a sub-agent from a hand. Then use agent_send.", Risk: write,
		}, s.activate),
		tools.New(tools.Spec[statusArgs]{
			Name: "hand_status", Description: "Say whether a hand is active.", Risk: read,
		}, s.handStatus),
		tools.New(tools.Spec[deactivateArgs]{
			Name: "hand_deactivate", Description: "Stop a hand's sub-agent.", Risk: write, Timeout: killTimeout,
		}, s.deactivate),
		s.delegateTool(settings.Delegates),
	}
}

func (s *Service) current() Settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings
}

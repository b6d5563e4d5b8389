package app

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/commands"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

type commandServices struct {
	commands *commands.Service
	// boardSchemas has the answers of takesBoard, by schema.
	boardSchemas sync.Map
}

func (a *App) commandsPart() (part, error) {
	a.commands = commands.New(commands.Options{
		Store: a.store, Gate: a.registry, Outbox: a.outbox, Audit: a.audit, Boards: a.boardsOfCall, Logger: a.options.Logger,
	})
	return part{tools: a.commands.Tools(), prepare: a.openCommands, run: a.runCommands, reload: a.trustKeys}, a.trustKeys(a.config)
}

func (a *App) trustKeys(settings *config.Config) error {
	trust, err := settings.Trust()
	if err == nil {
		a.commands.SetTrust(trust)
	}
	return err
}

func (a *App) takeCommand(command mqtt.Command) { a.commands.Take(commands.Command(command)) }

func (a *App) openCommands() error {
	if a.network.channel == nil {
		return nil
	}
	return a.commands.Open(a.network.channel)
}

func (a *App) runCommands(ctx context.Context) error {
	if a.network.channel == nil {
		return nil
	}
	// The connection outlives ctx, to carry the last replies.
	online, goOffline := context.WithCancel(context.WithoutCancel(ctx))
	var connection sync.WaitGroup
	connection.Go(func() { a.network.channel.Run(online) })
	a.commands.Run(ctx)
	goOffline()
	connection.Wait()
	return nil
}

// boardsOfCall errs towards more boards, which only makes a command wait for more.
func (a *App) boardsOfCall(tool, board string) (names []string) {
	if info, err := a.registry.Describe(tool); err != nil || !a.takesBoard(info) {
		return nil
	}
	for _, p := range a.boards.Peripherals() {
		if strings.EqualFold(p.Name(), board) {
			return []string{p.Name()}
		}
		// The host's own pins are no candidate for a flash or a console.
		_, programmable := p.(peripherals.Programmable)
		_, talks := p.(peripherals.Talker)
		candidate := programmable || talks || !strings.HasPrefix(tool, "hardware_") && !strings.HasPrefix(tool, "serial_")
		if board == "" && candidate || strings.EqualFold(p.Board().ID, board) {
			names = append(names, p.Name())
		}
	}
	return names
}

// takesBoard parses each schema once, since every command asks.
func (a *App) takesBoard(tool tools.Info) bool {
	takes, known := a.boardSchemas.Load(string(tool.Parameters))
	if !known {
		var schema struct {
			Properties struct{ Board json.RawMessage }
		}
		takes = json.Unmarshal(tool.Parameters, &schema) == nil && schema.Properties.Board != nil
		a.boardSchemas.Store(string(tool.Parameters), takes)
	}
	return takes.(bool)
}

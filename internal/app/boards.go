package app

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/sketch"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Catalogue is the built-in boards and the user's own.
func Catalogue(home config.Home) (*boards.Catalogue, error) {
	catalogue := boards.Builtin()
	files, _ := os.ReadDir(home.Boards())
	for _, file := range files {
		if !strings.EqualFold(filepath.Ext(file.Name()), ".toml") || strings.HasPrefix(file.Name(), ".") {
			continue
		}
		path := filepath.Join(home.Boards(), file.Name())
		text, err := config.ReadFile(path)
		if err != nil {
			return nil, tools.Errorf(config.BadConfig, "cannot read a catalogue file: %v", err).WithHint("let this user read it, or move it away")
		}
		if err := catalogue.AddFile(path, text); err != nil {
			return nil, config.Explain(err)
		}
	}
	return catalogue, nil
}

// CheckBoards builds a config's boards, and touches neither them nor the state. They
// must work even while peripherals are switched off, for the day that they are not.
func CheckBoards(settings *config.Config) error {
	trial := *settings
	trial.Peripherals.Enabled = true
	_, err := draftApp(&trial).addBoards(peripherals.Options{})
	return err
}

func (a *App) boardsPart() (part, error) {
	hardware, err := a.addBoards(a.boardOptions())
	return part{tools: hardware, run: func(ctx context.Context) error {
		a.boards.Watch(ctx)
		return nil
	}}, err
}

func (a *App) flashJournal() store.Shelf { return store.Shelf{Store: a.store, Bucket: "flash"} }

func (a *App) boardOptions() peripherals.Options {
	userHome, _ := os.UserHomeDir() // with none, there are no libraries of the user's
	compiler := sketch.Compiler{
		Sandbox: sandbox.Options{Hide: a.secrets(), Backend: a.config.Sandbox.Backend}, Libraries: firmware.Library(), UserHome: userHome,
	}
	return peripherals.Options{
		Compile: compiler.Compile, Staged: a.receiver.File,
		Workspace: a.config.Home.Workspace(), Downloads: a.config.Home.Downloads(), Proxy: a.proxyFor("tool.hardware_flash"),
		Journal: a.flashJournal(), HistoryBytes: a.config.Peripherals.HistoryBytes,
		Logger: a.options.Logger,
		OnEvent: func(name string, details any) {
			a.events.Add(name, details)
			if a.network.channel != nil {
				a.network.channel.RefreshStatus()
			}
		},
	}
}

// addBoards returns the tools that use the boards, or find them.
func (a *App) addBoards(options peripherals.Options) (_ []*tools.Tool, err error) {
	if options.Catalogue, err = Catalogue(a.config.Home); err != nil {
		return nil, err
	}
	a.boards = a.newBoardSet(options)
	for i, entry := range a.config.Peripherals.Boards {
		if !a.config.Peripherals.Enabled {
			break
		}
		if err := a.addBoard(options.Catalogue, config.BoardKey(i), entry); err != nil {
			return nil, err
		}
	}
	return append(a.boards.Tools(), discovery.New(discovery.Options{Catalogue: options.Catalogue, Configured: Places(a.config.Peripherals.Boards...)})...), nil
}

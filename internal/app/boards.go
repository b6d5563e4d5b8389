package app

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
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

// CheckConfig builds a config's boards, and touches neither them nor the state.
func CheckConfig(settings *config.Config) error {
	a := &App{config: settings, options: Options{}.withDefaults()}
	_, err := a.addBoards(peripherals.Options{})
	return err
}

func (a *App) boardOptions() peripherals.Options {
	return peripherals.Options{
		Workspace: a.config.Home.Workspace(), Downloads: a.config.Home.Downloads(),
		Journal: store.Shelf{Store: a.store, Bucket: "flash"}, HistoryBytes: a.config.Peripherals.HistoryBytes,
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
	a.boards = peripherals.NewSet(options)
	places := map[string]peripherals.Place{}
	for i, entry := range a.config.Peripherals.Boards {
		if places[entry.Name] = place(entry); !a.config.Peripherals.Enabled {
			continue
		}
		if err := a.addBoard(options.Catalogue, config.BoardKey(i), entry); err != nil {
			return nil, err
		}
	}
	return append(a.boards.Tools(), discovery.New(discovery.Options{Catalogue: options.Catalogue, Configured: places})...), nil
}

func place(entry config.Board) peripherals.Place {
	return peripherals.Place{Path: entry.Path, Serial: entry.Serial, USBPort: entry.USBPort}
}

func (a *App) addBoard(catalogue *boards.Catalogue, key string, entry config.Board) error {
	if transports := []string{"serial", "native", "bridge", "websocket"}; !slices.Contains(transports, entry.Transport) {
		return a.config.Faultf(key+".transport", names.Suggest(entry.Transport, transports), "transport cannot be %s", names.Quote(entry.Transport))
	}
	board, err := catalogue.Board(entry.Board)
	// ZeroClaw's config must load as it is, even with boards that only ZeroClaw drives.
	foreign := err != nil && slices.Contains([]string{"esp32", "rpi-gpio", "arduino-uno-q"}, entry.Board)
	if foreign || entry.Transport != "serial" {
		a.options.Logger.Warn("skipping a board that edgeclaw cannot drive", "board", entry.Board, "transport", entry.Transport)
		return nil
	}
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return a.config.Faultf(key+".board", fault.Fix, "%s", fault.Cause)
	}
	peripheral, err := newPeripheral(board, entry)
	if err == nil {
		err = a.boards.Add(peripheral, peripherals.Settings{Identify: entry.Identify})
	}
	if err != nil {
		return a.config.Blame(key, err)
	}
	return nil
}

func newPeripheral(board boards.Board, entry config.Board) (peripherals.Peripheral, error) {
	if board.Protocol == "stm32" {
		return nucleo.New(nucleo.Options{
			Name: entry.Name, Board: board, Place: place(entry), Baud: entry.Baud, BootloaderBaud: entry.BootloaderBaud,
			Way: entry.Way, GDB: entry.GDB, Drive: entry.Drive, Boot0: entry.Boot0, Reset: entry.Reset,
		})
	}
	for _, setting := range [][2]string{{"way", entry.Way}, {"gdb", entry.GDB}, {"drive", entry.Drive}, {"boot0", entry.Boot0}, {"reset", entry.Reset}} {
		if setting[1] != "" {
			return nil, tools.Errorf(tools.InvalidArgs, "%s is for STM32s, and this is an %s", setting[0], board.Name).WithHint("take it out")
		}
	}
	return arduino.New(arduino.Options{Name: entry.Name, Board: board, Place: place(entry), Baud: entry.Baud, BootloaderBaud: entry.BootloaderBaud})
}

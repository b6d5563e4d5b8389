package app

import (
	"errors"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
)

func (a *App) addBoards() error {
	catalogue := boards.Builtin()
	a.boards = peripherals.NewSet(peripherals.Options{Catalogue: catalogue, Workspace: a.config.Home.Workspace()})
	if !a.config.Peripherals.Enabled {
		return nil
	}
	for i, entry := range a.config.Peripherals.Boards {
		if err := a.addBoard(catalogue, config.BoardKey(i), entry); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) addBoard(catalogue *boards.Catalogue, key string, entry config.Board) error {
	if transports := []string{"serial", "native", "bridge", "websocket"}; !slices.Contains(transports, entry.Transport) {
		return a.config.Faultf(key+".transport", names.Suggest(entry.Transport, transports), "transport cannot be %s", names.Quote(entry.Transport))
	}
	board, err := catalogue.Board(entry.Board)
	// ZeroClaw's config must load as it is, even with boards that only ZeroClaw drives.
	foreign := err != nil && slices.Contains([]string{"esp32", "rpi-gpio", "arduino-uno-q", "nucleo-f401re", "nucleo-f411re"}, entry.Board)
	if foreign || entry.Transport != "serial" {
		a.options.Logger.Warn("skipping a board that edgeclaw cannot drive", "board", entry.Board, "transport", entry.Transport)
		return nil
	}
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return a.config.Faultf(key+".board", fault.Fix, "%s", fault.Cause)
	}
	if entry.Path == "" {
		return a.config.Faultf(key, "add its serial port, one of those from `ls /dev/serial/by-id`", "%s has no path", entry.Name)
	}
	peripheral, err := arduino.New(arduino.Options{Name: entry.Name, Board: board, Path: entry.Path, BootloaderBaud: entry.BootloaderBaud})
	if err == nil {
		err = a.boards.Add(peripheral)
	}
	if err != nil {
		return a.config.Blame(key, err)
	}
	return nil
}

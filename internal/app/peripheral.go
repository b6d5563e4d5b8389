package app

import (
	"errors"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/tools"
)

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
		err = a.boards.Add(peripheral, boardSettings(entry))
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

func boardSettings(entry config.Board) peripherals.Settings {
	settings := peripherals.Settings{
		Identify: entry.Identify, ELF: entry.ELF, SVD: entry.SVD,
		Pins: entry.Pins, Drivable: entry.Drivable, SafeHigh: entry.SafeHigh,
		Values: map[string]peripherals.Value{}, StaleAfter: entry.StaleAfter, Commands: entry.Commands,
	}
	for name, value := range entry.Values {
		settings.Values[name] = peripherals.Value(value)
	}
	return settings
}

package app

import (
	"cmp"
	"errors"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/host"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/peripherals/uart"
	"github.com/edgeclaw/edgeclaw/tools"
)

func place(entry config.Board) peripherals.Place {
	return peripherals.Place{Path: entry.Path, Serial: entry.Serial, USBPort: entry.USBPort}
}

// Places says where to look for each of these boards, by its name.
func Places(entries ...config.Board) map[string]peripherals.Place {
	places := map[string]peripherals.Place{}
	for _, entry := range entries {
		places[entry.Name] = place(entry)
	}
	return places
}

// isPresent is true for a board that cannot tell.
func isPresent(peripheral peripherals.Peripheral) bool {
	switch p := peripheral.(type) {
	case peripherals.Programmable:
		return p.Route().Present
	case interface{ Present() bool }:
		return p.Present()
	}
	return true
}

func (a *App) addBoard(catalogue *boards.Catalogue, key string, entry config.Board) error {
	if transports := []string{"serial", "native", "bridge", "websocket"}; !slices.Contains(transports, entry.Transport) {
		return a.config.Faultf(key+".transport", names.Suggest(entry.Transport, transports), "transport cannot be %s", names.Quote(entry.Transport))
	}
	board, unknown := catalogue.Board(entry.Board)
	isHost := entry.Board == "host" || entry.Board == "rpi-gpio" && unknown != nil
	// ZeroClaw's config must load as it is, even with boards that only ZeroClaw drives.
	foreign := unknown != nil && slices.Contains([]string{"esp32", "arduino-uno-q"}, entry.Board)
	if foreign || entry.Transport != "serial" && (!isHost || entry.Transport != "native") {
		a.options.Logger.Warn("skipping a board that edgeclaw cannot drive", "board", entry.Board, "transport", entry.Transport)
		return nil
	}
	var peripheral peripherals.Peripheral
	var err error
	switch fault, isUnknown := errors.AsType[*boards.Error](unknown); {
	case isHost:
		peripheral, err = a.newHost(entry)
	case entry.Board == "uart":
		peripheral, err = newUART(entry)
	case isUnknown:
		return a.config.Faultf(key+".board", fault.Fix, "%s", fault.Cause)
	case board.Protocol == "stm32":
		peripheral, err = a.newNucleo(board, entry)
	default:
		peripheral, err = a.newArduino(board, entry)
	}
	settings := boardSettings(entry)
	if err == nil {
		settings.Power, err = a.powerSwitch(entry)
	}
	if err == nil {
		err = a.boards.Add(peripheral, settings)
	}
	if err != nil {
		return a.config.Blame(key, err)
	}
	return nil
}

// checkKeys refuses a key that would do nothing for this kind of board. It takes
// those of the particular keys that the kind has.
func checkKeys(entry config.Board, kind string, has ...string) error {
	for _, key := range []struct {
		name, users string
		set         bool
	}{
		{"path", "serial ports", entry.Path != ""},
		{"serial", "serial ports", entry.Serial != ""},
		{"usb_port", "serial ports", entry.USBPort != ""},
		{"format", "uarts", entry.Format != ""},
		{"way", "STM32s", entry.Way != ""},
		{"gdb", "STM32s", entry.GDB != ""},
		{"drive", "STM32s", entry.Drive != ""},
		{"boot0", "STM32s", entry.Boot0 != ""},
		{"reset", "microcontrollers", entry.Reset != ""},
		{"bootloader_baud", "microcontrollers", entry.BootloaderBaud != 0},
		{"identify", "microcontrollers", entry.Identify != ""},
		{"elf", "microcontrollers", entry.ELF != ""},
		{"svd", "microcontrollers", entry.SVD != ""},
		{"fqbn", "microcontrollers", entry.FQBN != ""},
	} {
		if key.set && !slices.Contains(has, key.users) {
			return tools.Errorf(tools.InvalidArgs, "%s is for %s, and this is %s", key.name, key.users, kind).WithHint("take it out")
		}
	}
	return nil
}

func (a *App) newHost(entry config.Board) (peripherals.Peripheral, error) {
	if entry.Power != nil {
		return nil, tools.Errorf(tools.InvalidArgs, "power is not for the host, which could not switch itself on again").WithHint("take it out")
	}
	if err := checkKeys(entry, "the host"); err != nil {
		return nil, err
	}
	return a.boards.host.Peripheral(entry.Name)
}

func newUART(entry config.Board) (peripherals.Peripheral, error) {
	if err := checkKeys(entry, "a uart", "serial ports", "uarts"); err != nil {
		return nil, err
	}
	return uart.New(uart.Options{Name: entry.Name, Place: place(entry), Baud: entry.Baud, Format: entry.Format})
}

func (a *App) newNucleo(board boards.Board, entry config.Board) (peripherals.Peripheral, error) {
	boot0, boot0Fault := a.boards.wire(entry.Name, host.Boot0, entry.Boot0)
	reset, resetFault := a.boards.wire(entry.Name, host.Reset, entry.Reset)
	if err := cmp.Or(checkKeys(entry, "a "+board.Name, "serial ports", "microcontrollers", "STM32s"), boot0Fault, resetFault); err != nil {
		return nil, err
	}
	return nucleo.New(nucleo.Options{
		Name: entry.Name, Board: board, Place: place(entry), Baud: entry.Baud, BootloaderBaud: entry.BootloaderBaud,
		Way: entry.Way, GDB: entry.GDB, Drive: entry.Drive, Boot0: entry.Boot0, Reset: entry.Reset, Boot0Wire: boot0, ResetWire: reset,
	})
}

func (a *App) newArduino(board boards.Board, entry config.Board) (peripherals.Peripheral, error) {
	if isModemLine(entry.Reset) {
		return nil, tools.Errorf(tools.InvalidArgs, "reset can only be a host GPIO on an %s", board.Name).WithHint("take it out: DTR and RTS are used without it")
	}
	reset, err := a.boards.wire(entry.Name, host.Reset, entry.Reset)
	if err := cmp.Or(checkKeys(entry, "an "+board.Name, "serial ports", "microcontrollers"), err); err != nil {
		return nil, err
	}
	return arduino.New(arduino.Options{
		Name: entry.Name, Board: board, Place: place(entry), Baud: entry.Baud, BootloaderBaud: entry.BootloaderBaud, ResetWire: reset,
	})
}

func boardSettings(entry config.Board) peripherals.Settings {
	settings := peripherals.Settings{
		Identify: entry.Identify, ELF: entry.ELF, SVD: entry.SVD, FQBN: entry.FQBN,
		Resident: entry.Resident, Pins: entry.Pins, Drivable: entry.Drivable, SafeHigh: entry.SafeHigh,
		Values: map[string]peripherals.Value{}, StaleAfter: entry.StaleAfter, Commands: entry.Commands,
	}
	for name, value := range entry.Values {
		settings.Values[name] = peripherals.Value(value)
	}
	return settings
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/tools"
)

const seeDiscover = "`edgeclaw hardware discover` shows what is plugged in, and the line that adds each board"

// addition is what the user said about a board to add.
type addition struct {
	name, board, path, serial, usbPort string
	settings                           []config.Setting
	// root is where the host's sys and dev are. The default is "/".
	root string
}

// entry fills in what the user left out from what is plugged in.
func (a addition) entry(settings *config.Config, catalogue *boards.Catalogue) (entry []config.Setting, notes []string, err error) {
	a.path = absolute(a.path)
	if a.board != "" {
		board, err := catalogue.Board(a.board)
		if fault, ok := errors.AsType[*boards.Error](err); ok {
			return nil, nil, usagef("%s", fault.Cause).WithHint("%s", fault.Fix)
		}
		a.board = board.ID
	}
	places := app.Places(settings.Peripherals.Boards...)
	found, noUSB := discovery.Scan(discovery.Options{Catalogue: catalogue, Configured: places, Root: a.root})
	device, err := a.choose(found.Devices, noUSB)
	if err != nil {
		return nil, nil, err
	}
	fitting := candidates(device)
	switch a.board = cmp.Or(a.board, device.Board); {
	case a.board == "" && len(fitting) > 0:
		return nil, nil, usagef("the device in USB port %s does not say which board it is on", device.USBPort).
			WithHint("give BOARD as one of %s", strings.Join(fitting, ", "))
	case a.board == "":
		return nil, nil, usagef("USB does not tell which board that is").WithHint("give BOARD, as in `edgeclaw peripheral add arduino-uno PATH`")
	case device.Board != "" && device.Board != a.board:
		notes = append(notes, fmt.Sprintf("the device in USB port %s calls itself %s, not %s", device.USBPort, device.Board, a.board))
	}
	place, note := a.place(device)
	if note != "" {
		notes = append(notes, note)
	}
	head := []config.Setting{{Key: "name", Value: cmp.Or(a.name, settings.FreeName(a.board))}, {Key: "board", Value: a.board}}
	return slices.Concat(head, place, a.settings), append(notes, found.Notes...), nil
}

// choose finds the one device that is meant. It returns the zero Device for a
// board whose place was given, and is not on USB now.
func (a addition) choose(devices []discovery.Device, noUSB error) (discovery.Device, error) {
	placed := a.path+a.serial+a.usbPort != ""
	if !placed && slices.ContainsFunc(a.settings, func(s config.Setting) bool { return s.Key == "gdb" || s.Key == "drive" }) {
		return discovery.Device{}, nil
	}
	meant := slices.DeleteFunc(devices, func(d discovery.Device) bool {
		if placed {
			return a.serial != "" && !strings.EqualFold(d.Serial, a.serial) || a.usbPort != "" && d.USBPort != a.usbPort || a.path != "" && a.portOn(d) < 0
		}
		return d.Configured != "" || len(candidates(d)) == 0 || a.board != "" && !slices.Contains(candidates(d), a.board)
	})
	switch {
	case len(meant) > 1:
		return discovery.Device{}, usagef("%d devices fit, such as those in USB ports %s and %s", len(meant), meant[0].USBPort, meant[1].USBPort).
			WithHint("choose one with --usb-port; " + seeDiscover)
	case len(meant) == 1 && meant[0].Configured != "" && a.portOn(meant[0]) < 1:
		return discovery.Device{}, usagef("that board is in the config already, as %s", meant[0].Configured).
			WithHint("to change it, first run `edgeclaw peripheral remove %s`", meant[0].Configured)
	case len(meant) == 1:
		return meant[0], nil
	case placed:
		return discovery.Device{}, nil
	case noUSB != nil:
		return discovery.Device{}, noUSB
	}
	return discovery.Device{}, tools.Errorf(tools.NotFound, "no new %s is plugged in", cmp.Or(a.board, "board")).WithHint("give its PATH; " + seeDiscover)
}

// place is the keys by which the board will be found again.
func (a addition) place(device discovery.Device) (place []config.Setting, note string) {
	plugged := device.USBPort != ""
	if plugged && a.serial+a.usbPort == "" && a.portOn(device) < 1 { // only a path can name a second port
		if !device.SerialUnique {
			note = "it has no serial number to rely on, so keep it in USB port " + device.USBPort
		}
		return []config.Setting{placeOf(device)}, note
	}
	for _, setting := range []config.Setting{{Key: "path", Value: a.path}, {Key: "serial", Value: a.serial}, {Key: "usb_port", Value: a.usbPort}} {
		if setting.Value != "" {
			place = append(place, setting)
		}
	}
	if _, err := os.Stat(a.path); err != nil && !plugged && len(place) > 0 {
		note = "the board is not there now; it will be used once it is"
	}
	return place, note
}

func (a addition) portOn(device discovery.Device) int {
	return slices.IndexFunc(device.Ports, func(port string) bool { return sameFile(port, a.path) })
}

func placeOf(device discovery.Device) config.Setting {
	if device.SerialUnique {
		return config.Setting{Key: "serial", Value: device.Serial}
	}
	return config.Setting{Key: "usb_port", Value: device.USBPort}
}

func candidates(device discovery.Device) []string {
	if device.Board != "" {
		return []string{device.Board}
	}
	return device.OneOf
}

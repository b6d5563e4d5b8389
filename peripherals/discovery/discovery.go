// Package discovery says what is plugged into a Linux host's USB ports, and which
// boards each device can be. It opens no port, so it resets nothing.
package discovery

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options say what to look for.
type Options struct {
	// Catalogue defaults to the built-in one.
	Catalogue *boards.Catalogue
	// Configured has the place of each board that already has a name.
	Configured map[string]peripherals.Place
	// Root is the folder that holds sys, dev and proc. The default is "/".
	Root string
}

// Result is what is plugged in, hubs aside.
type Result struct {
	Devices []Device `json:"devices"`
	// Notes are about what would get in a board's way.
	Notes []string `json:"notes,omitempty"`
}

// Device is one USB device.
type Device struct {
	USBID   string `json:"usb_id"`
	Product string `json:"product,omitempty"`
	Serial  string `json:"serial,omitempty"`
	// SerialUnique is set when the serial number can be trusted to find it again.
	SerialUnique bool     `json:"serial_unique"`
	USBPort      string   `json:"usb_port"`
	Ports        []string `json:"ports,omitempty"`
	// ByID is udev's link to its first port.
	ByID string `json:"by_id,omitempty"`
	// Drive is the folder where a probe's drive is mounted.
	Drive string `json:"drive,omitempty"`
	// Configured is its name in the config.
	Configured string `json:"configured,omitempty"`
	// Board is the catalogue id of what it is, when that is certain. Otherwise
	// OneOf lists what it can be.
	Board string   `json:"board,omitempty"`
	OneOf []string `json:"one_of,omitempty"`
	// Bridge names its general USB serial chip, behind which anything may be.
	Bridge string `json:"bridge,omitempty"`
}

// New returns the tool hardware_discover.
func New(options Options) []*tools.Tool {
	return []*tools.Tool{tools.New(tools.Spec[struct{}]{
		Name: "hardware_discover", Description: "List the USB devices that are plugged in, without resetting any.",
		Risk: []tools.Class{tools.Read}, HideFromModel: true,
	}, func(context.Context, struct{}) (Result, error) { return Scan(options) })}
}

// Scan looks once.
func Scan(options Options) (Result, error) {
	if options.Catalogue == nil {
		options.Catalogue = boards.Builtin()
	}
	s := scan{Options: options, bus: usb.Bus{Root: options.Root}}
	if _, err := os.ReadDir(s.bus.Path("sys/bus/usb/devices")); err != nil {
		return Result{}, tools.Errorf(tools.Unavailable, "this %s host does not show its USB devices: %v", runtime.GOOS, err).
			WithHint("discovery needs Linux with a USB controller and /sys mounted; name the port yourself: `edgeclaw peripheral add BOARD PATH`")
	}
	s.devices = s.bus.Devices()
	names := s.names()
	result := Result{Devices: []Device{}}
	for _, found := range s.devices {
		if !found.Hub {
			device := s.describe(found)
			device.Configured = names[found.Position]
			result.Devices = append(result.Devices, device)
		}
	}
	for _, rival := range s.rivals(result.Devices) {
		s.notef("%s: %s", rival.Message, rival.Hint)
	}
	result.Notes = s.notes
	return result, nil
}

type scan struct {
	Options
	bus     usb.Bus
	devices []usb.Device
	notes   []string
}

func (s *scan) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// names finds the configured boards as a flash would, and maps positions to them.
func (s *scan) names() map[string]string {
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Configured)) {
		device, err := (&usb.Finder{Bus: s.bus, Place: s.Configured[name]}).Device()
		switch {
		case err != nil:
			if failure := tools.AsError(err); failure.Code == peripherals.WrongBoard {
				s.notef("%s: %s; %s", name, failure.Message, failure.Hint)
			}
		case names[device.Position] == "":
			names[device.Position] = name
		case len(device.Ports) < 2:
			s.notef("%s and %s are the same device, in USB port %s", names[device.Position], name, device.Position)
		}
	}
	return names
}

func (s *scan) describe(found usb.Device) Device {
	device := Device{
		USBID: found.ID, Product: found.Product, Serial: found.Serial, SerialUnique: s.serialUnique(found),
		USBPort: found.Position, Ports: found.Ports, ByID: s.linkTo(found),
	}
	fitting := s.boardsThat(func(b boards.Board) bool {
		return slices.Contains(b.USB, found.ID) || slices.Contains(b.BootloaderUSB, found.ID)
	})
	if slices.ContainsFunc(fitting, func(b boards.Board) bool { return len(b.BootloaderUSB) > 0 }) {
		device.SerialUnique = false // its sketch makes the number up, and its bootloader has none
	}
	if slices.ContainsFunc(fitting, func(b boards.Board) bool { return len(b.DriveCodes) > 0 }) {
		device.Drive = s.mountPoint(found)
		if code := driveCode(device.Drive); code != "" {
			if fitting = s.boardsThat(func(b boards.Board) bool { return slices.Contains(b.DriveCodes, code) }); len(fitting) == 0 {
				s.notef("the drive in USB port %s gives the board code %s, which is not in the catalogue", found.Position, code)
			}
		}
	}
	if device.Bridge = s.Catalogue.Bridge(found.ID); device.Bridge != "" {
		fitting = s.boardsThat(func(b boards.Board) bool {
			return strings.HasPrefix(b.Protocol, "stk500") || slices.Contains(b.USB, found.ID)
		})
	}
	for _, board := range fitting {
		device.OneOf = append(device.OneOf, board.ID)
	}
	if len(fitting) == 1 && device.Bridge == "" {
		device.Board, device.OneOf = fitting[0].ID, nil
	}
	return device
}

func (s *scan) boardsThat(fit func(boards.Board) bool) []boards.Board {
	return slices.DeleteFunc(s.Catalogue.Boards(), func(b boards.Board) bool { return !fit(b) })
}

// serialUnique also doubts what whole batches leave the factory with, such as a
// CP2102's 0001, because the next clone to be plugged in would share it.
func (s *scan) serialUnique(found usb.Device) bool {
	const copiedFT232 = "A50285BI"
	serial := found.Serial
	if len(strings.TrimLeft(serial, "0")) < 4 || serial == copiedFT232 || strings.ContainsFunc(serial, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return false
	}
	return !slices.ContainsFunc(s.devices, func(d usb.Device) bool { return d.Position != found.Position && strings.EqualFold(d.Serial, serial) })
}

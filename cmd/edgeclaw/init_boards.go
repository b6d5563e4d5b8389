package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *setup) addBoards(ctx context.Context) error {
	if s.noBoards {
		return nil
	}
	catalogue, err := app.Catalogue(s.draft.base.Home)
	if err != nil {
		return err
	}
	for _, flag := range s.boards {
		if err := s.addBoard(boardOfFlag(flag), catalogue); err != nil {
			return err
		}
	}
	if len(s.boards) > 0 {
		return nil
	}
	devices := s.newDevices(catalogue)
	if len(devices) == 0 {
		s.say("\nNo new board is plugged in. If one should be, check its cable, since some only charge.")
	}
	for _, device := range devices {
		if err := s.offerBoard(ctx, device, catalogue); err != nil {
			return err
		}
	}
	return nil
}

// boardOfFlag reads [NAME=]KIND[@PATH|@SOCKET].
func boardOfFlag(flag string) (wanted addition) {
	kind, place, _ := strings.Cut(flag, "@")
	if name, rest, named := strings.Cut(kind, "="); named {
		wanted.name, kind = name, rest
	}
	if wanted.board = kind; strings.Contains(place, "/") {
		wanted.path = place
	} else {
		wanted.usbPort = place
	}
	return wanted
}

func (s *setup) newDevices(catalogue *boards.Catalogue) []discovery.Device {
	places := app.Places(s.draft.base.Peripherals.Boards...)
	found, noUSB := discovery.Scan(discovery.Options{Catalogue: catalogue, Configured: places})
	if noUSB != nil {
		s.note("no boards were looked for: " + noUSB.Error())
	}
	s.note(found.Notes...)
	return slices.DeleteFunc(found.Devices, func(d discovery.Device) bool { return d.Configured != "" || len(candidates(d)) == 0 })
}

func (s *setup) offerBoard(ctx context.Context, device discovery.Device, catalogue *boards.Catalogue) error {
	wanted := addition{board: device.Board, usbPort: device.USBPort}
	if device.SerialUnique {
		wanted.serial, wanted.usbPort = device.Serial, ""
	}
	what := fmt.Sprintf("%s in USB port %s", cmp.Or(device.Board, device.Bridge, "device"), device.USBPort)
	s.say("\nFound: %s", what)
	for {
		if s.asker != nil {
			wanted.board, wanted.name = s.askBoard(ctx, device)
		}
		switch {
		case s.gone(ctx):
			return errLeft
		case wanted.board == "" && s.asker == nil:
			s.note("the " + what + " was left out, as it does not say which board it is on: `edgeclaw hardware discover` shows how to add it")
			return nil
		case wanted.board == "":
			return nil
		}
		err := s.addBoard(wanted, catalogue)
		if err == nil && !device.SerialUnique {
			s.note(s.result.Boards[len(s.result.Boards)-1] + ": it has no serial number to rely on, so keep it in USB port " + device.USBPort)
		}
		if err == nil || s.asker == nil {
			return err
		}
		s.sayWhy(err)
	}
}

// askBoard returns no kind for a board to skip.
func (s *setup) askBoard(ctx context.Context, device discovery.Device) (kind, name string) {
	if kind = device.Board; kind == "" {
		for i, id := range device.OneOf {
			s.say("  %d  %s", i+1, id)
		}
		kind = s.asker.ask(ctx, "Which board is it on? Its number, or Enter to skip", "")
		if n, err := strconv.Atoi(kind); err == nil && n >= 1 && n <= len(device.OneOf) {
			kind = device.OneOf[n-1]
		}
	} else if s.asker.choose(ctx, "Add it?", "yes", "no") != "yes" {
		kind = ""
	}
	if kind == "" {
		return "", ""
	}
	return kind, s.asker.ask(ctx, "Its name", s.draft.loaded.FreeName(strings.ToLower(kind)))
}

func (s *setup) addBoard(wanted addition, catalogue *boards.Catalogue) error {
	entry, notes, err := wanted.entry(s.draft.loaded, catalogue)
	if err != nil {
		return err
	}
	if err := s.draft.add("[[peripherals.boards]]", entry); err != nil {
		return err
	}
	name := fmt.Sprint(entry[0].Value)
	s.result.Boards = append(s.result.Boards, name)
	for _, note := range notes {
		if !slices.Contains(s.result.Notes, note) {
			s.note(name + ": " + note)
		}
	}
	s.tryPort(s.draft.loaded.Peripherals.Boards[s.draft.loaded.BoardNamed(name)])
	if !s.draft.loaded.Peripherals.Enabled {
		s.note("no board is used until you set enabled = true under [peripherals]")
	}
	return nil
}

// tryPort does not open it, since that would restart the board.
func (s *setup) tryPort(board config.Board) {
	for _, sight := range discovery.CheckPorts(discovery.Options{Configured: app.Places(board)}) {
		if sight.Configured != "" && sight.Port != "" && sight.Obstacle != nil {
			failure := tools.AsError(sight.Obstacle)
			s.note(board.Name + ": " + failure.Message + "; " + failure.Hint)
		}
	}
}

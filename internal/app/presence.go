package app

import (
	"context"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (a *App) presencePart() (part, error) {
	info := tools.New(tools.Spec[struct{}]{
		Name:          fleet.InfoTool,
		Description:   "Give this device's version, groups and time, and each board's kind, presence and firmware hash.",
		Risk:          []tools.Class{tools.Read},
		HideFromModel: true, // it is for operators' programs
	}, func(context.Context, struct{}) (fleet.Info, error) { return a.info() })
	return part{tools: []*tools.Tool{info}}, nil
}

// info touches no board: the firmware is as the flash history has it.
func (a *App) info() (fleet.Info, error) {
	info := a.presence()
	info.Time = time.Now().UTC().Truncate(time.Second)
	for i := range info.Boards {
		board := &info.Boards[i]
		program, err := a.boards.Program(board.Name)
		if err != nil {
			return info, err
		}
		board.Version, board.Outcome = program.Version, program.Outcome
		if slices.Contains([]string{"flashed", "found", "unhealthy"}, program.Outcome) {
			board.Image = program.Image
		}
	}
	return info, nil
}

// retainedStatus is what the retained status says beside "online".
func (a *App) retainedStatus() map[string]any {
	info := a.presence()
	return map[string]any{"version": info.Version, "groups": info.Groups, "boards": info.Boards}
}

func (a *App) presence() fleet.Info {
	info := fleet.Info{Version: Version(), Groups: append([]string{}, a.config.Groups...), Boards: []fleet.Board{}}
	for _, peripheral := range a.boards.Peripherals() {
		info.Boards = append(info.Boards, fleet.Board{Name: peripheral.Name(), Kind: peripheral.Board().ID, Present: isPresent(peripheral)})
	}
	return info
}

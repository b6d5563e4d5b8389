package peripherals

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

type flashArgs struct {
	boardArgument
	Path string `json:"path,omitempty" jsonschema:"a firmware file in the workspace"`
	Data []byte `json:"data,omitempty" jsonschema:"or the file's bytes"`
}

type flashResult struct {
	Board        string   `json:"board"`
	Image        string   `json:"image"`
	Bytes        int      `json:"bytes"`
	UnitsWritten int      `json:"units_written"`
	Verified     bool     `json:"verified"`
	Answered     Identity `json:"answered"`
}

func (s *Set) flashTool() *tools.Tool {
	return tools.New(tools.Spec[flashArgs]{
		Name:        "hardware_flash",
		Description: "Write a program to a board and verify it.",
		Risk:        []tools.Class{tools.Flash},
		Timeout:     queuedTimeout,
		Available:   s.available,
	}, s.flash)
}

func (s *Set) flash(ctx context.Context, args flashArgs) (flashResult, error) {
	_, target, err := s.findProgrammable(args.Board)
	if err != nil {
		return flashResult{}, err
	}
	board := target.Board()
	image, err := s.loadImage(args, board)
	if err != nil {
		return flashResult{}, err
	}
	var units []boards.Segment
	for _, unit := range board.Units() {
		if image.Touches(unit) {
			data := bytes.Repeat([]byte{boards.Erased}, int(unit.Size))
			image.Overlay(unit.Start, data)
			units = append(units, boards.Segment{Address: unit.Start, Data: data})
		}
	}
	result := flashResult{Board: target.Name(), Image: image.Hash(), Bytes: image.Size(), UnitsWritten: len(units), Verified: true}
	err = s.withLink(ctx, args.Board, func(link Link) error {
		result.Answered = s.identify(link)
		if err := checkChip(target, result.Answered); err != nil {
			return err
		}
		// Half a program is worse than either, so a caller who leaves does not stop this.
		return writeAndVerify(context.WithoutCancel(ctx), link, units)
	})
	return result, err
}

func (s *Set) loadImage(args flashArgs, board boards.Board) (image boards.Image, err error) {
	file := args.Data
	if (args.Path == "") == (file == nil) {
		return image, tools.Errorf(tools.InvalidArgs, "hardware_flash takes exactly one of path and data").
			WithHint("give path for a file in the workspace, or data for its bytes in base64")
	}
	if args.Path != "" {
		if file, err = s.workspace.ReadFile(args.Path, boards.MaxImageFile); err != nil {
			return image, err
		}
	}
	if image, err = boards.ParseImage(file); err == nil {
		err = image.Fits(board)
	}
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return image, tools.Errorf(BadImage, "%s", fault.Cause).WithHint("%s", fault.Fix)
	}
	return image, err
}

func checkChip(target Peripheral, answered Identity) error {
	board := target.Board()
	if board.Chip.Accepts(answered.Signature) {
		return nil
	}
	return tools.Errorf(WrongChip, "%s should have an %s (%s), but it claims to be %s (%s); nothing was written",
		target.Name(), board.Chip.Name, board.Chip.Signature, cmp.Or(answered.Chip, "an unknown chip"), answered.Signature).
		WithHint("check which board is on this port, and that board = %q in config.toml is right", board.ID)
}

func writeAndVerify(ctx context.Context, link Link, units []boards.Segment) error {
	total := boards.Image{Segments: units}.Size()
	done := 0
	for _, unit := range units {
		if err := link.Write(ctx, unit.Address, unit.Data); err != nil {
			return fmt.Errorf("the board holds part of the new program: writing %v: %w", unit.Span(), err)
		}
		done += len(unit.Data)
		tools.Report(ctx, tools.Progress{Stage: "write", Done: done, Total: total})
	}
	done = 0
	for _, unit := range units {
		held := make([]byte, len(unit.Data))
		if err := link.Read(ctx, boards.Flash, unit.Address, held); err != nil {
			return fmt.Errorf("the new program is written but not verified: reading %v: %w", unit.Span(), err)
		}
		for i := range held {
			if held[i] != unit.Data[i] {
				return tools.Errorf(VerifyFailed, "the board holds 0x%02x at 0x%x, where 0x%02x was written", held[i], unit.Address+uint32(i), unit.Data[i]).
					WithHint("flash again; if the same address fails, the chip is worn or locked, and otherwise check the cable and power")
			}
		}
		done += len(held)
		tools.Report(ctx, tools.Progress{Stage: "verify", Done: done, Total: total})
	}
	return nil
}

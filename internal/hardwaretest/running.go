package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

// checkProgramInReach says why nothing can be asked of the board as it runs.
func (s *suite) checkProgramInReach() error {
	// A board with no one FQBN, as the Pro Mini, is sold with clocks that the firmware does not suit.
	if _, resident := firmware.Resident(s.board.Chip.ID); (!resident || s.board.FQBN == "") && !s.hasDebugLink() {
		return notHere("it needs a debug link, or a ready-made resident firmware")
	}
	return nil
}

func (s *suite) runProgram(ctx context.Context) (string, error) {
	if err := s.checkProgramInReach(); err != nil {
		return "", err
	}
	if !s.hasDebugLink() {
		return "the resident firmware said hello", s.call(ctx, nil, "hardware_flash", object{"resident": true})
	}
	if err := s.call(ctx, nil, "hardware_reset", nil); err != nil {
		return "", err
	}
	// Each read halts the core, so a count that goes on shows that it is resumed.
	var last []byte
	for range 3 {
		time.Sleep(200 * time.Millisecond)
		count, err := s.read(ctx, "sram", s.ram().Start, 4)
		if err != nil {
			return "", err
		}
		if bytes.Equal(count, last) {
			return "", errors.New("the program's count stands still")
		}
		last = count
	}
	return "it counts on between reads", nil
}

func (s *suite) writeRAM(ctx context.Context) (string, error) {
	if err := s.checkProgramInReach(); err != nil {
		return "", err
	}
	unused := s.ram().Start + s.ram().Size/2 // above the variables, and below the stack
	for _, want := range []string{"a55a0ff0", "5aa5f00f"} {
		if err := s.call(ctx, nil, "hardware_memory_write", object{"address": unused, "hex": want}); err != nil {
			return "", err
		}
		held, err := s.read(ctx, "sram", unused, len(want)/2)
		if err != nil {
			return "", err
		}
		if fmt.Sprintf("%x", held) != want {
			return "", fmt.Errorf("%s was written, and %x read", want, held)
		}
	}
	return "", nil
}

func (s *suite) driveLED(ctx context.Context) (string, error) {
	if err := s.checkProgramInReach(); err != nil {
		return "", err
	}
	var pins peripherals.Capabilities
	if err := s.call(ctx, &pins, "hardware_capabilities", nil); err != nil {
		return "", err
	}
	if pins.LED == "" {
		return "", notHere("this board has none")
	}
	for _, write := range []struct {
		args object
		want int
	}{
		{object{"pin": pins.LED, "value": 1}, 1},
		{object{"pin": pins.LED, "value": 1, "for_ms": 100}, 0},
	} {
		if err := s.call(ctx, nil, "gpio_write", write.args); err != nil {
			return "", err
		}
		time.Sleep(time.Second)
		var level struct{ Value int }
		if err := s.call(ctx, &level, "gpio_read", object{"pin": pins.LED}); err != nil {
			return "", err
		}
		if level.Value != write.want {
			return "", fmt.Errorf("%s reads %d, and not %d", pins.LED, level.Value, write.want)
		}
	}
	return pins.LED + " went on, and off by its timer", nil
}

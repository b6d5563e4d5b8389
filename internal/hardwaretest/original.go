package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

func (s *suite) savedPath() string { return filepath.Join(s.home, "original.hex") }

func (s *suite) image(flash []byte) boards.Image {
	return boards.Image{Segments: []boards.Segment{{Address: s.board.Flash().Start, Data: flash}}}
}

// save reads twice, since not every bootloader's protocol has a checksum.
func (s *suite) save(ctx context.Context) (_ string, err error) {
	if s.original, err = s.read(ctx, boards.Flash, s.board.Flash().Start, int(s.board.MaxProgram)); err != nil {
		return "", err
	}
	if err := s.holds(ctx, s.original); err != nil {
		return "", fmt.Errorf("a second read differs: %w", err)
	}
	if err := writeDurably(s.savedPath(), s.image(s.original).IntelHex()); err != nil {
		return "", err
	}
	if err := s.checkWayBack(); err != nil {
		return "", err
	}
	fmt.Fprintf(s.out, "  If this test is cut off, this puts it back:\n  %s\n", s.restoreCommand())
	return fmt.Sprint(len(s.original), " bytes"), nil
}

// checkWayBack refuses a board that the test could lock itself out of.
func (s *suite) checkWayBack() error {
	var plan flashReport
	if err := s.run(&plan, "peripheral", "flash", s.savedPath(), "--force", "--dry-run"); err != nil {
		return err
	}
	if s.ownsUSB() && !s.hasRoomBesideSketch() {
		return errors.New("this board's USB port lasts only while a sketch runs, so the test adds to its own: upload a small one, such as Blink")
	}
	if why := plan.Unprotected[peripherals.Rollback]; why != "" && !s.ownsUSB() {
		return fmt.Errorf("its program could not be put back: %s", why)
	}
	return nil
}

func writeDurably(path string, content []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// restoreArgs write the original whatever it is: a blank or crashing board too.
func (s *suite) restoreArgs() []string {
	return []string{"peripheral", "flash", s.savedPath(), "--force", "--rollback=false"}
}

func (s *suite) restoreCommand() string {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	args := s.restoreArgs()
	args[2] = quote(args[2])
	return "EDGECLAW_HOME=" + quote(s.home) + " " + quote(s.program) + " " + strings.Join(args, " ")
}

// restore uses the command that the person was given, and then looks for itself.
func (s *suite) restore(ctx context.Context) (string, error) {
	if err := s.run(nil, s.restoreArgs()...); err != nil && !hasCode(err, peripherals.Unhealthy) {
		return "", err
	}
	defer s.stopDaemon(os.Interrupt)
	if err := s.startDaemon(); err != nil {
		return "", err
	}
	if err := s.holds(ctx, s.original); err != nil {
		return "", err
	}
	s.overwritten = false
	return "every byte compared", nil
}

func (s *suite) read(ctx context.Context, region string, address uint32, size int) (data []byte, err error) {
	const most = 64 << 10
	for len(data) < size {
		var result struct{ Hex string }
		args := object{"region": region, "address": address + uint32(len(data)), "length": min(most, size-len(data))}
		if err := s.call(ctx, &result, "hardware_memory_read", args); err != nil {
			return nil, err
		}
		if data, err = hex.AppendDecode(data, []byte(result.Hex)); err != nil || result.Hex == "" {
			return nil, fmt.Errorf("a read gave %.20q", result.Hex)
		}
	}
	return data, nil
}

// holds checks that the flash starts with want.
func (s *suite) holds(ctx context.Context, want []byte) error {
	start := s.board.Flash().Start
	held, err := s.read(ctx, boards.Flash, start, len(want))
	if err != nil || bytes.Equal(held, want) {
		return err
	}
	at := 0
	for held[at] == want[at] {
		at++
	}
	return fmt.Errorf("the flash has 0x%02x at 0x%x, and should have 0x%02x", held[at], start+uint32(at), want[at])
}

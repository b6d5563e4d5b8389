// Package stk500v2 speaks the part of Atmel's AVR068 protocol that the Arduino
// Mega's bootloader implements.
package stk500v2

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	frameStart, frameToken = 0x1b, 0x0e

	cmdSignOn        = 0x01
	cmdGetParameter  = 0x03
	cmdLoadAddress   = 0x06
	cmdEnterProgram  = 0x10
	cmdLeaveProgram  = 0x11
	cmdChipErase     = 0x12
	cmdProgramFlash  = 0x13
	cmdReadFlash     = 0x14
	cmdReadEEPROM    = 0x16
	cmdReadSignature = 0x1b

	parameterMajor, parameterMinor = 0x91, 0x92

	statusOK = 0x00

	maxRead = 256
	// maxBody is the size of the bootloader's buffer.
	maxBody       = 285
	replyPatience = time.Second
)

// wordAddress counts 16-bit words.
type wordAddress uint32

func words(byteAddress uint32) wordAddress { return wordAddress(byteAddress / 2) }

// Bootloader is a session with a bootloader that has answered.
type Bootloader struct {
	line     *line.Line
	sequence byte
	identity peripherals.Identity
	// nextErase is the page that the next write erases, whatever its address.
	nextErase uint32
}

// Connect greets the bootloader of a board that has just been reset. When none
// answers it fails with line.ErrSilent and returns what it heard instead.
func Connect(ctx context.Context, wire *line.Line, patience time.Duration) (_ *Bootloader, heard []byte, err error) {
	b := &Bootloader{line: wire}
	if err := b.send(cmdSignOn); err != nil {
		return nil, nil, err
	}
	if heard, err = wire.SkipTo(ctx, []byte{frameStart, b.sequence}, patience); err != nil {
		return nil, heard, err
	}
	if _, err := b.receiveRest(ctx, cmdSignOn); err != nil {
		return nil, heard, err
	}
	var answers []byte
	for _, command := range [][]byte{
		{cmdGetParameter, parameterMajor}, {cmdGetParameter, parameterMinor},
		{cmdReadSignature, 4, 0x30, 0, 0, 0}, {cmdReadSignature, 4, 0x30, 0, 1, 0}, {cmdReadSignature, 4, 0x30, 0, 2, 0},
	} {
		answer, err := b.exchange(ctx, 1, command...)
		if err != nil {
			return nil, heard, err
		}
		answers = append(answers, answer...)
	}
	b.identity = peripherals.Identity{
		Bootloader: fmt.Sprintf("stk500v2 %d.%d", answers[0], answers[1]), Signature: hex.EncodeToString(answers[2:]),
	}
	// A bootloader ignores the timings and ISP instructions that follow a command.
	_, err = b.exchange(ctx, 0, cmdEnterProgram, 200, 100, 25, 32, 0, 0x53, 3, 0xac, 0x53, 0, 0)
	return b, heard, err
}

// Identity is what the bootloader claimed when it answered.
func (b *Bootloader) Identity() peripherals.Identity { return b.identity }

// Read fills data from flash or EEPROM.
func (b *Bootloader) Read(ctx context.Context, region string, address uint32, data []byte) error {
	command, start := byte(cmdReadFlash), address&^1
	if region != boards.Flash {
		// Versions disagree on whether an EEPROM address counts words. All agree on 0.
		command, start = cmdReadEEPROM, 0
	}
	if err := b.loadAddress(ctx, words(start)); err != nil {
		return err
	}
	var all []byte
	for wanted := int(address-start) + len(data); len(all) < wanted; {
		size := min(maxRead, (wanted-len(all)+1)&^1)
		block, err := b.exchange(ctx, size, command, byte(size>>8), byte(size), 0x20)
		if err != nil {
			return err
		}
		all = append(all, block...)
	}
	copy(data, all[address-start:])
	return nil
}

// Write erases and programs one page, which must be page 0 or the one after the last.
func (b *Bootloader) Write(ctx context.Context, address uint32, page []byte) error {
	if address == 0 && b.nextErase != 0 {
		// This erases nothing and may report failure, but it rewinds the counter.
		if _, err := b.request(ctx, cmdChipErase, 9, 0, 0xac, 0x80, 0, 0); err != nil {
			return err
		}
		b.nextErase = 0
	}
	if address != b.nextErase {
		return tools.Errorf(tools.Internal, "writing 0x%x now would erase 0x%x", address, b.nextErase)
	}
	if err := b.loadAddress(ctx, words(address)); err != nil {
		return err
	}
	b.nextErase += uint32(len(page))
	header := []byte{cmdProgramFlash, byte(len(page) >> 8), byte(len(page)), 0xc1, 10, 0x40, 0x4c, 0x20, 0, 0}
	_, err := b.exchange(ctx, 0, slices.Concat(header, page)...)
	return err
}

// Leave starts the board's program.
func (b *Bootloader) Leave(ctx context.Context) error {
	_, err := b.exchange(ctx, 0, cmdLeaveProgram, 1, 1)
	return err
}

func (b *Bootloader) loadAddress(ctx context.Context, address wordAddress) error {
	const extended = 1 << 31 // the chip has more than 64 K words
	_, err := b.exchange(ctx, 0, binary.BigEndian.AppendUint32([]byte{cmdLoadAddress}, uint32(address)|extended)...)
	return err
}

// exchange returns the first size bytes of a successful answer.
func (b *Bootloader) exchange(ctx context.Context, size int, command ...byte) ([]byte, error) {
	answer, err := b.request(ctx, command...)
	if err != nil {
		return nil, err
	}
	if answer[0] != statusOK || len(answer) <= size {
		return nil, line.OutOfStep("answered command 0x%02x with status 0x%02x and %d bytes", command[0], answer[0], len(answer)-1)
	}
	return answer[1:][:size], nil
}

// request returns an answer from its status on. It never sends again, because a
// repeated write would erase one page too many.
func (b *Bootloader) request(ctx context.Context, command ...byte) ([]byte, error) {
	if err := b.send(command...); err != nil {
		return nil, err
	}
	start := make([]byte, 2)
	if err := b.line.Answer(ctx, start, replyPatience); err != nil {
		return nil, err
	}
	if start[0] != frameStart || start[1] != b.sequence {
		return nil, line.OutOfStep("answered command 0x%02x out of step", command[0])
	}
	return b.receiveRest(ctx, command[0])
}

func (b *Bootloader) send(body ...byte) error {
	b.sequence++
	frame := slices.Concat([]byte{frameStart, b.sequence, byte(len(body) >> 8), byte(len(body)), frameToken}, body)
	return b.line.Send(append(frame, checksum(frame)))
}

func (b *Bootloader) receiveRest(ctx context.Context, command byte) ([]byte, error) {
	damaged := line.OutOfStep("sent a damaged answer to command 0x%02x", command)
	header := make([]byte, 3)
	err := b.line.Answer(ctx, header, replyPatience)
	size := int(binary.BigEndian.Uint16(header))
	if err != nil || header[2] != frameToken || size < 2 || size > maxBody {
		return nil, cmp.Or(err, damaged)
	}
	body := make([]byte, size+1)
	err = b.line.Answer(ctx, body, replyPatience)
	if err != nil || frameStart^b.sequence^checksum(header)^checksum(body) != 0 || body[0] != command {
		return nil, cmp.Or(err, damaged)
	}
	return body[1:size], nil
}

func checksum(data []byte) (sum byte) {
	for _, value := range data {
		sum ^= value
	}
	return sum
}

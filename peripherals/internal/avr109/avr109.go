// Package avr109 speaks the part of Atmel's AVR109 protocol that Caterina, the
// bootloader of the Leonardo and the Micro, implements. USB checks its bytes.
package avr109

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
)

const (
	cmdName, cmdVersion, cmdSignature, cmdBlockSize = 'S', 'V', 's', 'b'
	cmdEnterProgram, cmdLeaveProgram, cmdExit       = 'P', 'L', 'E'
	cmdAddress, cmdWriteBlock, cmdReadBlock         = 'A', 'B', 'g'
	// cmdNothing gets no answer. A run of them ends a command that was cut short.
	cmdNothing = 0x1b

	replyDone     = '\r'
	replyPatience = time.Second
)

// wordAddress counts 16-bit words, as the protocol does for flash.
type wordAddress uint16

func words(byteAddress uint32) wordAddress { return wordAddress(byteAddress / 2) }

// Bootloader is a session with a bootloader that has answered.
type Bootloader struct {
	line      *line.Line
	identity  peripherals.Identity
	blockSize int
}

// Connect greets a bootloader that may have been left in the middle of a command.
func Connect(ctx context.Context, wire *line.Line) (*Bootloader, error) {
	b := &Bootloader{line: wire}
	var name [7]byte
	var version [2]byte
	var signature, block [3]byte
	for _, step := range []struct {
		command byte
		reply   []byte
	}{{cmdName, name[:]}, {cmdVersion, version[:]}, {cmdSignature, signature[:]}, {cmdBlockSize, block[:]}} {
		if err := b.ask(ctx, step.reply, step.command); err != nil {
			return nil, err
		}
	}
	b.blockSize = int(binary.BigEndian.Uint16(block[1:]))
	if block[0] != 'Y' || b.blockSize < 2 || b.blockSize%2 != 0 || strings.ContainsFunc(string(name[:])+string(version[:]), func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, line.OutOfStep("called itself %q, and offered the block size % x", name, block)
	}
	b.identity = peripherals.Identity{
		Signature:  fmt.Sprintf("%02x%02x%02x", signature[2], signature[1], signature[0]),
		Bootloader: fmt.Sprintf("%s %c.%c", strings.Replace(string(name[:]), "CATERIN", "Caterina", 1), version[0], version[1]),
	}
	return b, b.order(ctx, cmdEnterProgram)
}

// Unstick frees a bootloader that waits for the rest of a page. No reset reaches
// one, and it has no time-out there.
func Unstick(ctx context.Context, wire *line.Line, pageSize int) error {
	if err := wire.Send(slices.Repeat([]byte{cmdNothing}, pageSize+4)); err != nil {
		return err
	}
	defer wire.Drain()
	return clock.Sleep(ctx, 100*time.Millisecond)
}

// Identity is what the bootloader claimed when it answered.
func (b *Bootloader) Identity() peripherals.Identity { return b.identity }

// Read fills data from flash or EEPROM.
func (b *Bootloader) Read(ctx context.Context, region string, address uint32, data []byte) error {
	memory, start, skip := byte('F'), uint16(words(address)), int(address%2)
	if region != boards.Flash {
		memory, start, skip = 'E', uint16(address), 0
	}
	if err := b.order(ctx, cmdAddress, byte(start>>8), byte(start)); err != nil {
		return err
	}
	all := make([]byte, skip+len(data))
	for block := range slices.Chunk(all, b.blockSize) {
		if err := b.ask(ctx, block, cmdReadBlock, byte(len(block)>>8), byte(len(block)), memory); err != nil {
			return err
		}
	}
	copy(data, all[skip:])
	return nil
}

// Write erases and programs one page of flash.
func (b *Bootloader) Write(ctx context.Context, address uint32, page []byte) error {
	if err := b.order(ctx, cmdAddress, byte(words(address)>>8), byte(words(address))); err != nil {
		return err
	}
	return b.order(ctx, slices.Concat([]byte{cmdWriteBlock, byte(len(page) >> 8), byte(len(page)), 'F'}, page)...)
}

// Leave starts the board's program, about half a second later.
func (b *Bootloader) Leave(ctx context.Context) error {
	if err := b.order(ctx, cmdLeaveProgram); err != nil {
		return err
	}
	return b.order(ctx, cmdExit)
}

func (b *Bootloader) order(ctx context.Context, command ...byte) error {
	reply := make([]byte, 1)
	err := b.ask(ctx, reply, command...)
	if err == nil && reply[0] != replyDone {
		return line.OutOfStep("answered command %q with %q", command[0], reply[0])
	}
	return err
}

func (b *Bootloader) ask(ctx context.Context, reply []byte, command ...byte) error {
	if err := b.line.Send(command); err != nil {
		return err
	}
	return b.line.Answer(ctx, reply, replyPatience)
}

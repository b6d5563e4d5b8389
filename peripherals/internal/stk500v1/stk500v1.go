// Package stk500v1 speaks the part of Atmel's AVR061 protocol that Optiboot and
// ATmegaBOOT implement. The protocol has no checksum.
package stk500v1

import (
	"context"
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
	cmdSync          = 0x30
	cmdGetParameter  = 0x41
	cmdEnterProgram  = 0x50
	cmdLeaveProgram  = 0x51
	cmdLoadAddress   = 0x55
	cmdProgramPage   = 0x64
	cmdReadPage      = 0x74
	cmdReadSignature = 0x75
	endOfCommand     = 0x20

	replyInSync = 0x14
	replyOK     = 0x10

	parameterMajor = 0x81
	parameterMinor = 0x82

	memoryFlash  = 'F'
	memoryEEPROM = 'E'

	// maxRead is the most that Optiboot's one-byte counter can send.
	maxRead       = 256
	replyPatience = time.Second
)

// wordAddress counts 16-bit words, as the protocol does for both memories.
type wordAddress uint16

func words(byteAddress uint32) wordAddress { return wordAddress(byteAddress / 2) }

// Bootloader is a session with a bootloader that has answered.
type Bootloader struct {
	line      *line.Line
	identity  peripherals.Identity
	hasEEPROM bool
}

// Connect greets the bootloader of a board that has just been reset. When none
// answers it fails with line.ErrSilent and returns what it heard instead.
func Connect(ctx context.Context, wire *line.Line, patience time.Duration) (_ *Bootloader, heard []byte, err error) {
	if err := wire.Send([]byte{cmdSync, endOfCommand}); err != nil {
		return nil, nil, err
	}
	if heard, err = wire.SkipTo(ctx, []byte{replyInSync, replyOK}, patience); err != nil {
		return nil, heard, err
	}
	b := &Bootloader{line: wire}
	var version [2]byte
	var signature [3]byte
	for _, step := range []struct{ command, reply []byte }{
		{[]byte{cmdGetParameter, parameterMajor}, version[:1]},
		{[]byte{cmdGetParameter, parameterMinor}, version[1:]},
		{[]byte{cmdEnterProgram}, nil},
		{[]byte{cmdReadSignature}, signature[:]},
	} {
		if err := b.exchange(ctx, step.command, step.reply); err != nil {
			return nil, heard, err
		}
	}
	name := "Optiboot"
	if b.hasEEPROM = version[0] == 1; b.hasEEPROM {
		name = "ATmegaBOOT"
	}
	b.identity = peripherals.Identity{
		Signature:  hex.EncodeToString(signature[:]),
		Bootloader: fmt.Sprintf("%s %d.%d", name, version[0], version[1]),
	}
	if name == "ATmegaBOOT" {
		b.identity.Reserved = 2 << 10
		b.identity.Caveat = "ATmegaBOOT leaves the watchdog on, so after a sketch's watchdog reset the board cannot be flashed or rolled back until its power is cycled"
	}
	return b, nil, nil
}

// Identity is what the bootloader claimed when it answered.
func (b *Bootloader) Identity() peripherals.Identity { return b.identity }

// Read fills data from flash or, where the bootloader can, from EEPROM.
func (b *Bootloader) Read(ctx context.Context, region string, address uint32, data []byte) error {
	memory := byte(memoryFlash)
	if region != boards.Flash {
		if !b.hasEEPROM {
			return tools.Errorf(peripherals.NotReadable, "%s cannot read %s: it would answer with bytes of flash", b.identity.Bootloader, region).
				WithHint("have the board's program report the value instead")
		}
		memory = memoryEEPROM
	}
	var block [maxRead]byte
	for len(data) > 0 {
		skip := int(address % 2)
		size := min(maxRead, skip+len(data))
		// Both commands go at once, which saves a USB round trip. A write waits for
		// its address to be taken, since a page that lands elsewhere does harm.
		err := b.line.Send(append(addressCommand(words(address)), endOfCommand, cmdReadPage, byte(size>>8), byte(size), memory, endOfCommand))
		if err == nil {
			err = b.receive(ctx, cmdLoadAddress, nil)
		}
		if err == nil {
			err = b.receive(ctx, cmdReadPage, block[:size])
		}
		if err != nil {
			return err
		}
		n := copy(data, block[skip:size])
		data, address = data[n:], address+uint32(n)
	}
	return nil
}

// Write erases and programs one page of flash.
func (b *Bootloader) Write(ctx context.Context, address uint32, page []byte) error {
	if err := b.exchange(ctx, addressCommand(words(address)), nil); err != nil {
		return err
	}
	return b.exchange(ctx, slices.Concat([]byte{cmdProgramPage, byte(len(page) >> 8), byte(len(page)), memoryFlash}, page), nil)
}

// Leave starts the board's program.
func (b *Bootloader) Leave(ctx context.Context) error {
	return b.exchange(ctx, []byte{cmdLeaveProgram}, nil)
}

func addressCommand(address wordAddress) []byte {
	return []byte{cmdLoadAddress, byte(address), byte(address >> 8)}
}

func (b *Bootloader) exchange(ctx context.Context, command, reply []byte) error {
	if err := b.line.Send(append(command, endOfCommand)); err != nil {
		return err
	}
	return b.receive(ctx, command[0], reply)
}

func (b *Bootloader) receive(ctx context.Context, command byte, reply []byte) error {
	frame := make([]byte, len(reply)+2)
	if err := b.line.Answer(ctx, frame, replyPatience); err != nil {
		return err
	}
	if frame[0] != replyInSync || frame[len(frame)-1] != replyOK {
		return line.OutOfStep("answered command 0x%02x out of step", command)
	}
	copy(reply, frame[1:])
	return nil
}

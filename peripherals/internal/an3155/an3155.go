// Package an3155 speaks to an STM32's ROM bootloader over a UART, as ST's
// application note AN3155 describes it. It sends no command that erases the
// whole chip or changes its protection.
//
// The protocol guards little: a request has an XOR checksum, a reply has none,
// and a NACK may mean either "no" or "I misheard". So a value counts once it has
// been read twice, and a refusal once it has been repeated.
package an3155

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	cmdGet           = 0x00
	cmdGetID         = 0x02
	cmdRead          = 0x11
	cmdGo            = 0x21
	cmdWrite         = 0x31
	cmdErase         = 0x43
	cmdExtendedErase = 0x44

	// maxBlock is the most that one Read or Write carries.
	maxBlock = 256
)

// Options describe the chip that is expected, and its line.
type Options struct {
	Board boards.Board
	Baud  int
	// JustReset is whether the chip cannot be in the middle of a command.
	JustReset bool
}

// Bootloader is a session with a bootloader that has answered.
type Bootloader struct {
	wire     *line.Line
	options  Options
	identity peripherals.Identity
	commands []byte
	// banksChecked is set once the option bytes are known to fit the catalogue.
	banksChecked bool
}

// Connect greets the bootloader on a line that is set to 8E1, whether it is
// fresh from reset, idle, or left in the middle of a command. When none answers
// it fails with line.ErrSilent and returns what it heard instead.
func Connect(ctx context.Context, wire *line.Line, options Options) (_ *Bootloader, heard []byte, err error) {
	b := &Bootloader{wire: wire, options: options}
	if heard, err := b.synchronise(ctx, !options.JustReset); err != nil {
		return nil, heard, err
	}
	if err := b.identify(ctx); err != nil {
		return nil, nil, explain(err)
	}
	return b, nil, nil
}

func (b *Bootloader) identify(ctx context.Context) error {
	about, err := b.agreed(ctx, func() ([]byte, error) { return b.ask(ctx, cmdGet) })
	if err != nil {
		return err
	}
	id, err := b.agreed(ctx, func() ([]byte, error) { return b.ask(ctx, cmdGetID) })
	if err != nil {
		return err
	}
	b.commands = about[1:]
	b.identity = peripherals.Identity{
		Signature:  fmt.Sprintf("%03x", binary.BigEndian.Uint16(id)&0xfff),
		Bootloader: fmt.Sprintf("STM32 ROM %d.%d", about[0]>>4, about[0]&0xf),
		Baud:       b.options.Baud,
	}
	chip := b.options.Board.Chip
	if chip.FlashSizeRegister == 0 || !chip.Accepts(b.identity.Signature) {
		return nil
	}
	word, _, err := b.readWord(ctx, chip.FlashSizeRegister&^3)
	if kilobytes := word >> (chip.FlashSizeRegister & 2 * 8) & 0xffff; kilobytes != 0xffff {
		b.identity.FlashSize = kilobytes << 10
	}
	return err
}

// Identity is what the bootloader said when it answered.
func (b *Bootloader) Identity() peripherals.Identity { return b.identity }

// Read fills data with bytes that two readings agree on.
func (b *Bootloader) Read(ctx context.Context, address uint32, data []byte) error {
	for chunk := range slices.Chunk(data, maxBlock) {
		block, err := b.readBlock(ctx, address, len(chunk))
		switch {
		case errors.Is(err, refusedCommand):
			return readProtected(peripherals.NotReadable)
		case isRefusal(err):
			return tools.Errorf(peripherals.NotReadable, "the bootloader will not read %s", boards.Span{Start: address, Size: uint32(len(chunk))}).
				WithHint(`it keeps the start of RAM and all registers to itself; way = "gdb" reads those`)
		case err != nil:
			return explain(err)
		}
		address += uint32(copy(chunk, block))
	}
	return nil
}

func (b *Bootloader) readBlock(ctx context.Context, address uint32, size int) ([]byte, error) {
	return b.agreed(ctx, func() ([]byte, error) {
		if err := b.commandAt(ctx, cmdRead, address); err != nil {
			return nil, err
		}
		if err := b.request(ctx, complemented(byte(size-1)), replyPatience, refusedData); err != nil {
			return nil, err
		}
		block := make([]byte, size)
		return block, b.receive(ctx, block)
	})
}

// readWord reads a value that some bootloaders keep to themselves.
func (b *Bootloader) readWord(ctx context.Context, address uint32) (word uint32, told bool, err error) {
	block, err := b.readBlock(ctx, address, 4)
	if isRefusal(err) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	return binary.LittleEndian.Uint32(block), true, nil
}

// Start jumps to the program in flash, and leaves all that it prints unread. With
// no program there it stays in the bootloader, where the chip can be reached.
func (b *Bootloader) Start(ctx context.Context) error {
	start := b.options.Board.Flash().Start
	var vectors [8]byte
	if err := b.Read(ctx, start, vectors[:]); err != nil || blank(vectors[:]) {
		return err
	}
	var unconfirmed bool
	err := b.retry(ctx, func() error {
		if err := b.command(ctx, cmdGo); err != nil {
			return err
		}
		answer, err := b.poke(ctx, addressFrame(start), replyPatience)
		if err == nil && len(answer) == 0 { // it may be waiting for a byte that was lost
			answer, err = b.poke(ctx, []byte{filler}, replyPatience)
		}
		if bytes.Equal(answer, []byte{nack}) {
			return refusedAddress
		}
		// After any other answer the program may be running, so no more is sent.
		unconfirmed = len(answer) == 0
		return err
	})
	switch {
	case isRefusal(err):
		return tools.Errorf(peripherals.WriteRefused, "the bootloader will not start the program at 0x%x", start).
			WithHint("reset the board with BOOT0 low")
	case err == nil && unconfirmed:
		return linkFailed("did not confirm that it started the program")
	}
	return explain(err)
}

func blank(data []byte) bool { return bytes.Count(data, []byte{boards.Erased}) == len(data) }

func readProtected(code tools.Code) error {
	return tools.Errorf(code, "the chip is read-protected, so its bootloader will not read, erase or write").
		WithHint("lifting that erases the whole flash, which edgeclaw never does; if the program can be lost, run `stm32flash -k PORT`")
}

// explain turns what is left of a failure after the retries into LinkFailed.
func explain(err error) error {
	switch {
	case errors.Is(err, line.ErrSilent):
		return linkFailed("stopped answering")
	case errors.Is(err, errOutOfStep), isRefusal(err):
		return linkFailed("kept answering out of step")
	}
	return err
}

func linkFailed(what string) error {
	return tools.Errorf(peripherals.LinkFailed, "the bootloader %s", what).
		WithHint("check the wires, their ground and the board's power, or lower bootloader_baud")
}

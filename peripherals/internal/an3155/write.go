package an3155

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// erasePatience is several times what a 256K sector takes at a low voltage.
	erasePatience = 30 * time.Second
	writePatience = 2 * time.Second
	// rewrites is how often a unit is begun, when noise puts wrong bytes in it.
	rewrites = 3
)

var (
	errSpoiled   = errors.New("wrong bytes were programmed")
	errNotErased = errors.New("not erased")
)

// Write erases and programs the erase unit at address, its first bytes last.
func (b *Bootloader) Write(ctx context.Context, address uint32, data []byte) error {
	// The bootloader numbers pages and sectors straight through both banks.
	units := b.options.Board.Units()
	unit := boards.Span{Start: address, Size: uint32(len(data))}
	number := slices.Index(units, unit)
	if number < 0 {
		return tools.Errorf(tools.InvalidArgs, "%s is not an erase unit of the %s", unit, b.options.Board.Chip.Name).
			WithHint("`edgeclaw hardware map` lists them")
	}
	err := b.checkBanks(ctx, units[0].Size)
	if err == nil {
		err = b.rewrite(ctx, number, address, data)
	}
	switch {
	case errors.Is(err, refusedCommand):
		return readProtected(peripherals.WriteRefused)
	case errors.Is(err, errNotErased):
		return tools.Errorf(peripherals.WriteRefused, "the bootloader agreed to erase %s, and did not", unit).
			WithHint("it is probably write-protected: `stm32flash -u PORT` lifts that")
	case isRefusal(err):
		return tools.Errorf(peripherals.WriteRefused, "the bootloader refused to erase or write %s", unit).
			WithHint("check the board's supply voltage, that the chip has this much flash, and that it is not write-protected")
	}
	return explain(err)
}

func (b *Bootloader) rewrite(ctx context.Context, number int, address uint32, data []byte) error {
	blocks := split(data, b.wordSize())
	if len(blocks) > 0 {
		blocks = append(blocks[1:], blocks[0])
	}
	for range rewrites {
		err := b.erase(ctx, number, address)
		for i := 0; i < len(blocks) && err == nil; i++ {
			err = b.program(ctx, address+blocks[i].Start, data[blocks[i].Start:blocks[i].End()])
		}
		if !errors.Is(err, errSpoiled) {
			return err
		}
	}
	return errOutOfStep
}

// split cuts data into blocks of whole flash words, and leaves out blank words:
// where flash has ECC, one that was written as blank cannot be written again.
func split(data []byte, wordSize int) (blocks []boards.Span) {
	var offset uint32
	for word := range slices.Chunk(data, wordSize) {
		size := uint32(len(word))
		switch last := len(blocks) - 1; {
		case blank(word):
		case last >= 0 && blocks[last].End() == uint64(offset) && offset%maxBlock != 0:
			blocks[last].Size += size
		default:
			blocks = append(blocks, boards.Span{Start: offset, Size: size})
		}
		offset += size
	}
	return blocks
}

func (b *Bootloader) erase(ctx context.Context, number int, address uint32) error {
	// Both frames begin with the number of units less one.
	command, frame := byte(cmdExtendedErase), []byte{0, 0, byte(number >> 8), byte(number)}
	if !slices.Contains(b.commands, command) {
		command, frame = cmdErase, []byte{0, byte(number)}
		if !slices.Contains(b.commands, command) || number > 0xff {
			return refusedData
		}
	}
	// A write-protected unit gets an ACK too, so look.
	for range 2 {
		err := b.retry(ctx, func() error {
			if err := b.command(ctx, command); err != nil {
				return err
			}
			return b.request(ctx, withChecksum(frame), erasePatience, refusedData)
		})
		if err != nil {
			return err
		}
		if start, err := b.readBlock(ctx, address, b.wordSize()); err != nil || blank(start) {
			return err
		}
	}
	return errNotErased
}

// program writes one block to erased flash. After a failure it looks at what
// arrived, since flash cannot be written twice, and goes on in halves, since a
// short frame gets through noise that a long one does not.
func (b *Bootloader) program(ctx context.Context, address uint32, block []byte) error {
	half := len(block) / b.wordSize() / 2 * b.wordSize()
	tried, halve := false, false
	err := b.retry(ctx, func() error {
		if tried {
			switch found, err := b.readBlock(ctx, address, len(block)); {
			case err != nil:
				return explain(err)
			case bytes.Equal(found, block):
				return nil
			case !blank(found):
				return errSpoiled
			case half > 0:
				halve = true
				return nil
			}
		}
		tried = true
		if err := b.commandAt(ctx, cmdWrite, address); err != nil {
			return err
		}
		return b.request(ctx, withChecksum(append([]byte{byte(len(block) - 1)}, block...)), writePatience, refusedData)
	})
	if err != nil || !halve {
		return err
	}
	if err := b.program(ctx, address+uint32(half), block[half:]); err != nil {
		return err
	}
	return b.program(ctx, address, block[:half])
}

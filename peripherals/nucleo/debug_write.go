package nucleo

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// flashWord is the most that any STM32 programs at a time. Where flash has an
// error-correcting code, a word can be programmed only once, even with FF.
const flashWord = 32

func (l *debugLink) Write(ctx context.Context, address uint32, data []byte) error {
	unit := boards.Span{Start: address, Size: uint32(len(data))}
	if !l.restart || !slices.Contains(l.board.Units(), unit) {
		return tools.Errorf(tools.Internal, "%v is no erase unit that this link can write", unit)
	}
	var err error
	if len(l.flash) == 0 {
		err = l.overwrite(ctx, address, data)
	} else if misfit := l.flash.Check(unit); misfit != nil {
		return tools.Errorf(peripherals.WriteRefused, "%v", misfit).
			WithHint("check that the server is set up for a %s, and that the chip's flash banks are as the catalogue has them", l.board.Name)
	} else {
		err = l.program(ctx, unit, data)
	}
	if gdb.Refused(err) {
		return l.blame(ctx, tools.Errorf(peripherals.WriteRefused, "%v cannot be written: %v", unit, err).
			WithHint("the sector may be write-protected; %s", readProtectionFix))
	}
	return err
}

func (l *debugLink) program(ctx context.Context, unit boards.Span, data []byte) error {
	if err := l.client.Erase(ctx, unit); err != nil {
		return err
	}
	whole := boards.Segment{Address: unit.Start, Data: data}
	batches := []boards.Segment{whole}
	if l.dialect.erasesAtOnce {
		head := 0
		if l.startsWithVectors(whole) {
			head = min(flashWord, len(data))
		}
		batches = append(usedStretches(unit.Start+uint32(head), data[head:]), usedStretches(unit.Start, data[:head])...)
	}
	// Within one commit OpenOCD sorts by address and fills the gaps. It crashes at
	// a commit with no data.
	for _, batch := range batches {
		if err := l.client.Program(ctx, batch.Address, batch.Data); err != nil {
			return err
		}
		if err := l.client.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// startsWithVectors also recognises a program that lies behind a bootloader.
func (l *debugLink) startsWithVectors(unit boards.Segment) bool {
	flash := l.board.Flash().Span()
	if unit.Address == flash.Start || len(unit.Data) < 8 {
		return true
	}
	entry := binary.LittleEndian.Uint32(unit.Data[4:])
	return entry%2 == 1 && flash.Contains(boards.Span{Start: entry, Size: 1})
}

// usedStretches leaves out erased words, so that a program can still write them.
// Each stretch may cost a reset, so gaps under a 64th of the data are bridged.
func usedStretches(address uint32, data []byte) (stretches []boards.Segment) {
	start, end := 0, 0
	for at := 0; at < len(data); at += flashWord {
		word := data[at:min(at+flashWord, len(data))]
		if bytes.Count(word, []byte{boards.Erased}) == len(word) {
			continue
		}
		if len(stretches) == 0 || at-end >= max(1, len(data)/64) {
			start, stretches = at, append(stretches, boards.Segment{Address: address + uint32(at)})
		}
		end = at + len(word)
		stretches[len(stretches)-1].Data = data[start:end]
	}
	return stretches
}

// overwrite is for flash that is written like RAM. With no erase to take the old
// vectors away, an idle loop stands in for them until the rest is written.
func (l *debugLink) overwrite(ctx context.Context, address uint32, data []byte) error {
	if ram, ok := l.board.Chip.Region("sram"); ok && address == l.board.Flash().Start {
		const waitForEver = 0xe7fd_bf30 // wfi, and a branch back to it
		loop := address + 16 + 1
		idle, _ := binary.Append(nil, binary.LittleEndian, []uint32{ram.Start + ram.Size, loop, loop, loop, waitForEver})
		if err := l.client.Write(ctx, address, idle); err != nil {
			return err
		}
	}
	head := min(l.client.Chunk(), len(data))
	if err := l.client.Write(ctx, address+uint32(head), data[head:]); err != nil {
		return err
	}
	return l.client.Write(ctx, address, data[:head])
}

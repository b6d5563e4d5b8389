package an3155

import (
	"context"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// wordSize is the least that is programmed at once. An H7's flash word is 32
// bytes, and a Cortex-M33's up to 16. Eight suits all the others.
func (b *Bootloader) wordSize() int {
	switch b.options.Board.Chip.Core {
	case "Cortex-M0", "Cortex-M0+", "Cortex-M3", "Cortex-M4":
		return 8
	}
	return 32
}

// bankOptions is where a chip's option bytes say how its flash is divided.
type bankOptions struct {
	address uint32
	// The first erase unit has sizeIfSet bytes if layoutBit is set, else sizeIfClear.
	layoutBit, sizeIfSet, sizeIfClear uint32
	// swapBit lets the second bank take the addresses of the first.
	swapBit uint32
}

func banksOf(signature string) (_ bankOptions, known bool) {
	switch signature {
	case "415": // L47x and L48x: BFB2
		return bankOptions{address: 0x1fff7800, sizeIfClear: 2 << 10, swapBit: 1 << 20}, true
	case "469": // G47x and G48x: DBANK and BFB2
		return bankOptions{address: 0x1fff7800, layoutBit: 1 << 22, sizeIfSet: 2 << 10, sizeIfClear: 4 << 10, swapBit: 1 << 20}, true
	case "451": // F76x and F77x: nDBANK
		return bankOptions{address: 0x1fff0008, layoutBit: 1 << 13, sizeIfSet: 32 << 10, sizeIfClear: 16 << 10}, true
	}
	return bankOptions{}, false
}

// checkBanks refuses a chip on which a unit's number would name other flash than
// the catalogue says, which nobody has backed up.
func (b *Bootloader) checkBanks(ctx context.Context, firstUnitSize uint32) error {
	banks, known := banksOf(b.identity.Signature)
	if !known || b.banksChecked {
		return nil
	}
	options, told, err := b.readWord(ctx, banks.address)
	if err != nil {
		return err
	}
	size := banks.sizeIfClear
	if options&banks.layoutBit != 0 {
		size = banks.sizeIfSet
	}
	switch {
	case told && size != firstUnitSize:
		return tools.Errorf(peripherals.WrongChip, "this chip's bank mode makes its first erase unit %dK, and the catalogue's %s has %dK", size>>10, b.options.Board.ID, firstUnitSize>>10).
			WithHint("add a catalogue entry with this chip's erase units, or change its DBANK option bit")
	case options&banks.swapBit != 0:
		return tools.Errorf(peripherals.WrongChip, "this chip is set to boot from its second bank, so a page's number may not match its address").
			WithHint(`clear its BFB2 option bit, or use way = "gdb"`)
	}
	b.banksChecked = true
	return nil
}

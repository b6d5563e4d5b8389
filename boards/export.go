package boards

import (
	"bytes"
	"math/bits"
	"slices"
)

// optibootVersion is the last word of an AVR's flash. Debian's Optiboot outgrows
// its space, so its exports have both code and the version there. No program may
// reach it, so neither is ever written.
func (b Board) optibootVersion() Span {
	if !b.Chip.IsAVR() {
		return Span{}
	}
	return Span{b.Flash().Size - 2, 2}
}

// splitExport parts an Arduino with_bootloader export, in which the gap between
// sketch and bootloader may be filled with erased bytes.
func (b Board) splitExport(image Image) (sketch, bootloader Image, found bool) {
	if !b.Chip.IsAVR() || !b.StartsProgram(image.at(0)) {
		return Image{}, Image{}, false
	}
	const overrun = 256 // allowed past the flash, for Debian's Optiboot
	flashSize := b.Flash().Size
	sketch, rest := image.split(b.ProgramArea())
	if len(rest.Segments) == 0 || rest.Segments[len(rest.Segments)-1].Span().End() > uint64(flashSize)+overrun {
		return Image{}, Image{}, false
	}
	first := rest.Segments[0]
	padding := slices.IndexFunc(first.Data, func(b byte) bool { return b != Erased }) &^ 1
	if padding < 0 || !isBootloader(first.Data[padding:], first.Address+uint32(padding), flashSize) {
		return Image{}, Image{}, false
	}
	_, bootloader = rest.split(Span{first.Address, uint32(padding)})
	if code := sketch.at(0); len(code) == int(b.MaxProgram) {
		sketch.Segments[0].Data = code[:b.unpaddedSize(code)]
	}
	return sketch, bootloader, true
}

// isBootloader tells one from the tail of a program that is too long: it starts
// where a boot section can, as a program does, and it writes to the flash.
func isBootloader(code []byte, address, flashSize uint32) bool {
	if address >= flashSize || bits.OnesCount32(flashSize-address) != 1 || len(code) < 8 {
		return false
	}
	entry := code
	if isRjmp(code) && isRjmp(code[2:]) { // a later Optiboot has two entry points
		entry = code[4:]
	}
	if !bytes.HasPrefix(entry, []byte(avrClearR1)) && avrVectors(code, address, flashSize) < avrTable {
		return false
	}
	const spm, outSPMCSR, spmcsrAddress = 0x95e8, 0xbe07, 0x57
	for i := 0; i+4 <= len(code); i += 2 {
		if before := le16(code, i); le16(code, i+2) == spm && (before&0xfe0f == outSPMCSR || before == spmcsrAddress) {
			return true
		}
	}
	return false
}

// unpaddedSize finds where a sketch ends. Its own last bytes may be FF, and those
// must be written, or the old program's would stay in their place.
func (b Board) unpaddedSize(code []byte) int {
	const exit = "\xf8\x94\xff\xcf" // cli, and a jump to itself
	size := len(code)
	for code[size-1] == Erased {
		size--
	}
	if end, found := avrDataEnd(code); found && end >= size && end <= len(code) {
		return end
	}
	if bytes.HasSuffix(code[:size], []byte(exit)) {
		return size
	}
	page := int(b.Flash().Erase[0].Size)
	return (size + page - 1) / page * page
}

// avrDataEnd reads, from the start-up loop that copies the variables' first
// values to RAM, where they end in flash. They are the last thing in a sketch.
func avrDataEnd(code []byte) (int, bool) {
	const startUp = 128 // bytes from the reset vector's target in which the loop lies
	target, _ := avrJump(code, 0, uint32(len(code)))
	if target >= uint32(len(code)) {
		return 0, false
	}
	for at := int(target); at < int(target)+startUp; at += 2 {
		endHigh, isEnd := avrImmediate(code, at, ldi(17))
		inRAM, isX := avrPointer(code, at+2, 26)
		inFlash, isZ := avrPointer(code, at+6, 30)
		compare := at + 16
		if top, isFar := avrImmediate(code, at+10, ldi(16)); isFar { // above 64 KiB, RAMPZ is set too
			inFlash, compare = top<<16|inFlash, compare+4
		}
		if endLow, isCompare := avrImmediate(code, compare, cpi(26)); isEnd && isX && isZ && isCompare {
			return int(inFlash) + int(endHigh<<8|endLow) - int(inRAM), true
		}
	}
	return 0, false
}

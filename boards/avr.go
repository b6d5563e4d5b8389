package boards

import "bytes"

// Instructions, as they lie in flash.
const (
	avrClearR1   = "\x11\x24" // clr r1, with which compiled start-up code begins
	avrClearSREG = "\x1f\xbe" // out SREG, r1
	avrNop       = "\x00\x00"
)

// An AVR with no more flash than this has no jmp, and vectors of two bytes.
const avrRjmpReach = 8 << 10

func isRjmp(code []byte) bool { return len(code) >= 2 && code[1]>>4 == 0xc }

// avrJump decodes a jmp or rjmp that lies at address and stays in the flash.
func avrJump(code []byte, address, flashSize uint32) (target uint32, ok bool) {
	switch {
	case isRjmp(code):
		target = address + 2 + uint32(int16(le16(code, 0)<<4)>>3)
		if flashSize > 0 && flashSize <= avrRjmpReach {
			target %= flashSize
		}
	case len(code) >= 4 && le16(code, 0)&0xfffe == 0x940c:
		target = (le16(code, 0)&1<<16 | le16(code, 2)) * 2
	default:
		return 0, false
	}
	return target, target < flashSize
}

// avrImmediate decodes an ldi or a cpi, given as its opcode with the register in.
func avrImmediate(code []byte, offset int, opcode uint32) (value uint32, ok bool) {
	if len(code) < offset+2 {
		return 0, false
	}
	word := le16(code, offset)
	return word>>4&0xf0 | word&0xf, word&0xf0f0 == opcode
}

func ldi(register uint32) uint32 { return 0xe000 | (register-16)<<4 }
func cpi(register uint32) uint32 { return 0x3000 | (register-16)<<4 }

// avrPointer decodes two ldi that load a pair of registers.
func avrPointer(code []byte, offset int, register uint32) (uint32, bool) {
	low, isLow := avrImmediate(code, offset, ldi(register))
	high, isHigh := avrImmediate(code, offset+2, ldi(register+1))
	return high<<8 | low, isLow && isHigh
}

// avrVectors counts the jumps forward that code, at address, starts with. The
// linker may shorten a jmp to an rjmp and a nop.
func avrVectors(code []byte, address, flashSize uint32) (count uint32) {
	size := uint32(4)
	if flashSize <= avrRjmpReach {
		size = 2
	}
	for ; len(code) >= int(size); code, address = code[size:], address+size {
		target, ok := avrJump(code, address, flashSize)
		if !ok || target <= address || size == 4 && isRjmp(code) && string(code[2:4]) != avrNop {
			break
		}
		count++
	}
	return count
}

// avrTable is how many jumps in a row are taken for a vector table. The tail of
// an ATmega32U4's, with which its second page starts, has fewer.
const avrTable = 16

func startsAVRProgram(head []byte, flashSize uint32) bool {
	// Past its start, no program jumps to where the vectors would be.
	target, ok := avrJump(head, 0, flashSize)
	return avrVectors(head, 0, flashSize) >= avrTable || ok && !isRjmp(head) && target >= 4 && target < 64
}

// looksLikeAVR knows the start of a program for any AVR.
func looksLikeAVR(head []byte) bool {
	head = head[:min(len(head), 64)]
	return startsAVRProgram(head, 256<<10) || avrVectors(head, 0, avrRjmpReach) >= avrTable && !isText(head)
}

func (b Board) doubtAVR(image Image) error {
	const notAProgram = "check that it is a program for this board, and not the .eep file or other data"
	code, flashSize := image.at(0), b.Flash().Size
	target, jumps := avrJump(code, 0, flashSize)
	stack, isCompiled := avrInitialStack(image.at(target))
	vectors := avrVectors(code, 0, flashSize)
	ram, _ := b.Chip.Region(mainRAM)
	switch {
	case len(code) == 0:
		return fault(notAProgram, "the image has no reset vector: it starts at 0x%x, not at 0", image.Segments[0].Address)
	case looksLikeCortexM(code) && !isCompiled:
		return fault(wrongBoard, "the image looks like ARM code, and the %s is an AVR", b.Chip.Name)
	// One word in sixteen is an rjmp, so alone it vouches only for a little assembly.
	case !jumps, isRjmp(code) && !isCompiled && vectors < 2 && image.Size() > 512:
		return fault(notAProgram, "the image has no plausible reset vector: it starts with % X", code[:min(len(code), 4)])
	case !image.Touches(Span{target, 1}):
		return fault("check that the file is whole", "the image's reset vector jumps to 0x%x, which is outside the image", target)
	case isCompiled && !ram.Span().Contains(Span{stack, 1}):
		return fault(chooseBoard, "the image was built for another AVR: its stack starts at 0x%x, and the %s's RAM is %v", stack, b.Chip.Name, ram.Span())
	// A longer table proves nothing, as data and trampolines that follow look like more of it.
	case isCompiled && vectors < b.Chip.Vectors:
		return fault(chooseBoard, "the image was built for another AVR: it lacks some of the %s's %d interrupt vectors", b.Chip.Name, b.Chip.Vectors)
	}
	return nil
}

// avrInitialStack reads the stack pointer from avr-libc's start-up code.
func avrInitialStack(code []byte) (uint32, bool) {
	rest, found := bytes.CutPrefix(code, []byte(avrClearR1+avrClearSREG))
	stack, loads := avrPointer(rest, 0, 28)
	return stack, found && loads
}

package boards

import (
	"fmt"
	"slices"
	"strings"
)

// A Cortex-M's vector table starts with these words. A handler's address is odd.
const (
	vectorStack     = 0
	vectorReset     = 4
	vectorNMI       = 8
	vectorHardFault = 12
)

func (b Board) doubtCortexM(image Image) error {
	table := image.Segments[0]
	if len(table.Data) < vectorNMI {
		return fault(wrongBoard, "the image has no vector table: it starts with only %d bytes at 0x%x", len(table.Data), table.Address)
	}
	stack, reset := le32(table.Data, vectorStack), le32(table.Data, vectorReset)
	entry, inFlash := b.inFlash(reset &^ 1)
	switch {
	case !b.Chip.canStackAt(stack) && looksLikeAVR(table.Data):
		return fault(wrongBoard, "the image looks like AVR code, and the %s's core is %s", b.Chip.Name, b.Chip.Core)
	case !b.Chip.canStackAt(stack):
		var spans []string
		for _, span := range b.Chip.ram() {
			spans = append(spans, fmt.Sprint(span))
		}
		return fault(wrongBoard, "the image's stack pointer, 0x%x, is outside the %s's RAM (%s)", stack, b.Chip.Name, strings.Join(spans, ", "))
	case reset%2 == 0:
		return fault("build it as Thumb code, with .thumb_func on a reset handler in assembly",
			"the image's reset vector, 0x%x, is even, so the core would fault at once", reset)
	case !inFlash:
		return fault(wrongBoard, "the image's reset vector, 0x%x, is outside the %s's flash (%v)", reset, b.Chip.Name, b.Flash().Span())
	case !image.Touches(Span{entry, 1}):
		return fault("check that the file is whole, and give a raw binary the address that it was linked for",
			"the image's reset vector, 0x%x, is outside the image, which starts at 0x%x and has %d bytes", reset, table.Address, image.Size())
	}
	return nil
}

func (b Board) startsCortexMProgram(head []byte) bool {
	if len(head) < vectorHardFault+4 {
		return false
	}
	isHandler := func(vector int) bool {
		_, inFlash := b.inFlash(le32(head, vector))
		return inFlash && head[vector]%2 == 1
	}
	// Among a function's constants too, a variable's address may precede a function's.
	stack := le32(head, vectorStack)
	return b.Chip.canStackAt(stack) && isHandler(vectorReset) && (stack%1024 == 0 || isHandler(vectorNMI) && isHandler(vectorHardFault))
}

// looksLikeCortexM knows the start of a program for any STM32.
func looksLikeCortexM(head []byte) bool {
	if len(head) < vectorNMI {
		return false
	}
	stack, reset := le32(head, vectorStack), le32(head, vectorReset)
	return slices.Contains([]uint32{0x100, 0x200, 0x240, 0x300}, stack>>20) && reset%2 == 1 && (reset>>24 == 0x08 || reset>>24 == 0)
}

// inFlash gives an address in the flash or its alias as one in the flash.
func (b Board) inFlash(address uint32) (uint32, bool) {
	flash := b.Flash()
	if flash.Alias != 0 && (Span{flash.Alias, flash.Size}).Contains(Span{address, 1}) {
		return address - flash.Alias + flash.Start, true
	}
	return address, flash.Span().Contains(Span{address, 1})
}

func (c Chip) ram() []Span {
	var spans []Span
	for _, region := range c.Regions {
		if region.Name == Flash || region.Name == eeprom {
			continue
		}
		if spans = append(spans, region.Span()); region.Alias != 0 {
			spans = append(spans, Span{region.Alias, region.Size})
		}
	}
	return spans
}

// canStackAt looks below the pointer, where the first push goes.
func (c Chip) canStackAt(pointer uint32) bool {
	return slices.ContainsFunc(c.ram(), func(ram Span) bool { return ram.Contains(Span{pointer - 1, 1}) })
}

// Package boards holds what is known about boards without asking one: the
// catalogue, memory maps and firmware images. It does no device I/O.
package boards

import (
	"fmt"
	"slices"
)

// Flash is the name of the region that holds the program.
const Flash = "flash"

const (
	mainRAM = "sram"
	eeprom  = "eeprom"
)

// Board is a catalogue entry: a chip, and how the board around it is programmed.
type Board struct {
	ID   string
	Name string
	Chip Chip
	// Protocol is what the board's bootloader speaks: "stk500v1", "stk500v2" or
	// "avr109". It is "stm32" for a board that has a debug probe and ST's ROM.
	Protocol string
	// Bauds are the bootloader's speeds, in the order to try them.
	Bauds []int
	// MaxProgram is how much of the flash, from its start, a program may use.
	// The rest belongs to the bootloader.
	MaxProgram uint32
	// USB lists the board's own ids as "vendor:product" in hexadecimal. A board
	// behind a general USB bridge has none.
	USB []string
	// BootloaderUSB lists its ids while a bootloader of its own runs the USB port.
	BootloaderUSB []string
	// FQBN is how Arduino's toolchain names it, where there is only one way.
	FQBN string
	// OpenOCD is the chip's script, such as "target/stm32f4x.cfg".
	OpenOCD string
	// DriveCodes are the four digits by which its ST-Link's drive names it.
	DriveCodes []string
}

// Chip is a microcontroller.
type Chip struct {
	ID   string
	Name string `toml:"name"`
	Core string `toml:"core"`
	// Signature is how the chip identifies itself, in lower-case hexadecimal: an
	// AVR's three bytes, or an STM32's three-digit device id. It is empty for a
	// chip that cannot be asked.
	Signature string `toml:"signature"`
	// These are the addresses of an STM32's DBGMCU_IDCODE, its flash size and its
	// unique id, or 0.
	IDRegister        uint32 `toml:"id_register"`
	FlashSizeRegister uint32 `toml:"flash_size_register"`
	UniqueIDRegister  uint32 `toml:"unique_id_register"`
	// Twins are other chips, by signature, that run this one's programs and are
	// sold in its place.
	Twins []string `toml:"twins"`
	// Vectors is how many entries the interrupt table of an AVR's programs has at
	// least, reset included, or 0 when that is not known.
	Vectors uint32 `toml:"vectors"`
	// Regions are "flash", the main RAM "sram", an "eeprom" if there is one, and any
	// further RAM under other names.
	Regions []Region `toml:"regions"`
	// Settings are an STM32's option bytes and OTP, which are never written.
	Settings []Region `toml:"settings"`
}

// IsAVR reports whether the core is "AVR". Any other is a Cortex-M.
func (c Chip) IsAVR() bool { return c.Core == "AVR" }

// Region is a stretch of one kind of memory. On an AVR each region is an
// address space of its own.
type Region struct {
	Name  string `toml:"name"`
	Start uint32 `toml:"start"`
	Size  uint32 `toml:"size"`
	// Alias is a second address at which the same memory is seen, or 0.
	Alias uint32 `toml:"alias"`
	// Erase lists the erase units in address order. Only flash has them.
	Erase []EraseRun `toml:"erase"`
}

// EraseRun is Count erase units of one Size, back to back.
type EraseRun struct {
	Count uint32 `toml:"count" json:"count"`
	Size  uint32 `toml:"size" json:"size"`
}

// Span is Size bytes from Start.
type Span struct {
	Start, Size uint32
}

// End is the first address past the span. It needs 33 bits at the top of memory.
func (s Span) End() uint64 { return uint64(s.Start) + uint64(s.Size) }

// Contains reports whether all of inner lies in s.
func (s Span) Contains(inner Span) bool { return s.Start <= inner.Start && inner.End() <= s.End() }

// Overlaps reports whether the two have an address in common.
func (s Span) Overlaps(other Span) bool {
	return uint64(max(s.Start, other.Start)) < min(s.End(), other.End())
}

// String gives the first and last address.
func (s Span) String() string { return fmt.Sprintf("0x%x-0x%x", s.Start, s.End()-1) }

// Span is the region's addresses.
func (r Region) Span() Span { return Span{r.Start, r.Size} }

// Region finds one of the chip's regions by name.
func (c Chip) Region(name string) (Region, bool) {
	i := slices.IndexFunc(c.Regions, func(r Region) bool { return r.Name == name })
	if i < 0 {
		return Region{}, false
	}
	return c.Regions[i], true
}

// Accepts reports whether a chip with this signature runs c's programs.
func (c Chip) Accepts(signature string) bool {
	return signature == c.Signature || slices.Contains(c.Twins, signature)
}

// Flash is the region that holds the program. The catalogue guarantees one.
func (b Board) Flash() Region {
	flash, _ := b.Chip.Region(Flash)
	return flash
}

// ProgramArea is the part of the flash that may be written.
func (b Board) ProgramArea() Span { return Span{b.Flash().Start, b.MaxProgram} }

// Units lists the program area's erase units in address order: the pages or
// sectors that can only be rewritten whole.
func (b Board) Units() []Span {
	var units []Span
	area := b.ProgramArea()
	next := area.Start
	for _, run := range b.Flash().Erase {
		for range run.Count {
			unit := Span{next, run.Size}
			if !area.Contains(unit) {
				return units
			}
			units, next = append(units, unit), next+run.Size
		}
	}
	return units
}

// Error is a fault in an image or a catalogue entry, with its fix.
type Error struct {
	Cause, Fix string
}

// Error returns the cause.
func (e *Error) Error() string { return e.Cause }

func fault(fix, format string, args ...any) *Error {
	return &Error{Cause: fmt.Sprintf(format, args...), Fix: fix}
}

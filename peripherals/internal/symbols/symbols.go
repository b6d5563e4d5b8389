// Package symbols gives a microcontroller's memory the names and types that its
// program's ELF file has for it. It reads programs for ARM and AVR, with DWARF 2 to 5
// or with the stabs that Debian's avr-gcc writes, and does no device I/O.
package symbols

import (
	"debug/elf"
	"fmt"
)

// Space is an address space.
type Space string

// An ARM has one address space, and an AVR three.
const (
	Unified Space = ""
	Flash   Space = "flash"
	RAM     Space = "sram"
	EEPROM  Space = "eeprom"
)

// An AVR's linker lays its spaces end to end.
const avrRAM, avrEEPROM, avrFuses = 0x800000, 0x810000, 0x820000

// Error is a fault in a file or an expression, with its fix.
type Error struct {
	Cause, Fix string
	// Unknown is whether the cause is a name that the program does not have.
	Unknown bool
}

// Error returns the cause.
func (e *Error) Error() string { return e.Cause }

func fault(fix, format string, args ...any) *Error {
	return &Error{Cause: fmt.Sprintf(format, args...), Fix: fix}
}

// File is a parsed program. It is safe for concurrent use.
type File struct {
	avr        bool
	sections   []section
	flash, ram uint32
	variables  []variable
	// functions are the symbol table's.
	functions []symbol
	debug     *debugInfo // nil with no DWARF
	frames    []byte
	// debugFault is why the debugging information could not be used.
	debugFault error
}

// Parse reads an ELF file, and keeps no reference to it. If only the debugging
// information is damaged, variables have names and no types. The error is an [*Error].
func Parse(file []byte) (parsed *File, err error) {
	// debug/elf and debug/dwarf do not promise to survive a malformed file.
	defer func() {
		if cause := recover(); cause != nil {
			parsed, err = nil, damaged(cause)
		}
	}()
	program, err := openELF(file)
	if err != nil {
		return nil, err
	}
	f := &File{avr: program.Machine == elf.EM_AVR}
	f.measure(program)
	contents, err := readSections(program)
	if err != nil {
		return nil, err
	}
	objects, err := f.readSymbolTable(contents[".symtab"], string(contents[".strtab"]))
	if err != nil {
		return nil, err
	}
	var described []variable
	if f.frames = contents[".debug_frame"]; contents[".debug_info"] != nil {
		f.debug, described, f.debugFault = readDWARF(contents)
	}
	f.merge(objects, append(described, readStabs(contents[".stab"], string(contents[".stabstr"]), f.pointerSize())...))
	return f, nil
}

// Usage is the flash that the program takes, and the RAM that the linker set aside
// for it. The stack and heap count only where the linker script reserves them.
func (f *File) Usage() (flash, ram uint32) { return f.flash, f.ram }

func (f *File) pointerSize() uint32 {
	if f.avr {
		return 2
	}
	return 4
}

// place turns the linker's address into the chip's.
func (f *File) place(linked uint32) (Space, uint32) {
	switch {
	case !f.avr:
		return Unified, linked
	case linked >= avrEEPROM:
		return EEPROM, linked - avrEEPROM
	case linked >= avrRAM:
		return RAM, linked - avrRAM
	}
	return Flash, linked
}

// pointsTo is the linker's address for a data pointer's value. On an AVR nothing
// tells a pointer into flash from one into RAM.
func (f *File) pointsTo(pointer uint32) uint32 {
	if f.avr {
		return avrRAM + pointer&0xffff
	}
	return pointer
}

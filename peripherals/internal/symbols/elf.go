package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strings"
)

const (
	maxSections     = 1024
	maxSectionNames = 64 << 10
	// maxContents bounds the sections that are read, once they are decompressed.
	maxContents = 32 << 20
	maxSymbols  = 200_000
	maxName     = 1024
)

func damaged(why any) *Error { return fault("build it again", "the ELF file is damaged: %v", why) }

func openELF(file []byte) (*elf.File, error) {
	var header elf.Header32
	if _, err := binary.Decode(file, binary.LittleEndian, &header); err != nil || !bytes.HasPrefix(file, []byte(elf.ELFMAG)) {
		return nil, fault("give the .elf that the build made, not a .hex or .bin", "the file is no ELF file")
	}
	if machine := elf.Machine(header.Machine); !bytes.HasPrefix(file, []byte(elf.ELFMAG+"\x01\x01")) ||
		machine != elf.EM_ARM && machine != elf.EM_AVR || elf.Type(header.Type) != elf.ET_EXEC {
		return nil, fault("give the .elf that was built for the board", "the ELF file is no linked program for an ARM or AVR microcontroller")
	}
	// debug/elf copies a name for each section, however many and long they are.
	var names elf.Section32
	at := min(uint64(header.Shoff)+uint64(header.Shstrndx)*uint64(header.Shentsize), uint64(len(file)))
	if _, err := binary.Decode(file[at:], binary.LittleEndian, &names); err != nil || header.Shnum == 0 {
		return nil, fault("give the file as it was before it was stripped", "the ELF file has no table of sections, or is cut short")
	}
	if header.Shnum > maxSections || names.Size > maxSectionNames || elf.SectionFlag(names.Flags)&elf.SHF_COMPRESSED != 0 {
		return nil, damaged("its table of sections is too large")
	}
	program, err := elf.NewFile(bytes.NewReader(file))
	if err != nil {
		return nil, damaged(err)
	}
	return program, nil
}

// section is a stretch of the chip's memory that the program uses.
type section struct {
	start, size uint32
	code        bool
}

func (f *File) sectionAt(address uint32) (section, bool) {
	for _, s := range f.sections {
		if address-s.start < s.size {
			return s, true
		}
	}
	return section{}, false
}

func (f *File) measure(program *elf.File) {
	for _, s := range program.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || f.avr && s.Addr >= avrFuses {
			continue
		}
		size := uint32(s.Size)
		f.sections = append(f.sections, section{uint32(s.Addr), size, s.Flags&elf.SHF_EXECINSTR != 0})
		if f.avr && s.Addr >= avrEEPROM {
			continue
		}
		copied := slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool {
			return p.Type == elf.PT_LOAD && s.Addr-p.Vaddr < p.Memsz && p.Paddr != p.Vaddr
		})
		if s.Type != elf.SHT_NOBITS {
			f.flash += size
		}
		if s.Type == elf.SHT_NOBITS || copied {
			f.ram += size
		}
	}
}

func readSections(program *elf.File) (map[string][]byte, error) {
	contents, room := map[string][]byte{}, uint64(maxContents)
	for name := range strings.FieldsSeq(`.symtab .strtab .stab .stabstr .debug_info .debug_abbrev .debug_str .debug_line
		.debug_line_str .debug_ranges .debug_rnglists .debug_addr .debug_str_offsets .debug_frame`) {
		s := program.Section(name)
		if s == nil || s.Type == elf.SHT_NOBITS {
			continue
		}
		if s.Size > room {
			return nil, fault("build it with -g in place of -g3", "the ELF file's debugging information is over the limit of %d MiB", maxContents>>20)
		}
		room -= s.Size
		contents[name] = make([]byte, s.Size)
		if _, err := io.ReadFull(s.Open(), contents[name]); err != nil {
			return nil, damaged(name + " cannot be read")
		}
	}
	return contents, nil
}

// symbol is an entry of the symbol table.
type symbol struct {
	linkName string
	// file is known only for a local symbol.
	file          string
	address, size uint32
}

// readSymbolTable keeps the functions and returns the objects. Unlike with
// debug/elf, their names share the table's bytes.
func (f *File) readSymbolTable(table []byte, names string) (objects []symbol, err error) {
	if len(table) > maxSymbols*elf.Sym32Size {
		return nil, fault("strip the symbols that are not needed", "the ELF file has more than the limit of %d symbols", maxSymbols)
	}
	file := ""
	for c := (cursor{rest: table}); len(c.rest) >= elf.Sym32Size; {
		s := symbol{linkName: textAt(names, c.fixed(4), maxName), address: c.fixed(4), size: c.fixed(4)}
		info := c.take(4)[0]
		if elf.ST_BIND(info) == elf.STB_LOCAL {
			s.file = file
		}
		switch kind := elf.ST_TYPE(info); {
		case kind == elf.STT_FILE:
			file = s.linkName
		case kind == elf.STT_OBJECT && s.size > 0:
			objects = append(objects, s)
		case kind == elf.STT_FUNC:
			s.address &^= 1 // which marks Thumb code
			f.functions = append(f.functions, s)
		}
	}
	return objects, nil
}

// textAt returns a string table's entry, or "" for one that is missing or too long.
func textAt(table string, offset uint32, limit int) string {
	rest := table[min(uint64(offset), uint64(len(table))):]
	return rest[:max(0, strings.IndexByte(rest[:min(len(rest), limit)], 0))]
}

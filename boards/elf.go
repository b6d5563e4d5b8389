package boards

import (
	"encoding/binary"
	"slices"
)

// The little of ELF that firmware needs is read here, since debug/elf brings
// DWARF and two decompressors into the binary.
const (
	elfMagic = "\x7fELF"

	elfHeaderSize  = 52
	elfSegmentSize = 32
	elfSectionSize = 40
	maxELFSegments = 256

	elfRelocatable = 1
	elfExecutable  = 2

	machineARM = 40
	machineAVR = 83

	segmentLoad        = 1
	segmentInterpreter = 3

	sectionNull          = 0
	sectionNote          = 7
	sectionNoBits        = 8
	sectionARMAttributes = 0x70000003
	sectionIsAllocated   = 2
)

type elfSegment struct {
	kind, loadAddress uint32
	inFile            Span
}

type elfSection struct {
	kind, flags, address uint32
	inFile               Span
}

// elfFile is a 32-bit, little-endian executable whose sections and loaded
// segments all lie within its bytes.
type elfFile struct {
	bytes    []byte
	flags    uint32
	segments []elfSegment
	sections []elfSection
}

func le16(data []byte, offset int) uint32 { return uint32(binary.LittleEndian.Uint16(data[offset:])) }
func le32(data []byte, offset int) uint32 { return binary.LittleEndian.Uint32(data[offset:]) }

func damagedELF(why string) error {
	return fault(rebuild, "the ELF file is damaged or cut short: %s", why)
}

func (b Board) parseELF(file []byte) ([]piece, error) {
	if err := b.checkELFHeader(file); err != nil {
		return nil, err
	}
	elf, err := readFirmwareELF(file)
	if err != nil {
		return nil, err
	}
	if err := b.Chip.checkBuild(elf.build()); err != nil {
		return nil, err
	}
	return elf.boundedPieces()
}

func readFirmwareELF(file []byte) (elfFile, error) {
	elf, err := readELF(file)
	if err == nil && slices.ContainsFunc(elf.segments, func(s elfSegment) bool { return s.kind == segmentInterpreter }) {
		err = fault(useBuildOutput+" for this board", "the ELF file is a program for an operating system, not firmware")
	}
	return elf, err
}

func (e elfFile) boundedPieces() ([]piece, error) {
	pieces, err := e.pieces()
	// Many sections could each claim the whole file, and so make gigabytes of it.
	room := len(e.bytes)
	for _, piece := range pieces {
		if room -= len(piece.Data); room < 0 {
			return nil, damagedELF("its parts claim more bytes than it has")
		}
	}
	return pieces, err
}

func (b Board) checkELFHeader(file []byte) error {
	if len(file) < elfHeaderSize {
		return damagedELF("it ends in its header")
	}
	const crossCompile = "build it with this board's own compiler"
	want := uint32(machineARM)
	if b.Chip.IsAVR() {
		want = machineAVR
	}
	switch class, order, kind, machine := file[4], file[5], le16(file, 16), le16(file, 18); {
	case class == 2:
		return fault(crossCompile, "the ELF file is a 64-bit program for a computer, not firmware for the %s", b.Chip.Name)
	case order == 2:
		return fault(crossCompile, "the ELF file is for a big-endian processor, which the %s is not", b.Chip.Name)
	case class != 1 || order != 1:
		return damagedELF("its header gives no known word size and byte order")
	case machine != want:
		return fault(crossCompile, "the ELF file is for %s, and the %s's core is %s", machineName(machine), b.Chip.Name, b.Chip.Core)
	case kind == elfRelocatable:
		return fault("link it, and flash the result", "the ELF file is an object file, not a linked program")
	case kind != elfExecutable:
		return fault(crossCompile, "the ELF file is a program or library for an operating system, not firmware")
	}
	return nil
}

func machineName(machine uint32) string {
	switch machine {
	case 3:
		return "x86"
	case machineARM:
		return "ARM"
	case machineAVR:
		return "AVR"
	case 94:
		return "Xtensa"
	case 243:
		return "RISC-V"
	}
	return "another architecture"
}

func readELF(file []byte) (elfFile, error) {
	elf, whole := elfFile{bytes: file, flags: le32(file, 36)}, Span{0, uint32(len(file))}
	segments, sections := Span{le32(file, 28), le16(file, 44) * elfSegmentSize}, Span{le32(file, 32), le16(file, 48) * elfSectionSize}
	switch {
	case !whole.Contains(segments) || !whole.Contains(sections):
		return elf, damagedELF("its tables lie past its end")
	case segments.Size > 0 && le16(file, 42) != elfSegmentSize, sections.Size > 0 && le16(file, 46) != elfSectionSize:
		return elf, damagedELF("its tables have entries of the wrong size")
	case segments.Size > maxELFSegments*elfSegmentSize:
		return elf, fault(rebuild, "the ELF file has more than the limit of %d segments", maxELFSegments)
	}
	for entry := range slices.Chunk(elf.content(segments), elfSegmentSize) {
		segment := elfSegment{kind: le32(entry, 0), loadAddress: le32(entry, 12), inFile: Span{le32(entry, 4), le32(entry, 16)}}
		if segment.inFile.Size == 0 {
			continue
		}
		if !whole.Contains(segment.inFile) {
			return elf, damagedELF("a segment lies past its end")
		}
		elf.segments = append(elf.segments, segment)
	}
	for entry := range slices.Chunk(elf.content(sections), elfSectionSize) {
		section := elfSection{kind: le32(entry, 4), flags: le32(entry, 8), address: le32(entry, 12), inFile: Span{le32(entry, 16), le32(entry, 20)}}
		if section.kind == sectionNull || section.kind == sectionNoBits || section.inFile.Size == 0 {
			section.inFile = Span{}
		}
		if !whole.Contains(section.inFile) {
			return elf, damagedELF("a section lies past its end")
		}
		elf.sections = append(elf.sections, section)
	}
	return elf, nil
}

func (e elfFile) content(inFile Span) []byte { return e.bytes[inFile.Start:inFile.End()] }

// pieces goes by sections, as objcopy does: a segment may also hold the file's
// own headers, and padding.
func (e elfFile) pieces() ([]piece, error) {
	if len(e.sections) == 0 {
		return e.segmentPieces()
	}
	var pieces []piece
	for number, section := range e.sections {
		if section.flags&sectionIsAllocated != 0 && section.inFile.Size > 0 {
			pieces = append(pieces, piece{Segment{e.loadAddress(section), e.content(section.inFile)}, number})
		}
	}
	return pieces, nil
}

func (e elfFile) loadAddress(section elfSection) uint32 {
	for _, segment := range e.segments {
		if segment.kind == segmentLoad && segment.inFile.Contains(section.inFile) {
			return segment.loadAddress + section.inFile.Start - segment.inFile.Start
		}
	}
	return section.address
}

// segmentPieces reads a file whose section table was stripped.
func (e elfFile) segmentPieces() ([]piece, error) {
	var pieces []piece
	for number, segment := range e.segments {
		if segment.kind != segmentLoad {
			continue
		}
		if segment.inFile.Start < elfHeaderSize {
			return nil, fault("flash it as it was before it was stripped", "the ELF file has no sections, and nothing else tells its program from its headers")
		}
		pieces = append(pieces, piece{Segment{segment.loadAddress, e.content(segment.inFile)}, number})
	}
	return pieces, nil
}

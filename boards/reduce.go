package boards

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// A reduced file is this magic, its format number and a letter for the format of
// the original. Fields follow, each with its length before it: for an ELF file its
// header, AVR note and ARM attributes, and then each piece, which starts with its
// address and origin. Numbers have 32 bits and are little-endian.
const (
	reducedMagic   = "\x7fECR"
	reducedVersion = 1
	reducedHeader  = len(reducedMagic) + 2
	pieceHeader    = 8
)

// Reduce returns what is worth sending of a firmware file, with no board at hand:
// its loadable bytes, and what the checks read. On any board, [Board.Load] makes
// the same of both. A raw binary is returned as it is.
//
// image is the loadable bytes before a board has left any out, with a raw binary
// at address 0. The error is an [*Error], for a file that no board would take.
func Reduce(file []byte) (reduced []byte, image Image, err error) {
	format, err := formatOf(file, false)
	var fields [][]byte
	var pieces []piece
	switch {
	case err != nil:
	case bytes.HasPrefix(file, []byte(reducedMagic)):
		return file, Image{}, nil
	case format == formatRaw:
		return file, Image{[]Segment{{Data: file}}}, nil
	case format == formatELF && !isFirmwareHeader(file):
		// The refusal names the board's chip, and needs no more than this.
		return file[:min(len(file), elfHeaderSize)], Image{}, nil
	case format == formatELF:
		fields, pieces, err = reduceELF(file)
	default:
		pieces, err = parseText(file, format)
	}
	if err != nil && mayStartProgram(file) {
		return file, Image{}, nil
	} else if err != nil {
		return nil, Image{}, err
	}
	reduced = append([]byte(reducedMagic), reducedVersion, format[0])
	for _, field := range fields {
		reduced = append(binary.LittleEndian.AppendUint32(reduced, uint32(len(field))), field...)
	}
	pieces = join(pieces)
	for _, p := range pieces {
		for _, number := range []uint32{uint32(pieceHeader + len(p.Data)), p.Address, uint32(p.origin)} {
			reduced = binary.LittleEndian.AppendUint32(reduced, number)
		}
		reduced = append(reduced, p.Data...)
	}
	image, _ = assemble(pieces, "", Span{Size: 1<<32 - 1}) // the board judges overlaps
	if len(reduced) > MaxImageFile {
		return file, image, nil
	}
	return reduced, image, nil
}

// mayStartProgram is for a file that passes for bad text, and that a chip from a
// user's catalogue may yet know by its vector table.
func mayStartProgram(file []byte) bool {
	_, err := formatOf(file, true)
	text := plaintext.Clean(file)
	return err == nil && !bytes.HasPrefix(file, []byte(elfMagic)) && !isText(text[:min(len(text), 16)])
}

func isFirmwareHeader(file []byte) bool {
	return len(file) >= elfHeaderSize && file[4] == 1 && file[5] == 1 && le16(file, 16) == elfExecutable &&
		(le16(file, 18) == machineARM || le16(file, 18) == machineAVR)
}

func reduceELF(file []byte) (fields [][]byte, pieces []piece, err error) {
	elf, err := readFirmwareELF(file)
	if err != nil {
		return nil, nil, err
	}
	// The tables' places change with the debug data, and would change the hash.
	header := make([]byte, elfHeaderSize)
	copy(header, file[:20])
	binary.LittleEndian.PutUint32(header[36:], elf.flags)
	build := elf.build()
	pieces, err = elf.boundedPieces()
	return [][]byte{header, build.avrNote, build.armList}, pieces, err
}

// join makes one of pieces that touch. Those that overlap or run past the address
// space stay apart and keep their origins, for assemble to judge and name.
func join(pieces []piece) (joined []piece) {
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return len(p.Data) == 0 })
	sorting.SortStable(pieces, func(a, b piece) int { return cmp.Compare(a.Address, b.Address) })
	var reached uint64
	mayGrow := false
	for i, next := range pieces {
		start, end := uint64(next.Address), next.Span().End()
		apart := start < reached || end > 1<<32 || i+1 < len(pieces) && uint64(pieces[i+1].Address) < end
		switch {
		case apart:
			joined = append(joined, next)
		case mayGrow && start == reached:
			joined[len(joined)-1].Data = append(joined[len(joined)-1].Data, next.Data...)
		default:
			joined = append(joined, piece{Segment: Segment{next.Address, slices.Clone(next.Data)}})
		}
		reached, mayGrow = max(reached, end), !apart
	}
	return joined
}

func damagedReduced() error { return fault(rebuild, "the reduced file is damaged or cut short") }

func reducedFormat(file []byte) (string, error) {
	if len(file) < reducedHeader {
		return "", damagedReduced()
	}
	if version := file[len(reducedMagic)]; version != reducedVersion {
		return "", fault("upgrade edgeclaw on the device", "the reduced file has format %d, and this edgeclaw reads %d", version, reducedVersion)
	}
	for _, format := range []string{formatHex, formatSRecord, formatELF} {
		if file[reducedHeader-1] == format[0] {
			return format, nil
		}
	}
	return "", damagedReduced()
}

func (b Board) parseReduced(file []byte, format string) (pieces []piece, err error) {
	rest, whole := file[reducedHeader:], true
	field := func() (content []byte) {
		if whole = whole && len(rest) >= 4 && le32(rest, 0) <= uint32(len(rest)-4); whole {
			content, rest = rest[4:][:le32(rest, 0)], rest[4:][le32(rest, 0):]
		}
		return content
	}
	if format == formatELF {
		header, note, list := field(), field(), field()
		if !whole {
			return nil, damagedReduced()
		}
		if err := b.checkELFHeader(header); err != nil {
			return nil, err
		}
		if err := b.Chip.checkBuild(elfBuild{le32(header, 36), note, list}); err != nil {
			return nil, err
		}
	}
	for len(rest) > 0 {
		content := field()
		if len(content) < pieceHeader {
			return nil, damagedReduced()
		}
		if len(pieces) == maxRecords {
			return nil, tooManyRecords()
		}
		pieces = append(pieces, piece{Segment{le32(content, 0), content[pieceHeader:]}, int(le32(content, 4))})
	}
	return pieces, nil
}

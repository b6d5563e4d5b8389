package boards

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// Intel HEX record types.
const (
	hexData = iota
	hexEnd
	hexSegmentBase
	hexSegmentStart
	hexLinearBase
	hexLinearStart
)

// ParseImage reads a firmware file in Intel HEX. Its error is an [*Error].
func ParseImage(file []byte) (Image, error) {
	if len(file) > MaxImageFile {
		return Image{}, fault("check that it is a firmware file", "the file has %d bytes, and the limit is %d", len(file), MaxImageFile)
	}
	return parseIntelHex(plaintext.Clean(file))
}

// recordLines yields a text image's lines with their numbers, without blank
// lines and comments.
func recordLines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for line := range bytes.Lines(text) {
			number++
			line = bytes.TrimSpace(line)
			skip := len(line) == 0 || line[0] == '#' || line[0] == ';' || bytes.HasPrefix(line, []byte("//"))
			if !skip && !yield(number, line) {
				return
			}
		}
	}
}

func parseIntelHex(text []byte) (Image, error) {
	var (
		pieces    []piece
		base      uint32
		segmented bool
		endLine   int
	)
	for number, line := range recordLines(text) {
		kind, offset, data, err := parseHexRecord(line)
		switch {
		case err != nil:
			return Image{}, fault(rebuild, "line %d: %v", number, err)
		case endLine != 0 && kind != hexEnd:
			return Image{}, fault("if two files were joined, flash one of them; otherwise "+rebuild,
				"line %d: a record follows the end record on line %d", number, endLine)
		}
		switch kind {
		case hexData:
			// Only under a segment base does the offset wrap at 64 KiB.
			if room := 1<<16 - int(offset); segmented && len(data) > room {
				pieces = append(pieces, piece{Segment{base, data[room:]}, number})
				data = data[:room]
			}
			pieces = append(pieces, piece{Segment{base + uint32(offset), data}, number})
		case hexEnd:
			endLine = number
		case hexSegmentBase:
			base, segmented = uint32(binary.BigEndian.Uint16(data))<<4, true
		case hexLinearBase:
			base, segmented = uint32(binary.BigEndian.Uint16(data))<<16, false
		}
	}
	if endLine == 0 && len(pieces) > 0 {
		return Image{}, fault(rebuild, "the file has no end record (:00000001FF), so it was probably cut short")
	}
	return assemble(pieces)
}

func parseHexRecord(line []byte) (kind byte, offset uint16, data []byte, err error) {
	const framing = 5 // count, offset, type and checksum
	digits, ok := bytes.CutPrefix(line, []byte(":"))
	if !ok {
		return 0, 0, nil, fmt.Errorf("%s is not an Intel HEX record, which starts with a colon", names.Quote(string(line)))
	}
	record, err := decodeDigits(digits)
	if err != nil {
		return 0, 0, nil, err
	}
	if len(record) < framing {
		return 0, 0, nil, fmt.Errorf("the record is cut short at %d bytes", len(record))
	}
	if int(record[0]) != len(record)-framing {
		return 0, 0, nil, fmt.Errorf("the record says it has %d data bytes, and has %d", record[0], len(record)-framing)
	}
	body, checksum := record[:len(record)-1], record[len(record)-1]
	if want := -sum(body); checksum != want {
		return 0, 0, nil, fmt.Errorf("bad checksum: it is %02X, and the record's bytes give %02X", checksum, want)
	}
	kind, data = body[3], body[4:]
	sizes := [...]int{hexData: len(data), hexEnd: 0, hexSegmentBase: 2, hexSegmentStart: 4, hexLinearBase: 2, hexLinearStart: 4}
	if int(kind) >= len(sizes) {
		return 0, 0, nil, fmt.Errorf("Intel HEX has no record type %02X", kind) //nolint:staticcheck // a proper name
	}
	if len(data) != sizes[kind] {
		return 0, 0, nil, fmt.Errorf("a record of type %02X has %d data bytes, not %d", kind, sizes[kind], len(data))
	}
	return kind, binary.BigEndian.Uint16(body[1:]), data, nil
}

func decodeDigits(digits []byte) ([]byte, error) {
	if i := bytes.IndexFunc(digits, func(r rune) bool { return !bytes.ContainsRune([]byte("0123456789ABCDEFabcdef"), r) }); i >= 0 {
		return nil, fmt.Errorf("%q is not a hexadecimal digit", bytes.Runes(digits[i:min(i+4, len(digits))])[0])
	}
	if len(digits)%2 != 0 {
		return nil, fmt.Errorf("the record is cut short, at an odd number of digits (%d)", len(digits))
	}
	return hex.AppendDecode(nil, digits)
}

func sum(data []byte) (total byte) {
	for _, b := range data {
		total += b
	}
	return total
}

// IntelHex writes the image as an Intel HEX file.
func (m Image) IntelHex() []byte {
	var text []byte
	record := func(kind byte, offset uint32, data []byte) {
		body := slices.Concat([]byte{byte(len(data)), byte(offset >> 8), byte(offset), kind}, data)
		text = fmt.Appendf(text, ":%X%02X\n", body, -sum(body))
	}
	var upper uint32
	for _, segment := range m.Segments {
		for address, data := segment.Address, segment.Data; len(data) > 0; {
			if address>>16 != upper {
				upper = address >> 16
				record(hexLinearBase, 0, binary.BigEndian.AppendUint16(nil, uint16(upper)))
			}
			size := min(len(data), int(16-address%16))
			record(hexData, address, data[:size])
			address, data = address+uint32(size), data[size:]
		}
	}
	record(hexEnd, 0, nil)
	return text
}

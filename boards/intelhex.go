package boards

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/names"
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

func parseIntelHex(text []byte) ([]piece, error) {
	pieces := roomForRecords(text)
	var (
		base      uint32
		segmented bool
		endLine   int
	)
	for number, line := range recordLines(text) {
		kind, offset, data, err := parseHexRecord(line)
		switch {
		case err != nil:
			return nil, fault(rebuild, "line %d: %v", number, err)
		case endLine != 0 && kind != hexEnd:
			return nil, fault(unjoin, "line %d: a record follows the end record on line %d", number, endLine)
		case len(pieces) >= maxRecords:
			return nil, tooManyRecords()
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
		return nil, fault(rebuild, "the file has no end record (:00000001FF), so it was probably cut short")
	}
	return pieces, nil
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

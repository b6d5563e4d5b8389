package boards

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

func parseSRecords(text []byte) ([]piece, error) {
	pieces := roomForRecords(text)
	var (
		endLine int
		// counted holds while a count record vouches for every data record so far.
		counted bool
	)
	for number, line := range recordLines(text) {
		kind, address, data, err := parseSRecord(line)
		switch {
		case err != nil:
			return nil, fault(rebuild, "line %d: %v", number, err)
		case endLine != 0 && kind < 7:
			return nil, fault(unjoin, "line %d: a record follows the end record on line %d", number, endLine)
		case len(pieces) >= maxRecords:
			return nil, tooManyRecords()
		}
		switch kind {
		case 0:
			if len(pieces) > 0 {
				return nil, fault(unjoin, "line %d: a header record follows data", number)
			}
		case 1, 2, 3:
			pieces, counted = append(pieces, piece{Segment{address, data}, number}), false
		case 5, 6:
			if int(address) != len(pieces) {
				return nil, fault(rebuild, "line %d: the file says it has %d data records, and has %d", number, address, len(pieces))
			}
			counted = true
		default:
			endLine = number
		}
	}
	// srec_cat writes a count and no end record when it knows no start address.
	if endLine == 0 && !counted && len(pieces) > 0 {
		return nil, fault(rebuild, "the file has no end record (S7, S8 or S9) and no count (S5 or S6), so it was probably cut short")
	}
	return pieces, nil
}

func parseSRecord(line []byte) (kind byte, address uint32, data []byte, err error) {
	if len(line) < 2 || line[0] != 'S' && line[0] != 's' || line[1] < '0' || line[1] > '9' {
		return 0, 0, nil, fmt.Errorf("%s is not an S-record, which starts with S and a digit", names.Quote(string(line)))
	}
	kind = line[1] - '0'
	addressSize := [...]int{0: 2, 1: 2, 2: 3, 3: 4, 5: 2, 6: 3, 7: 4, 8: 3, 9: 2}[kind]
	if addressSize == 0 {
		return 0, 0, nil, fmt.Errorf("there is no record type S%d", kind)
	}
	record, err := decodeDigits(line[2:])
	if err != nil {
		return 0, 0, nil, err
	}
	if len(record) < 1+addressSize+1 {
		return 0, 0, nil, fmt.Errorf("the record is cut short at %d bytes", len(record))
	}
	if int(record[0]) != len(record)-1 {
		return 0, 0, nil, fmt.Errorf("the record says it has %d bytes, and has %d", record[0], len(record)-1)
	}
	body, checksum := record[:len(record)-1], record[len(record)-1]
	if want := ^sum(body); checksum != want {
		return 0, 0, nil, fmt.Errorf("bad checksum: it is %02X, and the record's bytes give %02X", checksum, want)
	}
	for _, b := range body[1 : 1+addressSize] {
		address = address<<8 | uint32(b)
	}
	data = body[1+addressSize:]
	// No checksum covers the type, so this is what notices a damaged one.
	if kind > 3 && len(data) > 0 {
		return 0, 0, nil, fmt.Errorf("a record of type S%d holds no data, and this has %d bytes", kind, len(data))
	}
	return kind, address, data, nil
}

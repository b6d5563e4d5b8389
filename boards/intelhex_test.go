package boards

import (
	"reflect"
	"testing"
)

func TestABadHexFileIsRefusedWithItsCause(t *testing.T) {
	const first, end = ":020000000102FB\n", ":00000001FF\n"
	for text, cause := range map[string]string{
		"\n:020000000102FA\n" + end:       "line 2: bad checksum: it is FA, and the record's bytes give FB",
		first + ":020001000304F6\n" + end: "lines 1 and 2 overlap at address 0x1",
		first:                             "no end record",
		first + ":0200":                   "line 2: the record is cut short",
		first + ":020":                    "odd number of digits",
		":030000000102FA\n" + end:         "says it has 3 data bytes, and has 2",
		":02000000O102FB\n" + end:         `'O' is not a hexadecimal digit`,
		":00000006FA\n" + end:             "no record type 06",
		":0100000401FA\n" + end:           "type 04 has 2 data bytes, not 1",
		first + end + first:               "follows the end record on line 2",
		first + "void setup() {}\n":       "line 2: \"void setup() {}\" is not an Intel HEX record",
		end:                               "holds no data",
		":02000004FFFFFC\n:02FFFF000102FD\n" + end: "past the end of the address space",
	} {
		_, err := parse([]byte(text))
		wantFault(t, err, cause)
	}
	_, err := parse(make([]byte, MaxImageFile+1))
	wantFault(t, err, "the limit is")
}

func TestAddressRecords(t *testing.T) {
	for text, want := range map[string][]Segment{
		":020000040800F2\n:02FFFF000102FD\n:0400000508000000EF\n": {{0x0800ffff, []byte{1, 2}}},
		":020000021000EC\n:02FFFF000102FD\n:0400000300000000F9\n": {{0x10000, []byte{2}}, {0x1ffff, []byte{1}}},
	} {
		if image, err := parse([]byte(text + ":00000001FF")); err != nil || !reflect.DeepEqual(image.Segments, want) {
			t.Errorf("%q gave %x, %v", text, image, err)
		}
	}
}

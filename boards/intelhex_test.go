package boards

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func wantFault(t *testing.T, err error, cause string) {
	t.Helper()
	if fault, ok := errors.AsType[*Error](err); !ok || !strings.Contains(fault.Cause, cause) || fault.Fix == "" {
		t.Errorf("got %v, want %q and a fix", err, cause)
	}
}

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
		_, err := ParseImage([]byte(text))
		wantFault(t, err, cause)
	}
	_, err := ParseImage(make([]byte, MaxImageFile+1))
	wantFault(t, err, "the limit is")
}

func TestAddressRecords(t *testing.T) {
	for text, want := range map[string][]Segment{
		":020000040800F2\n:02FFFF000102FD\n:0400000508000000EF\n": {{0x0800ffff, []byte{1, 2}}},
		":020000021000EC\n:02FFFF000102FD\n:0400000300000000F9\n": {{0x10000, []byte{2}}, {0x1ffff, []byte{1}}},
	} {
		if image, err := ParseImage([]byte(text + ":00000001FF")); err != nil || !reflect.DeepEqual(image.Segments, want) {
			t.Errorf("%q gave %x, %v", text, image, err)
		}
	}
}

func randomImage(random *rand.Rand, limit uint32) (image Image) {
	for address := random.Uint32N(limit / 2); len(image.Segments) < 5 && address+300 < limit; {
		data := make([]byte, 1+random.IntN(300))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		image.Segments = append(image.Segments, Segment{address, data})
		address += uint32(len(data)) + 1 + random.Uint32N(limit/8)
	}
	return image
}

func TestHowAHexFileWasSavedMakesNoDifference(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		want := randomImage(random, 1<<16)
		records := strings.Fields(string(want.IntelHex()))
		random.Shuffle(len(records)-1, func(i, j int) { records[i], records[j] = records[j], records[i] })
		text, end := pick("", "\ufeff"), pick("\n", "\r\n", "\r")
		for _, record := range records {
			text += pick(record, strings.ToLower(record)) + pick("", " ", end) + end
		}
		if got, err := ParseImage([]byte(text)); err != nil || !reflect.DeepEqual(got, want) || got.Hash() != want.Hash() {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestOneChangedDigitIsAlwaysNoticed(t *testing.T) {
	text := randomImage(rand.New(rand.NewPCG(1, 0)), 1<<24).IntelHex()
	for i, digit := range text {
		if digit == ':' || digit == '\n' {
			continue
		}
		damaged := slices.Clone(text)
		damaged[i] = "01"[bytes.Count([]byte{digit}, []byte("0"))]
		if _, err := ParseImage(damaged); err == nil {
			t.Fatalf("a change at %d went unnoticed", i)
		}
	}
}

func FuzzParseImage(f *testing.F) {
	f.Add(randomImage(rand.New(rand.NewPCG(1, 0)), 1<<24).IntelHex())
	f.Add([]byte(":020000021000EC\n:02FFFF000102FD\n:00000001FF"))
	f.Fuzz(func(t *testing.T, file []byte) {
		image, err := ParseImage(file)
		if err != nil {
			wantFault(t, err, "")
		} else if again, err := ParseImage(image.IntelHex()); err != nil || !reflect.DeepEqual(again, image) {
			t.Errorf("written and read again, %x is %x, %v", image, again, err)
		}
	})
}

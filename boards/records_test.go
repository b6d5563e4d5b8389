package boards

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

// sRecords writes S3 records, and an end record.
func sRecords(image Image) (text []byte) {
	for _, segment := range image.Segments {
		for i := 0; i < len(segment.Data); i += 16 {
			data := segment.Data[i:min(i+16, len(segment.Data))]
			body := append(binary.BigEndian.AppendUint32([]byte{byte(len(data) + 5)}, segment.Address+uint32(i)), data...)
			text = fmt.Appendf(text, "S3%X%02X\n", body, ^sum(body))
		}
	}
	return append(text, "S70500000000FA\n"...)
}

func TestABadSRecordFileIsRefusedWithItsCause(t *testing.T) {
	const header, first, end = "S0030000FC\n", "S10500000102F7\n", "S9030000FC\n"
	for text, cause := range map[string]string{
		"\nS10500000102F6\n" + end:       "line 2: bad checksum: it is F6, and the record's bytes give F7",
		first + "S10500010304F2\n" + end: "lines 1 and 2 overlap at address 0x1",
		first:                            "probably cut short",
		first + "S10500":                 "line 2: the record is cut short",
		first + "S1050":                  "odd number of digits",
		"S10600000102F6\n" + end:         "says it has 6 bytes, and has 5",
		first + "S5030002FA\n" + end:     "line 2: the file says it has 2 data records, and has 1",
		first + "S4030000FC\n":           "no record type S4",
		first + "S90500000102F7\n":       "S9 holds no data",
		first + end + first:              "follows the end record on line 2",
		first + "S5030001FB\n" + header:  "line 3: a header record follows data",
		first + ":00000001FF\n":          "line 2: \":00000001FF\" is not an S-record",
		header + end:                     "holds no data",
		"S307FFFFFFFF0102F9\n" + end:     "past the end of the address space",
	} {
		_, err := parse([]byte(text))
		wantFault(t, err, cause)
	}
}

func TestTooManyRecordsAreRefused(t *testing.T) {
	for _, record := range []string{":0000000000\n", "S1030000FC\n"} {
		_, err := parse(bytes.Repeat([]byte(record), maxRecords+1))
		wantFault(t, err, "more than the limit")
	}
}

func TestHowATextImageWasSavedMakesNoDifference(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		want := randomImage(random, 1<<16)
		records := strings.Fields(pick(string(want.IntelHex()), string(sRecords(want))))
		records = append([]string{pick(records[:len(records)-1]...)}, records...) // one of them twice
		random.Shuffle(len(records)-1, func(i, j int) { records[i], records[j] = records[j], records[i] })
		end := pick("\n", "\r\n", "\r")
		text := pick("", end, "# built today"+end)
		for _, record := range records {
			text += pick("", "\t") + pick(record, strings.ToLower(record)) + pick("", " ", end) + end
		}
		wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
		got, err := parse([]byte(pick(text, "\ufeff"+text, text+"\x1a", string(wide))))
		if err != nil || got.Hash() != want.Hash() {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestADamagedTextImageIsNeverTakenForFirmware(t *testing.T) {
	image := randomImage(rand.New(rand.NewPCG(1, 0)), 1<<9)
	for _, text := range [][]byte{image.IntelHex(), sRecords(image)} {
		for i, was := range text {
			for _, now := range []byte{'0', '1', 'x', 0, 0xc3} {
				damaged := slices.Clone(text)
				damaged[i] = now
				isSRecordType := i > 0 && text[i-1] == 'S' // which no checksum covers
				if _, err := parse(damaged); err == nil && now != was && !isSRecordType && i < len(text)-1 {
					t.Fatalf("%q for the %q at %d went unnoticed", now, was, i)
				}
			}
			if _, err := parse(text[:i]); err == nil && i < len(text)-1 {
				t.Fatalf("a cut at %d went unnoticed", i)
			}
		}
	}
}

// wantAsSrecCatReads compares addresses as well as bytes: filled first with one
// value and then with another, a gap cannot pass for data.
func wantAsSrecCatReads(t *testing.T, got Image, path, format string) {
	t.Helper()
	start := got.Segments[0].Address
	for _, fill := range []byte{0x00, 0xff} {
		want := srecCat(t, "(", path, format, "-fill", fmt.Sprint(fill), "-over", path, format, ")",
			"-offset", fmt.Sprint(-int64(start)), "-o", "out", "-binary")
		memory := bytes.Repeat([]byte{fill}, int(got.Segments[len(got.Segments)-1].Span().End())-int(start))
		if got.Overlay(start, memory); !bytes.Equal(memory, want) {
			t.Errorf("%s differs from what srec_cat reads", path)
		}
	}
}

func TestEveryHexFileOfTheArduinoCoreReadsAsInSrecCat(t *testing.T) {
	core, compared := avr.Core(t), 0
	program := testenv.Program(t, "srec_cat", "srecord")
	testenv.Must(t, fs.WalkDir(os.DirFS(core), ".", func(name string, _ fs.DirEntry, err error) error {
		if path := filepath.Join(core, name); filepath.Ext(name) == ".hex" {
			image, err := parse(testenv.Read(t, path))
			if complaint, refusal := exec.Command(program, path, "-intel", "-o", os.DevNull).CombinedOutput(); refusal != nil {
				t.Logf("%s", complaint)
				wantFault(t, err, "with different bytes")
			} else {
				testenv.Must(t, err)
				wantAsSrecCatReads(t, image, path, "-intel")
				compared++
			}
		}
		return err
	}))
	if compared < 10 {
		t.Errorf("only %d files were compared", compared)
	}
}

func TestEveryRecordTypeThatSrecCatWrites(t *testing.T) {
	const start = "-execution-start-address=0x1234"
	seen := map[string]bool{}
	for _, test := range []struct {
		address uint32
		size    int
		options string
	}{
		{0x100, 999, "-intel -address-length=2"},
		{0x1ff01, 999, "-intel -address-length=3 " + start},
		{0x0800ff01, 999, "-intel -address-length=4 -output-block-size=255 " + start},
		{0x0800ff01, 99, "-intel -output-block-size=1 -line-termination=crlf"},
		{0x100, 999, "-motorola"},
		{0x100, 999, "-motorola -address-length=2 -disable=data-count " + start},
		{0xff01, 999, "-motorola -address-length=3 " + start},
		{0x0800ff01, 999, "-motorola -address-length=4 -output-block-size=250 " + start},
		{0, 70000, "-motorola -output-block-size=1"},
	} {
		t.Run(test.options, func(t *testing.T) {
			data := randomBytes(rand.New(rand.NewPCG(1, 0)), test.size)
			input := []string{testenv.Write(t, t.TempDir(), "in", data), "-binary", "-offset", fmt.Sprint(test.address), "-exclude"}
			input = append(input, fmt.Sprint(test.address+40), fmt.Sprint(test.address+43), "-o", "out")
			text := srecCat(t, append(input, strings.Fields(test.options)...)...)
			wantImage(t, load(t, roomy(), text).Image, Image{[]Segment{{test.address, data[:40]}, {test.address + 43, data[43:]}}})
			for line := range strings.Lines(string(text)) {
				if line[0] == ':' {
					line = line[7:]
				}
				seen[line[:2]] = true
			}
		})
	}
	for kind := range strings.FieldsSeq("00 01 02 03 04 05 S0 S1 S2 S3 S5 S6 S7 S8 S9") {
		if len(seen) > 0 && !seen[kind] {
			t.Errorf("no file had a record of type %s", kind)
		}
	}
}

func fuzzRecords(f *testing.F, parser func([]byte) ([]piece, error), write func(Image) []byte) {
	f.Add(write(randomImage(rand.New(rand.NewPCG(1, 0)), 1<<18)))
	f.Fuzz(func(t *testing.T, text []byte) {
		var image Image
		pieces, err := parser(text)
		if err == nil {
			image, err = assemble(pieces, "line", Span{})
		}
		if err != nil {
			wantFault(t, err, "")
			return
		}
		pieces, _ = parser(write(image))
		again, _ := assemble(pieces, "line", Span{})
		wantImage(t, again, image)
	})
}

func FuzzIntelHex(f *testing.F) {
	f.Add([]byte(":020000021000EC\n:02FFFF000102FD\n:00000001FF"))
	fuzzRecords(f, parseIntelHex, Image.IntelHex)
}

func FuzzSRecords(f *testing.F) {
	f.Add([]byte("S0030000FC\nS10500000102F7\nS5030001FB\n"))
	fuzzRecords(f, parseSRecords, sRecords)
}

func BenchmarkLoadTwoMiBOfHex(b *testing.B) {
	text := imageAt(0x08000000, randomBytes(rand.New(rand.NewPCG(1, 0)), 2<<20)).IntelHex()
	nucleo := board(b, "nucleo-h743zi")
	b.ReportAllocs()
	for b.Loop() {
		_, err := nucleo.Load(text, nil)
		testenv.Must(b, err)
	}
}

package svd

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func zipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer takes it all
	w.Close()
	return packed.String()
}

func TestHoweverItWasSavedAFileReadsTheSame(t *testing.T) {
	text := sample(t)
	wide := func(order binary.ByteOrder) string {
		encoded, _ := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+strings.Replace(text, "utf-8", "UTF-16", 1))))
		return string(encoded)
	}
	want := find(t, "TIMER1.CTRL", load(t, text))
	if want.description != "How it counts, in µs" {
		t.Errorf("got %q", want.description)
	}
	for name, variant := range map[string]string{
		"gzip":               zipped(text),
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\x1a",
		"blank lines":        "\n\n" + strings.ReplaceAll(text, "<", "\n<"),
		"UTF-16":             wide(binary.LittleEndian),
		"UTF-16, big-endian": zipped(wide(binary.BigEndian)),
		"Latin-1":            strings.NewReplacer("utf-8", "ISO-8859-1", "µ", "\xb5").Replace(text),
		"undeclared Latin-1": strings.ReplaceAll(text, "µ", "\xb5"),
		"letter case":        strings.NewReplacer("bitOffset", "BITOFFSET", "derivedFrom", "derivedfrom", "0x", "0X", "write-only", "Write-Only").Replace(text),
		"comments and CDATA": strings.Replace(text, "It runs", "<!-- so -->It <![CDATA[runs]]>", 1),
		"a bare ampersand":   strings.Replace(text, "TIMER0_IRQ", "R & D", 1),
	} {
		if got := find(t, "TIMER1.CTRL", load(t, variant)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatIsNoSVDIsRefused(t *testing.T) {
	text := sample(t)
	packed := zipped(text)
	for want, file := range map[string]string{
		"not XML":                 "",
		"ZIP":                     "PK\x03\x04",
		`starts with "<html>"`:    "<!DOCTYPE html><html>",
		"no peripheral":           "<device></device>",
		"cut short":               strings.TrimSuffix(text, "</device>\n"),
		"damaged: unexpected EOF": packed[:len(packed)/2],
		"checksum":                packed[:len(packed)-8] + "\x00\x00\x00\x00" + packed[len(packed)-4:],
		"line 3 closes":           strings.Replace(text, "</name>", "</nam>", 1),
		"big-endian":              strings.Replace(text, "little", "big", 1),
		"do not count bytes":      strings.Replace(text, "Bits>8", "Bits>16", 1),
		"nested more than 32":     "<device>" + strings.Repeat("<a>", 40),
		"longer than 1 MiB":       zipped("<device>" + strings.Repeat(" ", 2<<20)),
	} {
		_, err := Read(strings.NewReader(file))
		wantFault(t, err, want)
	}
}

func TestSweepOfGzipBombs(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it unpacks 64 MiB")
	}
	for want, part := range map[string]string{
		"larger than 64 MiB": "<a/>" + strings.Repeat(" ", 1<<19),
		"more than 500000":   strings.Repeat("<peripheral/>", 10_000),
	} {
		_, err := Read(strings.NewReader(zipped("<device>") + strings.Repeat(zipped(part), 2000)))
		wantFault(t, err, want)
	}
}

func TestTheSizeLimitCountsUnpackedBytes(t *testing.T) {
	input, err := openText(strings.NewReader(zipped(strings.Repeat(" ", 100))))
	testenv.Must(t, err)
	input.total = maxFile - 99
	_, err = input.Read(make([]byte, 100))
	wantFault(t, err, "larger than 64 MiB")
}

// survives checks what must hold for any file and any name.
func survives(t *testing.T, file []byte, name string) {
	device, err := Read(bytes.NewReader(file))
	var r Register
	if err == nil {
		r, err = Find(name, device)
	}
	if err != nil {
		wantFault(t, err, "")
		return
	}
	if size := r.Span.Size; size == 0 || size > 8 || size&(size-1) != 0 || r.Span.End() > 1<<32 {
		t.Errorf("%s is at %v", r.Name, r.Span)
	}
	for i, f := range r.Decode(bytes.Repeat([]byte{0xff}, 8)).Fields {
		if f.Value != 1<<r.fields[i].width-1 {
			t.Errorf("%s of all ones is %#x", f.Name, f.Value)
		}
	}
}

func TestAChangedDigitGivesARegisterOrAFault(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), sample(t)
	for range 150 {
		file := []byte(text)
		for i, letter := range file {
			if '0' <= letter && letter <= '9' && random.IntN(30) == 0 {
				file[i] = "0123456789x-"[random.IntN(12)]
			}
		}
		survives(t, file, []string{"TIMER1.SHADOW", "VALVEB.CH1.AT_HIGH", "VALVEA.FLAGS"}[random.IntN(3)])
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(sample(f)), "VALVEB.CH1.AT_HIGH")
	f.Add([]byte(zipped(withRegisters(""))), "good")
	f.Add([]byte(withRegisters(`<register derivedFrom="P.GOOD"><name>R%s</name><dim>2</dim><dimIncrement>4</dimIncrement>`+
		`<fields><field><name>F</name><bitRange>[3:1]</bitRange></field></fields></register>`)), "P.R1.F")
	f.Fuzz(survives)
}

package plaintext_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestCharsetsAgreeWithIconv(t *testing.T) {
	iconv := testenv.Program(t, "iconv", "libc-bin")
	// A byte to a line, so that iconv joins no accent to a letter.
	var lines []byte
	for b := 0x20; b <= 0xff; b++ {
		lines = append(lines, byte(b), '\n')
	}
	for name := range strings.FieldsSeq(`CP1250 CP1251 CP1252 CP1253 CP1254 CP1255 CP1256 CP1257 CP1258 WINDOWS-874
		ISO-8859-2 ISO-8859-5 ISO-8859-7 ISO-8859-15 KOI8-R KOI8-U`) {
		command := exec.Command(iconv, "-c", "-f", name, "-t", "UTF-8")
		command.Stdin = bytes.NewReader(lines)
		output, _ := command.Output() // its status is 1 if a byte has no meaning
		charset := plaintext.SingleByte(strings.ToLower(strings.ReplaceAll(name, "-", "")))
		got, want := strings.Split(charset.Decode(lines), "\n"), strings.Split(string(output), "\n")
		if len(got) != len(want) {
			t.Fatalf("%s: %d lines, and iconv has %d", name, len(got), len(want))
		}
		for i, character := range got[:len(got)-1] {
			b := rune(0x20 + i)
			meaningless := character == "\ufffd" || b >= 0x80 && b < 0xa0 && character == string(b)
			if character != want[i] && (want[i] != "" || !meaningless) {
				t.Errorf("%s: %#x is %+q, and iconv has %+q", name, b, character, want[i])
			}
		}
	}
}

func TestWindows1252GivesEveryByteBack(t *testing.T) {
	all := make([]byte, 256)
	for b := range all {
		all[b] = byte(b)
	}
	if data, missing := plaintext.Windows1252.Encode(plaintext.Windows1252.Decode(all)); missing != 0 || !bytes.Equal(data, all) {
		t.Errorf("got % x, and %q is missing", data, missing)
	}
	for _, lacked := range "→\u0080" {
		if _, missing := plaintext.Windows1252.Encode("a" + string(lacked)); missing != lacked {
			t.Errorf("%+q is missing, want %+q", missing, lacked)
		}
	}
}

func checkUTF16(t *testing.T, data []byte) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		want := string(utf16.Decode(units)) + strings.Repeat("\ufffd", len(data)%2)
		whole, _ := plaintext.Collect(plaintext.UTF16(data, order))
		streamed, err := io.ReadAll(iotest.HalfReader(plaintext.UTF16Reader(bufio.NewReaderSize(iotest.OneByteReader(bytes.NewReader(data)), 16), order)))
		if whole != want || string(streamed) != want || err != nil {
			t.Fatalf("% x, %v: got %+q, and streamed %+q, %v; want %+q", data, order, whole, streamed, err, want)
		}
	}
}

func TestUTF16IsReadAsTheStandardLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		data := make([]byte, random.IntN(40))
		for i := range data {
			data[i] = "\x00a\xd8\xdc\xff\xfd"[random.IntN(6)]
		}
		checkUTF16(t, data)
	}
}

func FuzzUTF16(f *testing.F) {
	f.Add([]byte("a\x00\x3d\xd8\x00\xde\x3d\xd8b"))
	f.Fuzz(checkUTF16)
}

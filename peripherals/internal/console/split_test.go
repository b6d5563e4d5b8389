package console

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplittingLosesNothingHoweverTheBytesCome(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var text, got string
		for range random.IntN(60) {
			text += []string{"a", "bcd", "°", "€", "\n", "\r\n", "\r"}[random.IntN(7)]
		}
		splitter := Splitter{Limit: 8}
		for rest := []byte(text); len(rest) > 0; {
			size := 1 + random.IntN(len(rest))
			splitter.Split(rest[:size], func(line []byte, ended bool) {
				if got += string(line); len(line) > 8 || !utf8.Valid(line) {
					t.Fatalf("%q gave the piece %q", text, line)
				}
				if ended {
					got += "\n"
				}
			})
			rest = rest[size:]
		}
		if got += string(splitter.Rest()); got != strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) {
			t.Fatalf("%q became %q", text, got)
		}
	}
}

func TestHalfACharacterWaitsForItsOtherHalf(t *testing.T) {
	var buffer Buffer
	_, _ = buffer.Write([]byte("21\xc2"))
	first, next, _ := buffer.Since(0)
	_, _ = buffer.Write([]byte("\xb0C\n"))
	if second, _, _ := buffer.Since(next); first[0].Text != "21" || !first[0].Partial || second[0].Text != "°C" || second[0].Partial {
		t.Errorf("got %v and %v", first, second)
	}
}

func TestAWatchMissesNothingInAFloodOfSmallWrites(t *testing.T) {
	for _, filler := range []string{"x\n", strings.Repeat("x", 99) + "\n"} {
		var buffer Buffer
		found, absent := buffer.Watch(regexp.MustCompile("(?m)^needle$")), buffer.Watch(regexp.MustCompile("(?m)^xx$"))
		for part := range slices.Chunk([]byte(strings.Repeat(filler, 511)+"needle\n"+strings.Repeat(filler, 1100)), 7) {
			_, _ = buffer.Write(part)
		}
		if !found.Matched() || absent.Matched() {
			t.Errorf("with lines of %d bytes: found %v, and what was never printed %v", len(filler), found.Matched(), absent.Matched())
		}
	}
}

func BenchmarkAFloodUnderAWatch(b *testing.B) {
	var buffer Buffer
	buffer.Watch(regexp.MustCompile(`(?m)^\w+ (done|failed)$`))
	line := []byte("T=21.5 H=60 and some more words\n")
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		_, _ = buffer.Write(line)
	}
}

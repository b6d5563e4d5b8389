package cdp

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzAPipeIsSplitAtEachNUL(f *testing.F) {
	for _, stream := range []string{"", "a\x00", "\x00\x00b\x00cut off", strings.Repeat("x", 512) + "\x00" + strings.Repeat("y", 1023) + "\x00"} {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		want := strings.Split(stream, "\x00")
		for _, from := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			p, got := &pipe{buffer: bufio.NewReader(from)}, []string{}
			for {
				reader, _ := p.next()
				message, err := io.ReadAll(reader)
				if err != nil {
					break
				}
				got = append(got, string(message))
			}
			if !slices.Equal(got, want[:len(want)-1]) {
				t.Errorf("got %q", got)
			}
		}
	})
}

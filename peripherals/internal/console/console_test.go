package console

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALineHasTheTimeOfItsFirstByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var buffer Buffer
		began := time.Now()
		for _, part := range []string{"so", "il=4\r", "\nT=\xff"} {
			_, _ = buffer.Write([]byte(part))
			time.Sleep(time.Second)
		}
		lines, next, _ := buffer.Since(0)
		if len(lines) != 2 || lines[0] != (Line{began, "soil=4", false}) || lines[1] != (Line{began.Add(2 * time.Second), "T=\ufffd", true}) || next != 11 {
			t.Errorf("got %v up to %d", lines, next)
		}
	})
}

func TestWhatAWatchTakesForAMatch(t *testing.T) {
	for name, test := range map[string]struct {
		before    string
		after     []string
		now, soon bool
	}{
		"the old program's line": {"n=1\n", nil, false, false},
		"half of it":             {"n=", []string{"1\n"}, false, false},
		"after an unended line":  {"old", []string{"n=1\r\n"}, true, true},
		"half a longer line":     {"", []string{"n=1", "2\n"}, false, false},
		"a line with no end":     {"", []string{"n=1"}, false, true},
		"before a flood":         {"", []string{"n=1\n", strings.Repeat("x\n", maxBytes)}, true, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var buffer Buffer
			_, _ = buffer.Write([]byte(test.before))
			watch := buffer.Watch(regexp.MustCompile("(?m)^n=1$"))
			for _, part := range test.after {
				_, _ = buffer.Write([]byte(part))
			}
			now := watch.Matched()
			if time.Sleep(time.Second); now != test.now || watch.Matched() != test.soon {
				t.Errorf("%s: matched %v at once, and %v later", name, now, watch.Matched())
			}
		})
	}
}

func TestEveryByteIsEitherReadOrCountedAsLost(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var buffer Buffer
		var all []byte
		var cursor Cursor
		for range 100 {
			data := bytes.Repeat([]byte(strings.Repeat("x", random.IntN(1<<(seed%12)))+"\n"[:random.IntN(2)]), random.IntN(200))
			_, _ = buffer.Write(data)
			if all = append(all, data...); len(buffer.text) > maxBytes || len(buffer.starts) > maxLines {
				t.Fatalf("seed %d: it holds %d bytes in %d lines", seed, len(buffer.text), len(buffer.starts))
			}
			if random.IntN(10) > 0 {
				continue
			}
			lines, next, lost := buffer.Since(cursor)
			var got string
			for _, line := range lines {
				got += line.Text
			}
			if got != strings.ReplaceAll(string(all[cursor+lost:]), "\n", "") || next != Cursor(len(all)) {
				t.Fatalf("seed %d: the lines from %d, with %d lost, are not what was written", seed, cursor, lost)
			}
			cursor = next
		}
	}
}

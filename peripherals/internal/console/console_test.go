package console

import (
	"bytes"
	"context"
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
		if len(lines) != 2 || lines[0] != (Line{began, "soil=4"}) || lines[1] != (Line{began.Add(2 * time.Second), "T=\ufffd"}) || next != 11 {
			t.Errorf("got %v up to %d", lines, next)
		}
	})
}

func TestOnlyWhatFollowsAMarkMatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var buffer Buffer
		_, _ = buffer.Write([]byte("ready\nrea"))
		mark, pattern := buffer.Mark(), regexp.MustCompile("ready")
		_, _ = buffer.Write([]byte("dy\n"))
		time.AfterFunc(2*time.Second, func() { _, _ = buffer.Write([]byte("ready")) })
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if buffer.Await(soon, pattern, mark) || !buffer.Await(t.Context(), pattern, mark) {
			t.Error("it should match only at the third write")
		}
	})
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

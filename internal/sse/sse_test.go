package sse

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func read(stream io.Reader) (events []string, err error) {
	for event, err := range new(Stream).Events(stream) {
		if err != nil {
			return events, err
		}
		events = append(events, event.Name+"="+string(event.Data))
	}
	return events, nil
}

func examples() map[string][]string {
	return map[string][]string{
		"data: a\n\ndata:b\n\n":                        {"=a", "=b"},
		"\ufeffevent: e\r\ndata: a\r\n\r\ndata: b\r\r": {"e=a", "=b"},
		"data: a\ndata\ndata:  b: c\n\n":               {"=a\n\n b: c"},
		": waiting\n\nid: 1\nretry: 5\ndata: a\n\n":    {"=a"},
		"event: lost\n\ndata:\n\n":                     {"="},
		"data: a\n\ndata: cut\n":                       {"=a"},
		"Data: a\n\n":                                  nil,
	}
}

func TestEventsAreReadAsTheStandardSays(t *testing.T) {
	for stream, want := range examples() {
		if got, err := read(strings.NewReader(stream)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v; want %q", stream, got, err, want)
		}
	}
}

func TestAnEventComesBeforeTheNextRead(t *testing.T) {
	got, err := read(io.MultiReader(strings.NewReader("data: a\r\r"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if len(got) != 1 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACutStreamGivesOnlyWholeEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 500 {
		var stream string
		var want []string
		end := pick("\n", "\r\n", "\r")
		for range 4 {
			name, data := pick("", "ping"), pick("", "é", " x:y", "data: 1\n2")
			stream += pick("", ":"+end, end) + "event:" + name + end + "data: " + strings.ReplaceAll(data, "\n", end+"data:") + end + end
			want = append(want, name+"="+data)
		}
		whole, _ := read(iotest.OneByteReader(strings.NewReader(stream)))
		part, _ := read(strings.NewReader(stream[:random.IntN(len(stream))]))
		if !slices.Equal(whole, want) || !slices.Equal(part, want[:len(part)]) {
			t.Fatalf("%q gave %q, and when cut %q", stream, whole, part)
		}
	}
}

func FuzzEvents(f *testing.F) {
	for stream := range examples() {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		got, err := read(iotest.OneByteReader(strings.NewReader(stream)))
		want, _ := read(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)))
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v; with LF alone, %q", got, err, want)
		}
	})
}

func TestAStreamKeepsItsPlaceAndItsLimit(t *testing.T) {
	for text, want := range map[string]string{
		"retry: 50\nid: 7\ndata: 1234\n\nid: 8\ndata: cut": "1 7 50ms <nil>",
		"id: 7\n\nretry: -1\ndata: a\n\n":                  "1 7 0s <nil>",
		"data: 12345\n\n":                                  "0  0s an event is too large",
		"data: 12\ndata: 34\n\n":                           "0  0s an event is too large",
		": a comment with no end":                          "0  0s an event is too large",
	} {
		stream, count := Stream{Limit: 4}, 0
		var failure error
		for _, err := range stream.Events(strings.NewReader(text)) {
			if failure = err; err == nil {
				count++
			}
		}
		if got := fmt.Sprintf("%d %s %v %v", count, stream.LastID, stream.Retry, failure); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

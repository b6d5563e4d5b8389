package gdb

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
)

func parse(packet []byte) ([]byte, error) { return readPacket(bytes.NewReader(packet[1:])) }

func TestPacketsAreCheckedAndExpanded(t *testing.T) {
	for name, test := range map[string]struct {
		packet []byte
		want   string
		err    error
	}{
		"plain":                 {packet: []byte("$OK#9a"), want: "OK"},
		"upper-case checksum":   {packet: []byte("$OK#9A"), want: "OK"},
		"empty":                 {packet: []byte("$#00")},
		"shortest run":          {packet: frame([]byte("0* ")), want: "0000"},
		"count that is a star":  {packet: frame([]byte("a**b")), want: strings.Repeat("a", 14) + "b"},
		"run after a run":       {packet: frame([]byte("f* *!")), want: "ffffffff"},
		"wrong checksum":        {packet: []byte("$OK#9b"), err: errDamaged},
		"checksum is no number": {packet: []byte("$#+0"), err: errDamaged},
		"run of nothing":        {packet: frame([]byte("* ")), err: errMalformed},
		"run with no count":     {packet: frame([]byte("0*")), err: errMalformed},
		"negative run":          {packet: frame([]byte("0*\x01")), err: errMalformed},
		"too long":              {packet: frame(make([]byte, maxReply+1)), err: errTooLong},
		"too long expanded":     {packet: frame(bytes.Repeat([]byte("0*~"), 1000)), err: errTooLong},
	} {
		if got, err := parse(test.packet); string(got) != test.want || !errors.Is(err, test.err) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnyBytesSurviveAPacketAndNoChangedByteIsMissed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		data := make([]byte, random.IntN(64))
		for i := range data {
			data[i] = []byte{'#', '$', '}', '*', byte(random.Uint32())}[random.IntN(5)]
		}
		packet := frame(escape(nil, data))
		payload, err := parse(packet)
		if got, _ := unescape(payload); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%q came back as %q, %v", data, got, err)
		}
		packet[1+random.IntN(len(packet)-1)] += byte(1 + random.IntN(255))
		if got, err := parse(packet); err == nil && !bytes.Equal(got, payload) {
			t.Fatalf("%q passed for a packet", packet)
		}
	}
}

func FuzzPacket(f *testing.F) {
	for _, seed := range []string{"OK", "0* ", "}\x03}", "O6869", "T02thread:01;", "E.memtype", "#00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		payload, _ := parse(frame(data))
		if len(payload) > maxReply {
			t.Fatalf("a reply of %d bytes passed", len(payload))
		}
		_, _ = unescape(payload)
		if _, isOutput := printed(payload); isOutput && (isStop(payload) || isError(payload)) {
			t.Fatalf("%q is two kinds of packet", payload)
		}
		payload, err := parse(frame(escape(nil, data)))
		if got, _ := unescape(payload); len(data) <= maxReply/2 && (err != nil || !bytes.Equal(got, data)) {
			t.Fatalf("it came back as %q, %v", got, err)
		}
	})
}

const sampleMap = `<?xml version="1.0"?><!DOCTYPE memory-map SYSTEM "map.dtd">
<memory-map>
  <memory type="ram" start="0x0" length="0x100000000"/>
  <memory length='0x1000' start='0x2000' type='flash'><property name='blocksize'> 4096 </property></memory>
  <memory type="flash" start="0x1000" length="0x1000">
    <property name="blocksize">0x400</property>
  </memory>
</memory-map>`

func TestOnlyWholeBlocksOfKnownFlashMayBeErased(t *testing.T) {
	flash, err := parseFlashMap([]byte(sampleMap))
	if err != nil {
		t.Fatal(err)
	}
	for span, fits := range map[[2]uint32]bool{
		{0x1000, 0x400}: true, {0x1400, 0x800}: true, {0x1c00, 0x1400}: true,
		{0x1200, 0x400}: false, {0x2000, 0x400}: false, {0xc00, 0x800}: false, {0x2000, 0x2000}: false,
	} {
		if err := flash.Check(boards.Span{Start: span[0], Size: span[1]}); (err == nil) != fits {
			t.Errorf("%#x: %v", span, err)
		}
	}
	for _, damage := range [][2]string{{"0x400", "0"}, {"0x400", "big"}, {`start="0x1000"`, ""}, {"</memory-map>", ""}} {
		if _, err := parseFlashMap([]byte(strings.Replace(sampleMap, damage[0], damage[1], 1))); err == nil {
			t.Errorf("a map with %q for %q passed", damage[1], damage[0])
		}
	}
}

func FuzzFlashMap(f *testing.F) {
	f.Add([]byte(sampleMap), uint32(0x1000), uint32(0x400))
	f.Fuzz(func(t *testing.T, document []byte, start, size uint32) {
		flash, _ := parseFlashMap(document)
		if flash.Check(boards.Span{Start: start, Size: size}) == nil && size > 0 && len(flash) == 0 {
			t.Fatal("an empty map holds flash")
		}
	})
}

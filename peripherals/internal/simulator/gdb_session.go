package simulator

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
)

// OpenOCD's errors.
const (
	gdbBadRequest  = "E01"
	gdbFlashFailed = "E05"
	gdbBadAddress  = "E0E"
)

// gdbSession answers one client.
type gdbSession struct {
	core *cortex
	wire *gdbWire
	// queued is programmed at vFlashDone, and lost if the client leaves first.
	queued      []boards.Segment
	queuedBytes int
}

func (s *gdbSession) answer(request string) string {
	for _, handler := range []struct {
		prefix string
		answer func(string) string
	}{
		{"qSupported", func(string) string {
			return fmt.Sprintf("PacketSize=%x;qXfer:memory-map:read+;qXfer:features:read+", gdbPacketSize)
		}},
		{"qXfer:memory-map:read::", func(rest string) string { return gdbPart(s.memoryMap(), rest) }},
		{"qXfer:features:read:target.xml:", func(rest string) string { return gdbPart(gdbTarget(), rest) }},
		{"qAttached", func(string) string { return "1" }},
		{"qRcmd,", s.monitor},
		{"vFlashErase:", s.erase},
		{"vFlashWrite:", s.queue},
		{"vFlashDone", s.program},
		{"?", func(string) string { return "S05" }},
		{"D", func(string) string { return "OK" }},
		{"g", func(string) string { return hex.EncodeToString(s.core.registers) }},
		{"G", s.setRegisters},
		{"p", s.register},
		{"m", s.read},
		{"M", s.write},
	} {
		if rest, ok := strings.CutPrefix(request, handler.prefix); ok {
			return handler.answer(rest)
		}
	}
	return ""
}

func gdbSpan(text string) (span boards.Span, ok bool) {
	_, err := fmt.Sscanf(text, "%x,%x", &span.Start, &span.Size)
	return span, err == nil
}

func gdbPart(document, request string) string {
	span, ok := gdbSpan(request)
	switch {
	case !ok || uint64(span.Start) > uint64(len(document)):
		return gdbBadRequest
	case span.End() < uint64(len(document)):
		return "m" + document[span.Start:span.End()]
	}
	return "l" + document[span.Start:]
}

func gdbTarget() string {
	var registers strings.Builder
	for name := range strings.FieldsSeq("r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc xpsr msp psp") {
		fmt.Fprintf(&registers, `<reg name="%s" bitsize="32"/>`, name)
	}
	return `<target><architecture>arm</architecture><feature name="org.gnu.gdb.arm.m-profile">` + registers.String() + "</feature></target>"
}

func (s *gdbSession) memoryMap() string {
	flash := s.core.options.Board.Flash()
	var entries strings.Builder
	fmt.Fprintf(&entries, `<memory type="ram" start="0" length="%#x"/>`, flash.Start)
	at := flash.Start
	for _, run := range flash.Erase {
		fmt.Fprintf(&entries, `<memory type="flash" start="%#x" length="%#x"><property name="blocksize">%#x</property></memory>`,
			at, run.Count*run.Size, run.Size)
		at += run.Count * run.Size
	}
	return fmt.Sprintf(`<memory-map>%s<memory type="ram" start="%#x" length="%#x"/></memory-map>`, &entries, at, -at)
}

func (s *gdbSession) register(digits string) string {
	number, err := strconv.ParseUint(digits, 16, 8)
	if err != nil || int(number) >= len(s.core.registers)/4 {
		return gdbBadRequest
	}
	return hex.EncodeToString(s.core.registers[4*number:][:4])
}

func (s *gdbSession) setRegisters(digits string) string {
	values, err := hex.DecodeString(digits)
	if err != nil || len(values) != len(s.core.registers) {
		return gdbBadRequest
	}
	s.core.registers = values
	return "OK"
}

func (s *gdbSession) read(request string) string {
	span, ok := gdbSpan(request)
	if !ok || span.Size > gdbPacketSize/2 {
		return gdbBadRequest
	}
	data, ok := s.core.load(span)
	if !ok {
		data = make([]byte, span.Size)
	}
	return hex.EncodeToString(data)
}

func (s *gdbSession) write(request string) string {
	place, digits, _ := strings.Cut(request, ":")
	span, ok := gdbSpan(place)
	data, err := hex.DecodeString(digits)
	if !ok || err != nil || uint32(len(data)) != span.Size {
		return gdbBadRequest
	}
	if !s.core.store(span, data) {
		return gdbBadAddress
	}
	return "OK"
}

func (s *gdbSession) erase(request string) string {
	s.core.reset()
	if span, ok := gdbSpan(request); !ok || !s.core.eraseSectors(span) {
		return gdbFlashFailed
	}
	s.wire.send("O") // a sign of life during long work
	return "OK"
}

func (s *gdbSession) queue(request string) string {
	digits, escaped, _ := strings.Cut(request, ":")
	address, err := strconv.ParseUint(digits, 16, 32)
	var data []byte
	for i := 0; i < len(escaped); i++ {
		value := escaped[i]
		if value == 0x7d && i+1 < len(escaped) {
			i++
			value = escaped[i] ^ 0x20
		}
		data = append(data, value)
	}
	if s.queuedBytes += len(request); err != nil || s.queuedBytes > 4*len(s.core.flash) {
		return gdbBadRequest
	}
	s.queued = append(s.queued, boards.Segment{Address: uint32(address), Data: data})
	return "OK"
}

func (s *gdbSession) program(string) string {
	queued := s.queued
	s.queued, s.queuedBytes = nil, 0
	defer s.core.reset()
	if len(queued) == 0 || !s.core.clearBits(queued) {
		return gdbFlashFailed
	}
	return "OK"
}

func (s *gdbSession) monitor(digits string) string {
	text, _ := hex.DecodeString(digits)
	switch command := strings.Join(strings.Fields(string(text)), " "); command {
	case "version":
		return hex.EncodeToString([]byte("Open On-Chip Debugger, as edgeclaw simulates it\n"))
	case "halt":
		s.core.halt()
	case "resume":
		s.core.resume()
	case "reset halt", "reset init":
		s.core.reset()
	case "reset", "reset run":
		s.core.reset()
		s.core.resume()
	default:
		return s.display(command)
	}
	return "OK"
}

// display is the commands mdw and mdb.
func (s *gdbSession) display(command string) string {
	var name string
	var address, count uint32
	_, err := fmt.Sscan(command, &name, &address, &count)
	width := map[string]uint32{"mdb": 1, "mdw": 4}[name]
	if err != nil || width == 0 || count > gdbPacketSize/width {
		s.wire.send(fmt.Sprintf("O%x", fmt.Sprintf("invalid command %.40q\n", command)))
		return gdbBadRequest
	}
	data, ok := s.core.load(boards.Span{Start: address, Size: count * width})
	if !ok {
		return gdbBadAddress
	}
	var rows strings.Builder
	for at := uint32(0); at < count*width; at += width {
		if at%32 == 0 {
			fmt.Fprintf(&rows, "\n0x%08x:", address+at)
		}
		if width == 4 {
			fmt.Fprintf(&rows, " %08x", binary.LittleEndian.Uint32(data[at:]))
		} else {
			fmt.Fprintf(&rows, " %02x", data[at])
		}
	}
	return hex.EncodeToString([]byte(strings.TrimPrefix(rows.String(), "\n") + "\n"))
}

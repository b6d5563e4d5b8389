package sim

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
)

// A program is its entry code, programMark, its size, the checksum of all that
// follows, its text up to a zero byte, and filler.
const (
	programMark = "edgeclaw-sim"
	entrySize   = 8
	headerSize  = entrySize + len(programMark) + 8
)

// Program makes an image of at least size bytes that a simulated board runs by
// printing text as a line, five times a second. With no text it is silent. On a
// real chip it does nothing but loop.
func Program(board boards.Board, text string, size int) boards.Image {
	body := append([]byte(text), 0)
	filler := make([]byte, max(0, size-headerSize-len(body)))
	// No two pages are alike, so that one in the wrong place is noticed.
	_, _ = rand.NewChaCha8(sha256.Sum256(body)).Read(filler)
	body = append(body, filler...)
	entry := []byte{0, 0, 0xff, 0xcf, 0, 0, 0, 0} // nop; rjmp to itself
	header := binary.LittleEndian.AppendUint32(append(entry, programMark...), uint32(len(body)))
	header = binary.LittleEndian.AppendUint32(header, crc32.ChecksumIEEE(body))
	return boards.Image{Segments: []boards.Segment{{Address: board.Flash().Start, Data: slices.Concat(header, body)}}}
}

func (b *Board) runProgram(port *uart) {
	flash := b.Flash()
	rest, isProgram := bytes.CutPrefix(flash[entrySize:], []byte(programMark))
	if !isProgram || port.ctx.Err() != nil {
		return
	}
	size, checksum, body := binary.LittleEndian.Uint32(rest), binary.LittleEndian.Uint32(rest[4:]), rest[8:]
	if size > uint32(len(body)) || crc32.ChecksumIEEE(body[:size]) != checksum {
		b.mu.Lock()
		b.damagedRuns++
		b.mu.Unlock()
		return
	}
	text, _, _ := bytes.Cut(body, []byte{0})
	port.baud.Store(int64(b.options.ProgramBaud))
	for len(text) > 0 {
		port.put(slices.Concat(text, []byte("\r\n"))...)
		if !port.sleep(200 * time.Millisecond) {
			return
		}
	}
}

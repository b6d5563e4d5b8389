package plaintext

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// damaged stands for what is no character. Go writes it as U+FFFD.
const damaged rune = -1

// UTF16 yields the characters of data, and an invalid rune for each damaged one.
func UTF16(data []byte, order binary.ByteOrder) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for rest := data; len(rest) > 0; {
			r, size := firstOfUTF16(rest, order)
			if rest = rest[size:]; !yield(r) {
				return
			}
		}
	}
}

func firstOfUTF16(data []byte, order binary.ByteOrder) (_ rune, size int) {
	if len(data) < 2 {
		return damaged, len(data)
	}
	r := rune(order.Uint16(data))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(data) >= 4 {
		if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return damaged, 2
}

// UTF16Reader reads from as UTF-8.
func UTF16Reader(from *bufio.Reader, order binary.ByteOrder) io.Reader {
	return &utf16Reader{from: from, order: order}
}

type utf16Reader struct {
	from    *bufio.Reader
	order   binary.ByteOrder
	decoded bytes.Buffer
}

func (u *utf16Reader) Read(into []byte) (int, error) {
	for u.decoded.Len() < len(into) {
		next, err := u.from.Peek(4)
		if len(next) == 0 && u.decoded.Len() > 0 {
			break
		} else if err != nil && (len(next) == 0 || err != io.EOF) {
			return 0, err
		}
		r, size := firstOfUTF16(next, u.order)
		u.decoded.WriteRune(r)
		_, _ = u.from.Discard(size) // they are in the buffer
	}
	return u.decoded.Read(into)
}

// Collect measures first, since a text that grows is in memory twice. Each invalid rune
// becomes U+FFFD.
func Collect(runes iter.Seq[rune]) (_ string, valid bool) {
	size, valid := 0, true
	for r := range runes {
		if !utf8.ValidRune(r) {
			r, valid = utf8.RuneError, false
		}
		size += utf8.RuneLen(r)
	}
	var text strings.Builder
	text.Grow(size)
	for r := range runes {
		text.WriteRune(r)
	}
	return text.String(), valid
}

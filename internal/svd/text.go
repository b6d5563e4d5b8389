package svd

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// text is a file as clean UTF-8, within the limits. Vendors' files are often not
// in the encoding that they declare, so the bytes decide.
type text struct {
	in *bufio.Reader
	// wide is the byte order of UTF-16, or nil.
	wide    binary.ByteOrder
	pending []byte
	scratch [utf8.UTFMax]byte
	// total counts the bytes so far, and token those since it was last set to 0.
	total, token int
}

func openText(file io.Reader) (*text, error) {
	t := &text{in: bufio.NewReader(io.LimitReader(file, maxFile+1))}
	if t.start() == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(t.in)
		if err != nil {
			return nil, err
		}
		t.in = bufio.NewReader(unpacked)
	}
	switch t.start() {
	case "\xff\xfe":
		t.wide = binary.LittleEndian
	case "\xfe\xff":
		t.wide = binary.BigEndian
	case "PK":
		return nil, fault("unpack it, and name the .svd file in it", "it is a ZIP archive or a CMSIS pack")
	}
	return t, nil
}

func (t *text) start() string {
	start, _ := t.in.Peek(2) // the next read meets the same failure
	return string(start)
}

// Read is there for the XML decoder's signature. It reads with ReadByte.
func (t *text) Read(into []byte) (n int, err error) {
	for ; n < len(into); n++ {
		if into[n], err = t.ReadByte(); err != nil {
			break
		}
	}
	return n, err
}

func (t *text) ReadByte() (byte, error) {
	if len(t.pending) == 0 {
		r, size, err := t.next()
		t.total, t.token = t.total+size, t.token+size
		switch {
		case err != nil:
			return 0, err
		case t.total > maxFile:
			return 0, fault(vendorsFile, "it is larger than %d MiB", maxFile>>20)
		case t.token > maxToken:
			return 0, fault(vendorsFile, "it has a text or tag longer than %d MiB", maxToken>>20)
		case r < ' ' && r != '\n', r == 0xfffe, r == 0xffff: // XML forbids most of them
			return ' ', nil
		case r < utf8.RuneSelf:
			return byte(r), nil
		}
		t.pending = utf8.AppendRune(t.scratch[:0], r)
	}
	next := t.pending[0]
	t.pending = t.pending[1:]
	return next, nil
}

func (t *text) next() (r rune, size int, err error) {
	if t.wide != nil {
		units, err := t.in.Peek(4)
		if len(units) < 2 {
			return 0, 0, err
		}
		r, size = rune(t.wide.Uint16(units)), 2
		if utf16.IsSurrogate(r) && len(units) == 4 {
			r, size = utf16.DecodeRune(r, rune(t.wide.Uint16(units[2:]))), 4
		}
		_, err = t.in.Discard(size)
		return r, size, err
	}
	if r, size, err = t.in.ReadRune(); r != utf8.RuneError || size != 1 {
		return r, size, err
	}
	_ = t.in.UnreadRune() // it has just been read
	latin1, err := t.in.ReadByte()
	return rune(latin1), 1, err
}

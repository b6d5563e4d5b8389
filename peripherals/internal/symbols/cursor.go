package symbols

import "bytes"

// cursor reads DWARF's little-endian encodings. Past the end it gives zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func cursorAt(section []byte, offset uint32) *cursor {
	c := &cursor{rest: section}
	c.take(offset)
	return c
}

func (c *cursor) more() bool { return len(c.rest) > 0 }

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) take(size uint32) []byte {
	if uint64(size) > uint64(len(c.rest)) {
		c.fail()
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

// block takes as many bytes as the length before them says.
func (c *cursor) block() *cursor { return &cursor{rest: c.take(c.fixed(4))} }

func (c *cursor) fixed(size uint32) uint32 { return uint32(littleEndian(c.take(size))) }

func (c *cursor) unsigned() uint32 {
	value, _ := c.leb128()
	return uint32(value)
}

func (c *cursor) signed() int32 { return int32(signExtend(c.leb128())) }

func (c *cursor) leb128() (value uint64, bits uint32) {
	for more := true; more; bits = min(bits+7, 64) {
		part := c.fixed(1)
		value, more = value|uint64(part&0x7f)<<bits, part&0x80 != 0
	}
	return value, bits
}

func (c *cursor) text() []byte {
	text, rest, ended := bytes.Cut(c.rest, []byte{0})
	if c.rest = rest; !ended {
		c.fail()
		return nil
	}
	return text
}

func littleEndian(data []byte) (value uint64) {
	for i, b := range data[:min(len(data), 8)] {
		value |= uint64(b) << (8 * i)
	}
	return value
}

func signExtend(value uint64, bits uint32) int64 { return int64(value<<(64-bits)) >> (64 - bits) }

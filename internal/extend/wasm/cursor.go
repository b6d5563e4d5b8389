package wasm

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	externRef = 0x6f
	funcRef   = 0x70
	typeV128  = 0x7b
	typeI32   = 0x7f
)

var (
	errDamaged = errors.New("it is cut short or damaged")
	errNewer   = errors.New("it is damaged, or needs more than WebAssembly 2.0, such as threads, exceptions or garbage collection")
)

// cursor reads the binary format. The first error sticks, in it and in the
// cursors made from it, and from then on all reads are empty.
type cursor struct {
	rest []byte
	err  *error
}

func newCursor(data []byte) *cursor { return &cursor{data, new(error)} }

func (c *cursor) ok() bool { return *c.err == nil }

func (c *cursor) fail(err error) {
	if c.ok() {
		*c.err = err
	}
}

func (c *cursor) byte() byte {
	if len(c.rest) == 0 || !c.ok() {
		c.fail(errDamaged)
		return 0
	}
	first := c.rest[0]
	c.rest = c.rest[1:]
	return first
}

func (c *cursor) number() uint64 {
	value, size := binary.Uvarint(c.rest[:min(len(c.rest), binary.MaxVarintLen32)])
	if size <= 0 || !c.ok() {
		c.fail(errDamaged)
		return 0
	}
	c.rest = c.rest[size:]
	return value
}

// count reads the length of a list, whose items take at least a byte each.
func (c *cursor) count() uint64 {
	count := c.number()
	if count > uint64(len(c.rest)) {
		c.fail(errDamaged)
		return 0
	}
	return count
}

func (c *cursor) each(read func()) {
	for left := c.count(); left > 0 && c.ok(); left-- {
		read()
	}
}

func (c *cursor) sized() *cursor {
	size := c.count()
	inner := &cursor{c.rest[:size], c.err}
	c.rest = c.rest[size:]
	return inner
}

func (c *cursor) limits() (least, most uint64) {
	switch c.byte() {
	case 0:
		return c.number(), math.MaxUint32
	case 1:
		return c.number(), c.number()
	}
	c.fail(errNewer)
	return 0, 0
}

func (c *cursor) referenceType() byte {
	kind := c.byte()
	if kind != funcRef && kind != externRef {
		c.fail(errNewer)
	}
	return kind
}

func (c *cursor) valueType() {
	if kind := c.byte(); kind != funcRef && kind != externRef && (kind < typeV128 || kind > typeI32) {
		c.fail(errNewer)
	}
}

// functionType returns the number of parameters.
func (c *cursor) functionType() (parameters uint64) {
	if c.byte() != 0x60 {
		c.fail(errNewer)
	}
	c.each(func() {
		c.valueType()
		parameters++
	})
	c.each(c.valueType)
	return parameters
}

// constant reads an offset or a table's entry.
func (c *cursor) constant() {
	switch c.byte() {
	case opI32Const, opGlobalGet, opRefNull, opRefFunc:
		c.number()
	default:
		c.fail(errNewer)
	}
	if c.byte() != opEnd {
		c.fail(errNewer)
	}
}

// placement reads where an element or data segment goes, and returns its flags.
func (c *cursor) placement() uint64 {
	const passive, indexed = 1, 2
	flags := c.number()
	if flags&passive == 0 {
		if flags&indexed != 0 {
			c.number()
		}
		c.constant()
	}
	return flags
}

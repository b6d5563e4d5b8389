package wasm

import "encoding/binary"

const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opTypedSelect  = 0x1c
	opLocalGet     = 0x20
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opEqz          = 0x45 // the first of the numeric instructions
	opGreater      = 0x4b
	opAdd          = 0x6a
	opAnd          = 0x71
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opBulk         = 0xfc
	opVector       = 0xfd

	noResult = 0x40
)

// instruction reads one of WebAssembly 2.0, and returns its first byte. It
// refuses a local or a global past the module's own, which would be one of ours.
func (c *cursor) instruction(locals, globals uint64) byte {
	op := c.byte()
	switch {
	case op >= opLocalGet && op <= opLocalTee:
		c.indexBelow(locals)
	case op == opGlobalGet, op == opGlobalSet:
		c.indexBelow(globals)
	case op < opBlock, op == opElse, op == opEnd, op == opReturn, op == opDrop, op == opSelect, op == opRefIsNull,
		op >= opEqz && op <= opLastNumeric:
	case op <= opIf, op == opBr, op == opBrIf, op == opCall, op == opTableGet, op == opTableSet,
		op == opMemorySize, op == opMemoryGrow, op == opI32Const, op == opI64Const, op == opRefNull, op == opRefFunc:
		c.skipNumbers(1)
	case op == opCallIndirect, op >= opFirstLoad && op <= opLastStore:
		c.skipNumbers(2)
	case op == opBrTable:
		c.skipNumbers(c.count() + 1)
	case op == opTypedSelect:
		c.each(c.valueType)
	case op == opF32Const:
		c.skipBytes(4)
	case op == opF64Const:
		c.skipBytes(8)
	case op == opBulk:
		c.bulkOperands()
	case op == opVector:
		c.vectorOperands()
	default:
		c.fail(errNewer)
	}
	return op
}

func (c *cursor) bulkOperands() {
	switch op := c.number(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // conversions
	case 8, 10, 12, 14: // init and copy
		c.skipNumbers(2)
	case 9, 11, 13, 15, 16, 17: // drop, fill, grow and size
		c.skipNumbers(1)
	default:
		c.fail(errNewer)
	}
}

func (c *cursor) vectorOperands() {
	switch op := c.number(); {
	case op <= 11, op == 92, op == 93: // loads and the store
		c.skipNumbers(2)
	case op <= 13: // a constant, or the lanes of a shuffle
		c.skipBytes(16)
	case op >= 21 && op <= 34: // on one lane
		c.skipBytes(1)
	case op >= 84 && op <= 91: // loads and stores of one lane
		c.skipNumbers(2)
		c.skipBytes(1)
	case op > 255:
		c.fail(errNewer)
	}
}

func (c *cursor) indexBelow(count uint64) {
	if c.number() >= count {
		c.fail(errDamaged)
	}
}

// skipNumbers passes over numbers of any width and sign.
func (c *cursor) skipNumbers(count uint64) {
	for ; count > 0 && c.ok(); count-- {
		for length := 1; c.byte()&0x80 != 0; length++ {
			if length == binary.MaxVarintLen64 {
				c.fail(errDamaged)
			}
		}
	}
}

func (c *cursor) skipBytes(count int) {
	for range count {
		c.byte()
	}
}

package symbols

import "math"

const stackPointer, programCounter = 13, 15

// frameRules say where a function keeps its caller's registers, as in section 6.4 of DWARF 5.
type frameRules struct {
	// The caller's stack pointer is the register base plus offset.
	base   uint32
	offset int32
	saved  [16]savedRegister
}

type savedRegister struct {
	how   keeping
	where int32
}

type keeping int

const (
	unchanged keeping = iota
	onStack           // at an offset from the caller's stack pointer
	inRegister
	lost
)

// Unwind takes an ARM core's r0 to r15 in the function that has the instruction
// at pc, and returns them as its caller will get them back. word reads the stack. It
// fails where the program has no .debug_frame for pc.
func (f *File) Unwind(pc uint32, registers [16]uint32, word func(address uint32) (uint32, bool)) (caller [16]uint32, ok bool) {
	rules, returnTo, ok := f.rulesAt(pc)
	if s, _ := f.sectionAt(pc); !ok || !s.code || rules.base > programCounter || returnTo > programCounter || rules.saved[returnTo].how == lost {
		return caller, false
	}
	caller = registers
	caller[stackPointer] = registers[rules.base] + uint32(rules.offset)
	for i, saved := range rules.saved {
		switch saved.how {
		case onStack:
			if caller[i], ok = word(registers[rules.base] + uint32(rules.offset+saved.where)); !ok {
				return caller, false
			}
		case inRegister:
			caller[i] = registers[saved.where&15]
		}
	}
	caller[programCounter] = caller[returnTo]
	return caller, true
}

func (f *File) rulesAt(pc uint32) (_ frameRules, returnTo uint32, ok bool) {
	for entries := (cursor{rest: f.frames}); entries.more(); {
		entry := entries.block()
		commonAt, start, size := entry.fixed(4), entry.fixed(4), entry.fixed(4)
		if commonAt == math.MaxUint32 || start == 0 || pc-start&^1 >= size {
			continue
		}
		common := cursorAt(f.frames, commonAt).block()
		common.take(4)
		version, augmentation := common.fixed(1), common.text()
		if version >= 4 {
			common.take(2) // the sizes of an address and a segment
		}
		m := frameMachine{codeUnit: common.unsigned(), dataUnit: common.signed(), left: int64(pc - start&^1)}
		returnTo = common.unsigned()
		ok = len(augmentation) == 0 && m.run(common)
		m.initial = m.frameRules
		ok = ok && m.run(entry)
		return m.frameRules, returnTo, ok
	}
	return frameRules{}, 0, false
}

// frameMachine runs call frame instructions until it is past the wanted address.
type frameMachine struct {
	frameRules
	initial    frameRules
	remembered []frameRules
	codeUnit   uint32
	dataUnit   int32
	left       int64
}

// The call frame instructions. The last three have an operand in their low six bits.
const (
	cfaNothing, cfaAdvance1, cfaAdvance2, cfaAdvance4     = 0x00, 0x02, 0x03, 0x04
	cfaOffsetExtended, cfaRestoreExtended, cfaUndefined   = 0x05, 0x06, 0x07
	cfaSameValue, cfaRegister, cfaRemember, cfaRecall     = 0x08, 0x09, 0x0a, 0x0b
	cfaDefine, cfaDefineRegister, cfaDefineOffset         = 0x0c, 0x0d, 0x0e
	cfaOffsetSigned, cfaDefineSigned, cfaDefineOffsetSign = 0x11, 0x12, 0x13
	cfaArgumentsSize                                      = 0x2e
	cfaAdvance, cfaOffset, cfaRestore                     = 0x40, 0x80, 0xc0
)

// run fails at an instruction that it does not know, such as an expression.
func (m *frameMachine) run(c *cursor) bool {
	for c.more() && m.left >= 0 && len(m.remembered) <= maxDepth {
		instruction, operand := c.fixed(1), uint32(0)
		if instruction >= cfaAdvance {
			instruction, operand = instruction&0xc0, instruction&0x3f
		}
		switch instruction {
		case cfaNothing:
		case cfaAdvance1, cfaAdvance2, cfaAdvance4:
			operand = c.fixed(1 << (instruction - cfaAdvance1))
			fallthrough
		case cfaAdvance:
			m.left -= int64(operand * m.codeUnit)
		case cfaOffsetExtended:
			operand = c.unsigned()
			fallthrough
		case cfaOffset:
			m.keep(operand, savedRegister{onStack, int32(c.unsigned()) * m.dataUnit})
		case cfaOffsetSigned:
			m.keep(c.unsigned(), savedRegister{onStack, c.signed() * m.dataUnit})
		case cfaRestoreExtended:
			operand = c.unsigned()
			fallthrough
		case cfaRestore:
			m.keep(operand, m.initial.saved[operand&15])
		case cfaUndefined:
			m.keep(c.unsigned(), savedRegister{how: lost})
		case cfaSameValue:
			m.keep(c.unsigned(), savedRegister{})
		case cfaRegister:
			m.keep(c.unsigned(), savedRegister{inRegister, int32(c.unsigned())})
		case cfaRemember:
			m.remembered = append(m.remembered, m.frameRules)
		case cfaRecall:
			last := len(m.remembered) - 1
			if last < 0 {
				return false
			}
			m.frameRules, m.remembered = m.remembered[last], m.remembered[:last]
		case cfaDefine:
			m.base, m.offset = c.unsigned(), int32(c.unsigned())
		case cfaDefineSigned:
			m.base, m.offset = c.unsigned(), c.signed()*m.dataUnit
		case cfaDefineRegister:
			m.base = c.unsigned()
		case cfaDefineOffset:
			m.offset = int32(c.unsigned())
		case cfaDefineOffsetSign:
			m.offset = c.signed() * m.dataUnit
		case cfaArgumentsSize:
			c.unsigned()
		default:
			return false
		}
	}
	return !c.failed && len(m.remembered) <= maxDepth
}

// keep passes over the floating-point registers.
func (m *frameMachine) keep(register uint32, saved savedRegister) {
	if register <= programCounter {
		m.saved[register] = saved
	}
}

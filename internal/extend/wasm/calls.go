package wasm

import (
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	maxLocals = 50_000 // in one function, as in browsers
	// maxStack bounds the estimates of all open frames together. wazero's own bound takes 160 MiB to reach.
	maxStack = 8 << 20
	// stackExport lets a trap be told from one of the module's own.
	stackExport = "edgeclaw: stack"
)

// guardCalls rewrites the code section.
func (c *confiner) guardCalls(in *cursor) []byte {
	count := in.count()
	if count != uint64(len(c.parameters)) {
		in.fail(errDamaged)
		return nil
	}
	out := binary.AppendUvarint(make([]byte, 0, len(in.rest)+len(in.rest)/8), count)
	for _, parameters := range c.parameters {
		out = appendSized(out, c.guardFunction(in.sized(), parameters))
	}
	return out
}

// guardFunction gives a function that calls others a further local, with the size of the stack
// up to its own frame. It hands that on before each call, so nothing has to be undone on return.
func (c *confiner) guardFunction(body *cursor, parameters uint64) []byte {
	whole := body.rest
	groups, locals := body.count(), parameters
	declared := body.rest
	for range groups {
		locals += body.number()
		body.valueType()
	}
	if locals > maxLocals {
		body.fail(fmt.Errorf("a function has more than %d locals", maxLocals))
	}
	code := body.rest
	var calls []int
	for len(body.rest) > 0 && body.ok() {
		at := len(code) - len(body.rest)
		if op := body.instruction(locals, *c.counter); op == opCall || op == opCallIndirect {
			calls = append(calls, at)
		}
	}
	if calls == nil {
		return whole
	}
	frame := 64 + 8*locals + uint64(len(code))/16 // longer code spills more
	handOn := slices.Concat(indexed(opLocalGet, locals), indexed(opGlobalSet, c.stack()))
	out := slices.Concat(binary.AppendUvarint(nil, groups+1), declared[:len(declared)-len(code)], []byte{1, typeI32},
		indexed(opGlobalGet, c.stack()), i32(frame), []byte{opAdd}, indexed(opLocalTee, locals),
		i32(maxStack), []byte{opGreater, opIf, noResult}, handOn, []byte{opUnreachable, opEnd}, c.checkTime())
	copied := 0
	for _, at := range calls {
		out, copied = append(append(out, code[copied:at]...), handOn...), at
	}
	return append(out, code[copied:]...)
}

// checkTime is an empty loop, entered on every 4096th call, at which wazero checks
// the time. That check is too slow for every call.
func (c *confiner) checkTime() []byte {
	get := indexed(opGlobalGet, *c.counter)
	return slices.Concat(get, i32(1), []byte{opAdd}, indexed(opGlobalSet, *c.counter),
		get, i32(4095), []byte{opAnd, opEqz, opIf, noResult, opLoop, noResult, opEnd, opEnd})
}

// stack is the index of the global in which a caller hands on the stack's size.
func (c *confiner) stack() uint64 { return *c.counter + 1 }

func indexed(op byte, index uint64) []byte { return binary.AppendUvarint([]byte{op}, index) }

func i32(value uint64) []byte {
	const sign, more = 0x40, 0x80
	code := indexed(opI32Const, value)
	if last := &code[len(code)-1]; *last&sign != 0 {
		*last |= more
		return append(code, 0)
	}
	return code
}

package wasm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// wazero bounds a module's memory, and checks the time in its loops. It bounds
// neither tables nor locals, never stops recursion that has no loop, lets the stack grow
// large, and allocates whatever a damaged length says. confine closes those gaps before it
// sees a module.

const (
	maxTableEntries = 1 << 20 // in all tables together

	header = "\x00asm\x01\x00\x00\x00"
)

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

type confiner struct {
	out         []byte
	leastMemory uint64
	// counter is the index of the global that counts calls, once it has been added.
	counter *uint64
	// arities has the number of parameters of each type, and parameters that of each function.
	arities, parameters []uint64
}

// confine returns the module with its bounds written in, and the memory that it starts with.
func confine(module []byte) (_ []byte, leastMemory uint64, _ error) {
	switch {
	case bytes.HasPrefix(module, []byte(header)):
	case bytes.HasPrefix(module, []byte("\x00asm\x0d")):
		return nil, 0, errors.New("it is a component (WASI preview 2), and not a core module")
	case bytes.Contains(module[:min(len(module), 4096)], []byte("(module")):
		return nil, 0, errors.New("it is WebAssembly text, which wat2wasm turns into a module")
	default:
		return nil, 0, errors.New("it is not a WebAssembly module")
	}
	c := confiner{out: append(make([]byte, 0, len(module)+len(module)/8), header...)}
	file := newCursor(module[len(header):])
	for len(file.rest) > 0 && file.ok() {
		id := file.byte()
		c.section(id, file.sized())
	}
	return c.out, c.leastMemory, *file.err
}

func (c *confiner) section(id byte, in *cursor) {
	if c.counter == nil && id > globalSection {
		c.out = appendSized(append(c.out, globalSection), c.addGlobals(newCursor([]byte{0})))
	}
	content := in.rest
	switch id {
	case customSection:
		// Names are kept for errors. Debug data would only take memory.
		if content = functionNames(in); content == nil {
			return
		}
	case typeSection:
		in.each(func() { c.arities = append(c.arities, in.functionType()) })
	case functionSection:
		in.each(func() {
			if index := in.number(); index < uint64(len(c.arities)) {
				c.parameters = append(c.parameters, c.arities[index])
			} else {
				in.fail(errDamaged)
			}
		})
	case importSection:
		in.each(func() {
			module, name := in.sized().rest, in.sized().rest
			if in.byte() != 0 {
				in.fail(fmt.Errorf("it imports %q, which is not a function", string(module)+"."+string(name)))
			}
			in.number()
		})
	case tableSection:
		content = boundTables(in)
	case memorySection:
		in.each(func() {
			pages, _ := in.limits()
			c.leastMemory = pages * pageSize
		})
	case globalSection:
		content = c.addGlobals(in)
	case exportSection:
		content = c.exportStack(in)
	case codeSection:
		content = c.guardCalls(in)
	default:
		checkLengths(id, in)
	}
	c.out = appendSized(append(c.out, id), content)
}

func boundTables(in *cursor) []byte {
	count := in.count()
	out := binary.AppendUvarint(nil, count)
	for range count {
		kind := in.referenceType()
		least, most := in.limits()
		share := maxTableEntries / count
		if least > share {
			in.fail(fmt.Errorf("its tables have more than %d entries", maxTableEntries))
		}
		out = binary.AppendUvarint(binary.AppendUvarint(append(out, kind, 1), least), min(most, share))
	}
	return out
}

// addGlobals adds the counter and the stack's size after the module's own globals, so their indexes hold.
func (c *confiner) addGlobals(in *cursor) []byte {
	count, mutableZero := in.count(), []byte{typeI32, 1, opI32Const, 0, opEnd}
	c.counter = &count
	return slices.Concat(binary.AppendUvarint(nil, count+2), in.rest, mutableZero, mutableZero)
}

func (c *confiner) exportStack(in *cursor) []byte {
	const global = 3
	count := in.count()
	out := slices.Concat(binary.AppendUvarint(nil, count+1), in.rest, appendSized(nil, []byte(stackExport)), indexed(global, c.stack()))
	for range count {
		in.sized()
		in.byte()
		in.number()
	}
	return out
}

// functionNames returns a name section with only those, or nil for any other section.
func functionNames(section *cursor) []byte {
	const functions = 1
	in := newCursor(section.rest) // Damage here does not spoil the module.
	if string(in.sized().rest) != "name" {
		return nil
	}
	for len(in.rest) > 0 && in.ok() {
		if id, names := in.byte(), in.sized(); id == functions {
			content := names.rest
			names.each(func() {
				names.number()
				names.sized()
			})
			if in.ok() && len(names.rest) == 0 {
				return appendSized([]byte("\x04name\x01"), content)
			}
		}
	}
	return nil
}

// checkLengths fails if a list in the section claims more than the file holds.
func checkLengths(id byte, in *cursor) {
	switch id {
	case elementSection:
		in.each(func() {
			flags := in.placement()
			if flags&3 != 0 {
				in.byte()
			}
			if flags&4 != 0 {
				in.each(in.constant)
			} else {
				in.each(func() { in.number() })
			}
		})
	case dataSection:
		in.each(func() {
			in.placement()
			in.sized()
		})
	case startSection, dataCountSection:
	default:
		in.fail(errNewer)
	}
}

func appendSized(out, content []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(content))), content...)
}

package symbols

import (
	"path"
	"strings"
)

const maxFiles = 1 << 14

// lineTable is one unit's, as in section 6.2 of DWARF 5. debug/dwarf's reader
// allocates whatever counts a header claims, so it is not used.
type lineTable struct {
	folders []sourceFile
	files   []sourceFile
	program []byte

	instructionSize, lineRange uint32
	lineBase                   int32
	startsAsStatement          bool
	// operands has each standard opcode's count of them, from opcode 1.
	operands []byte
}

type sourceFile struct {
	name   []byte
	folder uint32
}

// lineTable returns an empty one for a bad offset or header.
func (d *debugInfo) lineTable(offset int64) *lineTable {
	c, t := cursorAt(d.lines, uint32(offset)).block(), &lineTable{}
	version := c.fixed(2)
	if version >= 5 {
		c.take(2) // the sizes of an address and a segment
	}
	header := c.block()
	if t.instructionSize = header.fixed(1); version >= 4 {
		header.take(1) // operations in an instruction
	}
	t.startsAsStatement, t.lineBase, t.lineRange = header.fixed(1) != 0, int32(int8(header.fixed(1))), header.fixed(1)
	t.operands, t.program = header.take(header.fixed(1)-1), c.rest
	var folders []sourceFile
	if version >= 5 {
		folders, t.files = d.describedFiles(header), d.describedFiles(header)
	} else {
		folders, t.files = listedFiles(header, false), listedFiles(header, true)
	}
	if header.failed || t.lineRange == 0 {
		return &lineTable{}
	}
	t.folders = folders
	return t
}

// listedFiles reads a list of before DWARF 5, whose numbers start at 1.
func listedFiles(c *cursor, withDetails bool) []sourceFile {
	files := []sourceFile{{}}
	for name := c.text(); len(name) > 0 && len(files) < maxFiles; name = c.text() {
		file := sourceFile{name: name}
		if withDetails {
			file.folder, _, _ = c.unsigned(), c.unsigned(), c.unsigned()
		}
		files = append(files, file)
	}
	return files
}

func (d *debugInfo) describedFiles(c *cursor) (files []sourceFile) {
	const isPath, isFolder, maxColumns = 1, 2, 8
	columns := make([][2]uint32, c.fixed(1))
	for i := range columns {
		columns[i] = [2]uint32{c.unsigned(), c.unsigned()}
	}
	count := c.unsigned()
	if count > maxFiles || len(columns) > maxColumns {
		c.fail()
	}
	for ; count > 0 && !c.failed; count-- {
		var file sourceFile
		for _, column := range columns {
			switch text, value := d.cell(c, column[1]); column[0] {
			case isPath:
				file.name = text
			case isFolder:
				file.folder = value
			}
		}
		files = append(files, file)
	}
	return files
}

func (d *debugInfo) cell(c *cursor, form uint32) (text []byte, value uint32) {
	const data2, inline, data1, inNames, unsigned, data16, inLineNames = 0x05, 0x08, 0x0b, 0x0e, 0x0f, 0x1e, 0x1f
	switch form {
	case inline:
		text = c.text()
	case inNames:
		text = cursorAt(d.names, c.fixed(4)).text()
	case inLineNames:
		text = cursorAt(d.lineNames, c.fixed(4)).text()
	case data1:
		value = c.fixed(1)
	case data2:
		value = c.fixed(2)
	case unsigned:
		value = c.unsigned()
	case data16:
		c.take(16)
	default:
		c.fail()
	}
	return text, value
}

// file is the name as the compiler was given it. Folder 0 is the one that it ran in.
func (t *lineTable) file(number int64) string {
	if number < 0 || number >= int64(len(t.files)) {
		return ""
	}
	short := func(name []byte) string { return string(name[max(0, len(name)-maxName):]) }
	file := t.files[number]
	name := short(file.name)
	if file.folder == 0 || uint64(file.folder) >= uint64(len(t.folders)) || strings.HasPrefix(name, "/") {
		return name
	}
	return path.Join(short(t.folders[file.folder].name), name)
}

// row says that the code from an address on is of a line.
type row struct {
	address, file uint32
	line          int32
	statement     bool
	// discriminated is whether it has a number to tell it from other blocks of its line.
	discriminated bool
}

// find takes, of several rows for one address, the last that starts a statement. Like
// gdb, it passes over further blocks of the line that it is in.
func (t *lineTable) find(pc uint32) (found row, ok bool) {
	var best, last row
	first, dropped := true, false
	for next, ends := range t.rows {
		if !first && !ends && next.line == last.line && next.file == last.file {
			if next.discriminated = next.discriminated || last.discriminated; next.discriminated {
				last = next
				continue
			}
		}
		if first {
			dropped = next.address == 0 // by the linker
		} else if !dropped && best.address <= pc && pc < next.address {
			return best, true
		}
		if first || next.address != best.address || next.statement || !best.statement {
			best = next
		}
		first, last = ends, next
	}
	return row{}, false
}

// rows runs the table's program. The second value marks the end of a sequence.
func (t *lineTable) rows(yield func(row, bool) bool) {
	const extended, copyRow, advancePC, advanceLine, setFile, negateStatement, constantAddPC, fixedAdvancePC = 0, 1, 2, 3, 4, 6, 8, 9
	const endSequence, setAddress, setDiscriminator = 1, 2, 4
	start, special := row{file: 1, line: 1, statement: t.startsAsStatement}, uint32(len(t.operands))+1
	for c, r, more := (cursor{rest: t.program}), start, true; more && c.more(); {
		switch opcode := c.fixed(1); {
		case opcode >= special:
			r.address += (opcode - special) / t.lineRange * t.instructionSize
			r.line += t.lineBase + int32((opcode-special)%t.lineRange)
			more = yield(r, false)
			r.discriminated = false
		case opcode == extended:
			switch operation := (cursor{rest: c.take(c.unsigned())}); operation.fixed(1) {
			case endSequence:
				more, r = yield(r, true), start
			case setAddress:
				r.address = uint32(littleEndian(operation.rest))
			case setDiscriminator:
				r.discriminated = operation.unsigned() != 0
			}
		case opcode == copyRow:
			more = yield(r, false)
			r.discriminated = false
		case opcode == advancePC:
			r.address += c.unsigned() * t.instructionSize
		case opcode == advanceLine:
			r.line += c.signed()
		case opcode == setFile:
			r.file = c.unsigned()
		case opcode == negateStatement:
			r.statement = !r.statement
		case opcode == constantAddPC:
			r.address += (255 - special) / t.lineRange * t.instructionSize
		case opcode == fixedAdvancePC:
			r.address += c.fixed(2)
		default:
			for range t.operands[opcode-1] {
				c.unsigned()
			}
		}
	}
}

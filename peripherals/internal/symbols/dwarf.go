package symbols

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"slices"
)

// maxWork bounds the pass over DWARF, in bytes decoded. A small file can refer to
// the same string or list millions of times.
const maxWork = 512 << 20

// The operations that a fixed location is written with.
const opAddress, opPlusConstant, opAddressIndex = 0x03, 0x23, 0xa1

// debugInfo is a program's DWARF, and where things are in it.
type debugInfo struct {
	data *dwarf.Data
	// lines, lineNames and names are .debug_line, .debug_line_str and .debug_str.
	lines, lineNames, names []byte
	units                   []unit
	// bodies has each function before those that were inlined into it.
	bodies []body
	// scopes has the namespace, class or function that an entry is declared in.
	scopes map[dwarf.Offset]dwarf.Offset
	// classes has the definitions that other units may only declare.
	classes map[string]dwarf.Offset
	// work counts towards maxWork.
	work int
}

// unit is one compiled file. lines is where its line table is, or -1.
type unit struct {
	offset dwarf.Offset
	lines  int64
}

// body is a stretch of a function's code.
type body struct {
	start, end uint32
	entry      dwarf.Offset
}

func readDWARF(sections map[string][]byte) (*debugInfo, []variable, error) {
	if err := checkDWARF(sections); err != nil {
		return nil, nil, err
	}
	data, err := dwarf.New(sections[".debug_abbrev"], nil, nil, sections[".debug_info"], nil, nil, sections[".debug_ranges"], sections[".debug_str"])
	if err != nil {
		return nil, nil, err
	}
	for name, contents := range sections {
		_ = data.AddSection(name, contents) // it takes those of DWARF 5, and never fails
	}
	d := &debugInfo{
		data: data, lines: sections[".debug_line"], lineNames: sections[".debug_line_str"], names: sections[".debug_str"],
		scopes: map[dwarf.Offset]dwarf.Offset{}, classes: map[string]dwarf.Offset{},
	}
	located, err := d.index()
	if err != nil {
		return nil, nil, err
	}
	variables, err := d.describe(located)
	if err != nil {
		return nil, nil, err
	}
	return d, variables, nil
}

// index goes through every entry, and returns the variables with a fixed place.
func (d *debugInfo) index() (located []dwarf.Offset, err error) {
	scopes := []dwarf.Offset{0}
	for reader := d.data.Reader(); d.work < maxWork && len(located) < maxSymbols; {
		entry, err := reader.Next()
		if entry == nil {
			return located, err
		}
		d.work += weight(entry)
		scope := scopes[len(scopes)-1]
		inner := scope
		switch entry.Tag {
		case 0:
			scopes = scopes[:max(1, len(scopes)-1)]
		case dwarf.TagCompileUnit, dwarf.TagPartialUnit:
			d.units = append(d.units, unit{entry.Offset, number(entry, dwarf.AttrStmtList, -1)})
			scopes, inner = scopes[:1], 0
		case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
			d.noteClass(entry)
			fallthrough
		case dwarf.TagNamespace:
			inner = d.noteScope(entry, scope)
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			d.noteBodies(entry)
			inner = d.noteScope(entry, scope)
		case dwarf.TagVariable, dwarf.TagMember:
			_, fixed := fixedAddress(entry)
			if fixed {
				located = append(located, entry.Offset)
			}
			// With a type and no place of its own, it may be the origin of one that has.
			if fixed || entry.Val(dwarf.AttrLocation) == nil && entry.Val(dwarf.AttrDataMemberLoc) == nil {
				d.noteScope(entry, scope)
			}
		}
		if entry.Children {
			scopes = append(scopes, inner)
		}
	}
	return nil, errTooMuch()
}

func errTooMuch() error { return errors.New("there is too much of it") }

func weight(entry *dwarf.Entry) int {
	total := 128 + 32*len(entry.Field)
	for _, field := range entry.Field {
		text, _ := field.Val.(string)
		total += len(text)
	}
	return total
}

func (d *debugInfo) noteScope(entry *dwarf.Entry, scope dwarf.Offset) dwarf.Offset {
	if scope != 0 && entry.Val(dwarf.AttrName) != nil {
		d.scopes[entry.Offset] = scope
	}
	return entry.Offset
}

// noteClass forgets a name that two different classes have.
func (d *debugInfo) noteClass(entry *dwarf.Entry) {
	name := nameOf(entry)
	if name == "" || entry.Val(dwarf.AttrDeclaration) != nil {
		return
	}
	if first, seen := d.classes[name]; !seen {
		d.classes[name] = entry.Offset
	} else if other := d.entry(first); other.Val(dwarf.AttrByteSize) != nil && number(other, dwarf.AttrByteSize, 0) != number(entry, dwarf.AttrByteSize, 0) {
		d.classes[name] = 0
	}
}

func (d *debugInfo) noteBodies(entry *dwarf.Entry) {
	ranges, _ := d.data.Ranges(entry) // with none, the symbol table still has its name
	d.work += 256 * len(ranges)
	for _, r := range ranges {
		if r[0] > 1 { // the linker leaves what it dropped at 0 or 1
			d.bodies = append(d.bodies, body{uint32(r[0]), uint32(r[1]), entry.Offset})
		}
	}
}

// fixedAddress gives 0 for an address that only the symbol table tells.
func fixedAddress(entry *dwarf.Entry) (address uint32, fixed bool) {
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	c := cursor{rest: location}
	switch c.fixed(1) {
	case opAddress:
		address = c.fixed(4)
		if c.more() && c.rest[0] == opPlusConstant {
			c.take(1)
			address += c.unsigned()
		}
		return address, address != 0 && !c.more() && !c.failed
	case opAddressIndex:
		c.unsigned()
		return 0, !c.more()
	}
	return 0, false
}

func (d *debugInfo) describe(located []dwarf.Offset) (variables []variable, err error) {
	tables := map[int64]*lineTable{}
	for _, offset := range located {
		origins := d.origins(offset)
		v := variable{name: d.fullName(origins, &d.work)}
		if d.work > maxWork {
			return nil, errTooMuch()
		}
		v.address, _ = fixedAddress(origins[0])
		v.linkName, _ = having(origins, dwarf.AttrLinkageName).Val(dwarf.AttrLinkageName).(string)
		v.linkName = cmp.Or(v.linkName, lastName(v.name))
		declared := having(origins, dwarf.AttrDeclFile)
		lines := d.unitOf(declared.Offset).lines
		if tables[lines] == nil {
			tables[lines] = d.lineTable(lines)
			d.work += 256 * len(tables[lines].files)
		}
		v.file = tables[lines].file(number(declared, dwarf.AttrDeclFile, -1))
		if at, typed := having(origins, dwarf.AttrType).Val(dwarf.AttrType).(dwarf.Offset); typed {
			v.typ = func() *dataType { return d.typeAt(at) }
		}
		variables = append(variables, v)
	}
	return variables, nil
}

// entry returns an empty one for a bad offset.
func (d *debugInfo) entry(offset dwarf.Offset) *dwarf.Entry {
	entry, _ := d.open(offset)
	return entry
}

// open also returns a reader that is at the entry's children.
func (d *debugInfo) open(offset dwarf.Offset) (*dwarf.Entry, *dwarf.Reader) {
	reader := d.data.Reader()
	reader.Seek(offset)
	if entry, _ := reader.Next(); entry != nil && offset != 0 {
		return entry, reader
	}
	return &dwarf.Entry{}, reader
}

// origins is an entry and those that it completes, with its declaration last.
func (d *debugInfo) origins(offset dwarf.Offset) (chain []*dwarf.Entry) {
	const longest = 4 // a copy, its abstract instance, a definition and a declaration
	for more := true; more && len(chain) < longest; {
		entry := d.entry(offset)
		chain = append(chain, entry)
		if offset, more = entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); !more {
			offset, more = entry.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
	}
	return chain
}

// having returns the first entry with the attribute, or else the last.
func having(chain []*dwarf.Entry, attribute dwarf.Attr) *dwarf.Entry {
	for _, entry := range chain {
		if entry.Val(attribute) != nil {
			return entry
		}
	}
	return chain[len(chain)-1]
}

// fullName has the scopes in front, and adds what that took to work.
func (d *debugInfo) fullName(origins []*dwarf.Entry, work *int) (name string) {
	for range maxDepth {
		for _, entry := range origins {
			*work += weight(entry)
		}
		if part := nameOf(having(origins, dwarf.AttrName)); name == "" {
			name = part
		} else if part != "" {
			name = part + "::" + name
		}
		scope, nested := d.scopes[origins[len(origins)-1].Offset]
		if !nested || len(name) > maxName {
			break
		}
		origins = d.origins(scope)
	}
	return name
}

func (d *debugInfo) unitOf(offset dwarf.Offset) unit {
	after, _ := slices.BinarySearchFunc(d.units, offset, func(u unit, offset dwarf.Offset) int { return cmp.Compare(u.offset, offset) })
	if after == 0 {
		return unit{lines: -1}
	}
	return d.units[after-1]
}

func nameOf(entry *dwarf.Entry) string {
	name, _ := entry.Val(dwarf.AttrName).(string)
	return name[:min(len(name), maxName)]
}

func number(entry *dwarf.Entry, attribute dwarf.Attr, otherwise int64) int64 {
	if value, ok := entry.Val(attribute).(int64); ok {
		return value
	}
	return otherwise
}

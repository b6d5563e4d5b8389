package symbols

import "debug/dwarf"

// maxTypeEntries bounds the entries that are read for one variable's type.
const maxTypeEntries = 200_000

// typeReader reads types as they are needed. debug/dwarf's own leave out base
// classes and references, and recurse as deep as the file likes.
type typeReader struct {
	*debugInfo
	known   map[dwarf.Offset]*dataType
	entries int
}

func (d *debugInfo) typeAt(offset dwarf.Offset) *dataType {
	return (&typeReader{debugInfo: d, known: map[dwarf.Offset]*dataType{}}).at(offset)
}

func (r *typeReader) at(offset dwarf.Offset) *dataType {
	if r.known[offset] == nil {
		r.known[offset] = &dataType{fill: func(t *dataType) { r.fill(t, offset) }}
	}
	return r.known[offset]
}

func (r *typeReader) typeOf(entry *dwarf.Entry) *dataType {
	if offset, ok := entry.Val(dwarf.AttrType).(dwarf.Offset); ok {
		return r.at(offset)
	}
	return nil
}

func (r *typeReader) fill(t *dataType, offset dwarf.Offset) {
	entry, reader := r.open(offset)
	t.name, t.size, t.target = nameOf(entry), uint32(number(entry, dwarf.AttrByteSize, 0)), r.typeOf(entry)
	switch entry.Tag {
	case dwarf.TagBaseType:
		t.kind, t.signed = baseKind(entry)
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		t.kind = alias
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		t.kind, t.size = pointer, uint32(number(entry, dwarf.AttrByteSize, int64(reader.AddressSize())))
	case dwarf.TagSubroutineType:
		t.kind = code
	case dwarf.TagArrayType:
		fillArray(t, r.children(entry, reader))
	case dwarf.TagEnumerationType:
		t.kind = enumeration
		if underlying, ok := entry.Val(dwarf.AttrType).(dwarf.Offset); ok {
			_, t.signed = baseKind(r.entry(underlying))
		}
		for _, child := range r.children(entry, reader) {
			value := number(child, dwarf.AttrConstValue, 0)
			t.enumerators, t.signed = append(t.enumerators, enumerator{nameOf(child), value}), t.signed || value < 0
		}
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		if entry.Val(dwarf.AttrDeclaration) != nil {
			t.kind, t.target = alias, r.at(r.classes[t.name])
			return
		}
		t.kind = structure
		for _, child := range r.children(entry, reader) {
			if m, ok := r.member(child); ok {
				t.members = append(t.members, m)
			}
		}
	}
}

func baseKind(entry *dwarf.Entry) (_ kind, signed bool) {
	const isBool, isFloat, isSigned, isSignedChar, isUnsigned, isUnsignedChar, isUTF = 2, 4, 5, 6, 7, 8, 16
	switch number(entry, dwarf.AttrEncoding, 0) {
	case isBool:
		return boolean, false
	case isFloat:
		return float, false
	case isSigned, isSignedChar:
		return integer, true
	case isUnsigned, isUnsignedChar, isUTF:
		return integer, false
	}
	return opaque, false
}

func (r *typeReader) children(parent *dwarf.Entry, reader *dwarf.Reader) (children []*dwarf.Entry) {
	for depth := 1; parent.Children && depth > 0 && r.entries < maxTypeEntries; {
		entry, _ := reader.Next()
		if entry == nil {
			break
		}
		if r.entries += 1 + weight(entry)/1024; entry.Tag == 0 {
			depth--
		} else if depth == 1 {
			children = append(children, entry)
		}
		if entry.Children {
			depth++
		}
	}
	return children
}

// fillArray makes an array of arrays for each dimension after the first.
func fillArray(t *dataType, dimensions []*dwarf.Entry) {
	element := t.target
	t.kind = array
	for i, dimension := range dimensions {
		if i > 0 {
			t.target = &dataType{kind: array, target: element}
			t = t.target
		}
		t.count = uint32(number(dimension, dwarf.AttrCount, number(dimension, dwarf.AttrUpperBound, -1)+1))
	}
}

// member leaves out static members, and virtual bases, whose place is not fixed.
func (r *typeReader) member(entry *dwarf.Entry) (member, bool) {
	if entry.Tag != dwarf.TagMember && entry.Tag != dwarf.TagInheritance || entry.Val(dwarf.AttrDeclaration) != nil {
		return member{}, false
	}
	offset := number(entry, dwarf.AttrDataMemberLoc, 0)
	if expression, ok := entry.Val(dwarf.AttrDataMemberLoc).([]byte); ok {
		c := cursor{rest: expression}
		if c.fixed(1) != opPlusConstant {
			return member{}, false
		}
		offset = int64(c.unsigned())
	}
	bits, bitOffset := number(entry, dwarf.AttrBitSize, 0), number(entry, dwarf.AttrDataBitOffset, 8*offset)
	if fromTop, old := entry.Val(dwarf.AttrBitOffset).(int64); old {
		bitOffset += 8*number(entry, dwarf.AttrByteSize, 0) - fromTop - bits
	}
	return member{nameOf(entry), r.typeOf(entry), uint32(bitOffset), uint32(bits)}, bitOffset >= 0 && bits >= 0 && bits <= 64
}

package symbols

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// maxDepth bounds every chain in a file: of types, scopes and origins.
const maxDepth = 32

// maxMembers bounds a struct, with those of its bases.
const maxMembers = 4096

type kind int

const (
	opaque kind = iota // only bytes
	alias              // a typedef, const or volatile
	integer
	float
	boolean
	enumeration
	pointer
	array
	structure // or a union or class
	code
)

// dataType is a type, from either kind of debugging information.
type dataType struct {
	kind   kind
	name   string
	size   uint32 // not of an alias or array
	signed bool
	target *dataType
	// count is an array's length, and 0 where that is not known.
	count       uint32
	members     []member
	enumerators []enumerator
	// fill, unless nil, sets the rest when the type is first needed.
	fill func(*dataType)
}

// member has no name if it is a base class, or an anonymous struct or union.
type member struct {
	name string
	typ  *dataType
	// bits is 0 for the type's whole size.
	bitOffset, bits uint32
}

type enumerator struct {
	name  string
	value int64
}

// filled takes nil for void.
func (t *dataType) filled() *dataType {
	if t == nil {
		return &dataType{name: "void"}
	}
	if fill := t.fill; fill != nil {
		t.fill = nil
		fill(t)
	}
	return t
}

// plain looks through aliases.
func (t *dataType) plain() *dataType {
	for range maxDepth {
		if t = t.filled(); t.kind != alias {
			return t
		}
		t = t.target
	}
	return &dataType{}
}

// bytes is the type's size, or 0 where that is unknown or absurd.
func (t *dataType) bytes() uint32 {
	size := uint64(1)
	for range maxDepth {
		t = t.plain()
		if t.kind != array {
			size *= uint64(t.size)
		} else {
			size *= uint64(t.count)
		}
		if size > math.MaxInt32 {
			break
		}
		if t.kind != array {
			return uint32(size)
		}
		t = t.target
	}
	return 0
}

// isText is false for signed and unsigned char, which int8_t and uint8_t are.
func (t *dataType) isText() bool {
	t = t.plain()
	return t.kind == integer && t.size == 1 && t.name == "char"
}

func (t *dataType) String() string {
	stars, lengths := "", ""
	for range maxDepth {
		switch t = t.filled(); {
		case t.name != "" || t.kind != alias && t.kind != pointer && t.kind != array:
			return strings.TrimSpace(cmp.Or(t.name, t.standIn())+" "+stars) + lengths
		case t.kind == pointer:
			stars += "*"
		case t.kind == array && stars == "":
			lengths += fmt.Sprintf("[%d]", t.count)
		case t.kind == array:
			return "array " + stars + lengths
		}
		t = t.target
	}
	return ""
}

// standIn is for a type with no name. Stabs leave out many.
func (t *dataType) standIn() string {
	switch {
	case t.kind == integer && t.signed:
		return fmt.Sprintf("int%d_t", 8*t.size)
	case t.kind == integer:
		return fmt.Sprintf("uint%d_t", 8*t.size)
	}
	return cmp.Or(map[kind]string{float: "float", boolean: "bool", enumeration: "enum", structure: "struct", code: "function"}[t.kind], "void")
}

// fields lists the named members, with those of bases and anonymous members in
// their places. One that a nearer one hides gets its base's name in front.
func (t *dataType) fields() []member {
	var fields []member
	taken, visits := map[string]bool{}, 0
	var walk func(t *dataType, bitOffset uint32, depth int)
	walk = func(t *dataType, bitOffset uint32, depth int) {
		members := t.members[:min(len(t.members), maxMembers-visits)]
		visits += len(members)
		hidden := make([]bool, len(members))
		for i, m := range members {
			hidden[i], taken[m.name] = taken[m.name], true
		}
		for i, m := range members {
			switch m.bitOffset += bitOffset; {
			case m.name == "" && depth < maxDepth:
				walk(m.typ.plain(), m.bitOffset, depth+1)
			case m.name == "" || strings.HasPrefix(m.name, "_vptr"):
			case hidden[i]:
				m.name = t.name + "::" + m.name
				fallthrough
			default:
				fields = append(fields, m)
			}
		}
	}
	walk(t, 0, 0)
	return fields
}

// extent is the bytes that hold a member, from the start of its struct.
func (m member) extent() (offset, size uint32) {
	if m.bits == 0 {
		return m.bitOffset / 8, m.typ.bytes()
	}
	return m.bitOffset / 8, (m.bitOffset%8 + m.bits + 7) / 8
}

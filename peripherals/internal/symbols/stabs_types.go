package symbols

import (
	"cmp"
	"math/bits"
	"strconv"
	"strings"
)

// stabParser reads the types of one stab after another.
type stabParser struct {
	rest   string
	failed bool
	// wordSize is that of an int and of a pointer.
	wordSize       uint32
	numbered, tags map[string]*dataType
	// references and structs are what endUnit has yet to finish.
	references, structs []*dataType
	made                int
}

func (p *stabParser) fail() { p.rest, p.failed = "", true }

func (p *stabParser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *stabParser) until(end string) (text string) {
	text, p.rest, _ = strings.Cut(p.rest, end)
	return text
}

func (p *stabParser) letter() byte {
	if p.rest == "" {
		p.fail()
		return 0
	}
	letter := p.rest[0]
	p.rest = p.rest[1:]
	return letter
}

// number reads up to end. One with a leading 0 is octal.
func (p *stabParser) number(end string) int64 {
	text := p.until(end)
	if value, err := strconv.ParseInt(text, 0, 64); err == nil {
		return value
	}
	value, _ := strconv.ParseUint(text, 0, 64) // the largest, if it is larger still
	return int64(value)
}

// name ends at a colon that is not one of a pair.
func (p *stabParser) name() string {
	for at := 0; at < min(len(p.rest), maxName); at++ {
		if strings.HasPrefix(p.rest[at:], "::") {
			at++
		} else if name := p.rest[:at]; p.rest[at] == ':' {
			p.rest = p.rest[at+1:]
			return name
		}
	}
	p.fail()
	return ""
}

// typ reads a type's number, and its definition if one follows.
func (p *stabParser) typ(depth int) *dataType {
	id := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789"))]
	if strings.HasPrefix(p.rest, "(") {
		id = p.rest[:strings.IndexByte(p.rest, ')')+1]
	}
	if id == "" || depth > maxDepth || p.made > maxStabTypes {
		p.fail()
		return &dataType{}
	}
	p.rest = p.rest[len(id):]
	t := p.numbered[id]
	if t == nil {
		t = &dataType{}
		p.numbered[id], p.made = t, p.made+1
	}
	if p.skip("=") {
		if p.define(t, depth+1); p.failed {
			*t = dataType{}
		}
	}
	return t
}

func (p *stabParser) define(t *dataType, depth int) {
	*t = dataType{name: t.name}
	if p.skip("@s") {
		t.size = uint32(p.number(";") / 8)
	}
	if strings.ContainsAny(p.rest[:min(1, len(p.rest))], "(0123456789") {
		if target := p.typ(depth); target != t { // only void is itself
			t.kind, t.target = alias, target
		}
		return
	}
	switch p.letter() {
	case 'k', 'B':
		t.kind, t.target = alias, p.typ(depth)
	case '*', '&':
		t.kind, t.size, t.target = pointer, cmp.Or(t.size, p.wordSize), p.typ(depth)
	case 'f':
		t.kind, t.target = code, p.typ(depth)
	case '#': // a method: its class, its result and its parameters
		p.skip("#")
		for t.kind, t.target = code, p.typ(depth); p.skip(","); {
			p.typ(depth)
		}
		p.skip(";")
	case 'x':
		p.letter()
		t.kind, t.name, p.references = alias, p.name(), append(p.references, t)
	case '-': // a built-in type, of which GCC uses only bool
		if p.number(";") == 16 {
			t.kind, t.size = boolean, cmp.Or(t.size, 1)
		}
	case 'R': // a complex number
		p.until(";")
		t.size = uint32(p.number(";"))
		p.until(";")
	case 'r':
		p.defineRange(t, depth)
	case 'a':
		p.skip("r")
		p.typ(depth)
		p.skip(";")
		first, last := p.number(";"), p.number(";")
		t.kind, t.count, t.target = array, uint32(last-first+1), p.typ(depth)
	case 'e':
		for t.kind, t.size = enumeration, cmp.Or(t.size, p.wordSize); p.rest != "" && !p.skip(";"); {
			e := enumerator{p.until(":"), p.number(",")}
			t.enumerators, t.signed = append(t.enumerators, e), t.signed || e.value < 0
		}
	case 's', 'u':
		p.defineStruct(t, depth)
	default:
		p.fail()
	}
}

// defineRange knows that the range "4;0" is a float of 4 bytes, and that a plain char is "0;127".
func (p *stabParser) defineRange(t *dataType, depth int) {
	p.typ(depth)
	p.skip(";")
	low, high := p.number(";"), p.number(";")
	if low > 0 && high == 0 {
		t.kind, t.size = float, uint32(low)
		return
	}
	t.kind, t.signed = integer, low != 0 || high == 127
	t.size = cmp.Or(t.size, uint32(bits.Len64(uint64(high))+7)/8)
}

func (p *stabParser) defineStruct(t *dataType, depth int) {
	digits := len(p.rest) - len(strings.TrimLeft(p.rest, "0123456789"))
	size, _ := strconv.ParseUint(p.rest[:digits], 10, 31) // with none, nothing of it is decoded
	t.kind, t.size, p.rest, p.structs = structure, uint32(size), p.rest[digits:], append(p.structs, t)
	if p.skip("!") {
		for bases := p.number(","); bases > 0 && !p.failed; bases-- {
			virtual, _ := p.letter() == '1', p.letter()
			base := member{bitOffset: uint32(p.number(",")), typ: p.typ(depth)}
			if p.skip(";"); !virtual {
				t.members = append(t.members, base)
			}
		}
	}
	for !p.failed && !p.skip(";") {
		m := member{name: p.until(":")}
		if p.skip(":") {
			p.skipMethods(depth)
			continue
		}
		if p.skip("/") {
			p.letter() // who may see it
		}
		if m.typ = p.typ(depth); !p.skip(",") {
			p.until(";") // a static member's symbol
			continue
		}
		m.bitOffset, m.bits = uint32(p.number(",")), uint32(p.number(";"))
		t.members = append(t.members, m)
	}
	if p.skip("~%") {
		p.typ(depth)
		p.skip(";")
	}
}

// skipMethods reads those of one name, for the types that they define in passing.
func (p *stabParser) skipMethods(depth int) {
	for !p.failed && !p.skip(";") {
		p.typ(depth)
		p.until(";")
		p.letter()
		if p.letter(); p.letter() == '*' { // virtual
			p.until(";")
			p.typ(depth)
			p.skip(";")
		}
	}
}

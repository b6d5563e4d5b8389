package symbols

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// maxValue is the most bytes of a value that are read.
const maxValue = 8 << 10

// Memory fills data from a chip. It is asked for whatever address the program's
// pointers hold, so it should fail with an [*Error] for one that is not safe to read.
// Any other error is taken for the link's.
type Memory func(space Space, address uint32, data []byte) error

// Variable is a variable, or a part of one, that can be read again and again. It
// is not for concurrent use.
type Variable struct {
	file *File
	// pointers lead to the value: each is read at the sum of the last and its offset.
	pointers []hop
	offset   uint32
	// part has the type, and where a bit field starts in its first byte.
	part    member
	untyped string
}

type hop struct{ offset, size uint32 }

// Value is what a [Variable] held.
type Value struct {
	Space   Space
	Address uint32
	Bytes   []byte
	// Type is as the source has it, without const and volatile.
	Type string
	// Decoded is an int64, uint64, float32, float64, bool or string, a []any, a
	// [Struct] or a [Pointer]. An enum is its name if it has one, NaN and the
	// infinities are strings, and a part of no known type is hexadecimal text.
	Decoded any
	// Note says why Decoded is nil, or is not the whole value.
	Note string
}

// Lookup finds a global or static variable, or a part of one: "pump.rates[2]",
// "next->id", "*cursor". Statics of one name are told apart as "loop::calls" and
// "main.c::count". The error is an [*Error].
func (f *File) Lookup(text string) (*Variable, error) {
	e, err := parseExpression(text)
	if err != nil {
		return nil, err
	}
	found, err := f.find(e)
	if err != nil {
		return nil, err
	}
	v := &Variable{file: f, offset: found.address}
	if v.part.typ, v.untyped = f.typeOf(found); v.untyped != "" && len(e.steps) > 0 {
		return nil, fault("read all of it as bytes; "+v.untyped, "the parts of %s are not known", names.Quote(found.name))
	}
	for _, s := range e.steps {
		if s.member != "" {
			err = v.enterMember(s.member)
		} else {
			err = v.enterElement(s.index)
		}
		if err != nil {
			return nil, err
		}
	}
	return v, v.checkSize()
}

// typeOf gives an opaque type, and why, where the file has none that fits.
func (f *File) typeOf(v variable) (_ *dataType, whyNot string) {
	bytes := &dataType{size: v.size}
	switch {
	case v.typ == nil && f.debugFault != nil:
		return bytes, fmt.Sprintf("the ELF file's debugging information cannot be read: %v", f.debugFault)
	case v.typ == nil && f.avr: // whose stabs leave out the statics of a function that was inlined
		return bytes, "the ELF file has no type for it, which compiling and linking with -gdwarf-2 adds"
	case v.typ == nil:
		return bytes, "the ELF file has no type for it, which building with -g adds"
	}
	t := v.typ()
	if open := t.plain(); open.kind == array && open.count == 0 && open.target.bytes() > 0 {
		t = &dataType{kind: array, target: open.target, count: v.size / open.target.bytes()}
	}
	if size := t.bytes(); size == 0 || v.size != 0 && size > v.size {
		return bytes, "the type that the ELF file has for it does not fit its size"
	}
	return t, ""
}

func (v *Variable) follow(t *dataType) {
	v.pointers, v.offset, v.part = append(v.pointers, hop{v.offset, min(t.size, 4)}), 0, member{typ: t.target}
}

func (v *Variable) enterMember(name string) error {
	if t := v.part.typ.plain(); t.kind == pointer {
		v.follow(t)
	}
	t := v.part.typ.plain()
	if t.kind != structure {
		return fault("leave out ."+name, "a value of type %v has no members", v.part.typ)
	}
	fields := t.fields()
	i := slices.IndexFunc(fields, func(m member) bool { return m.name == name })
	if i < 0 {
		err := fault(names.Suggest(name, memberNames(fields)), "%v has no member %s", v.part.typ, names.Quote(name))
		err.Unknown = true
		return err
	}
	v.part = fields[i]
	v.offset, v.part.bitOffset = v.offset+v.part.bitOffset/8, v.part.bitOffset%8
	return nil
}

func memberNames(fields []member) (list []string) {
	for _, m := range fields[:min(len(fields), 200)] {
		list = append(list, m.name)
	}
	return list
}

func (v *Variable) enterElement(index uint32) error {
	t := v.part.typ.plain()
	switch {
	case t.kind == pointer:
		v.follow(t)
	case t.kind != array:
		return fault("leave out the [ ] or *", "a value of type %v has no elements", v.part.typ)
	case t.count > 0 && index >= t.count:
		return fault(fmt.Sprintf("the last is [%d]", t.count-1), "%v has no element %d", v.part.typ, index)
	}
	offset := uint64(v.offset) + uint64(index)*uint64(t.target.bytes())
	if offset > math.MaxUint32 {
		return fault("give a smaller index", "element %d lies past the end of memory", index)
	}
	v.offset, v.part = uint32(offset), member{typ: t.target}
	return nil
}

func (v *Variable) checkSize() error {
	if _, size := v.part.extent(); size == 0 {
		return fault("name an element or a member, or read its address", "the size of %v is not known", v.part.typ)
	}
	return nil
}

// Read follows the pointers that the expression goes through, and decodes the value.
// Of a value over 8 KiB it reads the start.
func (v *Variable) Read(memory Memory) (Value, error) {
	f, base := v.file, uint32(0)
	read := func(offset, size uint32) (Value, error) {
		value := Value{Bytes: make([]byte, size)}
		end := uint64(base) + uint64(offset) + uint64(size)
		if end > math.MaxUint32+1 || f.avr && base != 0 && end > avrEEPROM {
			return Value{}, fault("read the pointer itself", "a pointer on the way leads past the end of memory")
		}
		value.Space, value.Address = f.place(base + offset)
		return value, memory(value.Space, value.Address, value.Bytes)
	}
	for _, next := range v.pointers {
		held, err := read(next.offset, next.size)
		if err != nil {
			return Value{}, err
		}
		target := uint32(littleEndian(held.Bytes))
		if target == 0 {
			return Value{}, fault("read it again once the program has set it", "the pointer at %#x is null", held.Address)
		}
		base = f.pointsTo(target)
	}
	_, size := v.part.extent()
	value, err := read(v.offset, min(size, maxValue))
	if err != nil {
		return Value{}, err
	}
	d := decoder{file: f, memory: memory, cut: size > maxValue}
	if value.Note = v.untyped; v.untyped == "" {
		value.Type, value.Decoded = v.part.typ.String(), d.decode(v.part, value.Bytes, 0)
	}
	if d.cut && value.Note == "" {
		value.Note = "it is too large to show whole; name an element or a member"
	}
	return value, d.err
}

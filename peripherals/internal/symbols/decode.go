package symbols

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

const (
	// maxParts bounds a value's elements and members, which unions multiply.
	maxParts = 2 * maxValue
	// Of a value's pointers, maxNamed get a symbol and maxFollowed their text.
	maxNamed, maxFollowed = 256, 16
	maxText               = 256
)

// Struct is a struct, union or class. In JSON it is an object, in the source's order.
type Struct []Member

// Member is a part of a [Struct].
type Member struct {
	Name  string
	Value any
}

// MarshalJSON writes an object.
func (s Struct) MarshalJSON() ([]byte, error) {
	text := []byte("{")
	for i, m := range s {
		pair, err := json.Marshal(map[string]any{m.Name: m.Value})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, pair[1:len(pair)-1]...)
	}
	return append(text, '}'), nil
}

// Pointer is a pointer's value.
type Pointer struct {
	// Address is in hexadecimal, with 0x.
	Address string `json:"address"`
	// Symbol is the variable or function there, if one is.
	Symbol string `json:"symbol,omitempty"`
	// Text is the string that a char pointer leads to. It ends in "…" if it goes on.
	Text *string `json:"text,omitempty"`
}

type decoder struct {
	file                   *File
	memory                 Memory
	parts, named, followed int
	// cut is whether something was left out.
	cut bool
	err error
}

// decode takes the bytes from the part's first on. There may be too few.
func (d *decoder) decode(part member, data []byte, depth int) any {
	t := part.typ.plain()
	_, size := part.extent()
	d.parts++
	data = data[:min(uint64(size), uint64(len(data)))]
	switch {
	case t.kind == array:
		return d.array(t, data, depth)
	case t.kind == structure:
		return d.structure(t, data, depth)
	case t.kind == opaque || t.kind == code || size == 0 || t.size == 0 || t.size > 8 || len(data) < int(size):
		d.parts += len(data) / 8
		return hex.EncodeToString(data)
	}
	value, bits := littleEndian(data), 8*t.size
	if part.bits != 0 {
		shift := part.bitOffset % 8
		value, bits = value>>shift|littleEndian(data[min(len(data), 8):])<<(64-shift), part.bits
	}
	mask := uint64(math.MaxUint64) >> (64 - bits)
	return d.scalar(t, value&mask, bits, mask)
}

func (d *decoder) scalar(t *dataType, value uint64, bits uint32, mask uint64) any {
	d.parts += len(t.enumerators) / 1024
	for _, e := range t.enumerators {
		if uint64(e.value)&mask == value && (e.value == int64(value) || e.value == signExtend(value, bits) || bits == 8*t.size) {
			return e.name
		}
	}
	switch {
	case t.kind == pointer:
		return d.pointer(t, uint32(value))
	case t.kind == boolean && value <= 1: // any other is a sign of damage, and is shown
		return value == 1
	case t.kind == float && bits == 32:
		return finite(math.Float32frombits(uint32(value)))
	case t.kind == float && bits == 64:
		return finite(math.Float64frombits(value))
	case t.kind == float:
		return fmt.Sprintf("%#x", value)
	case t.signed:
		return signExtend(value, bits)
	}
	return value
}

// finite spells out what JSON has no number for.
func finite[F float32 | float64](value F) any {
	if wide := float64(value); math.IsNaN(wide) || math.IsInf(wide, 0) {
		return fmt.Sprint(value)
	}
	return value
}

func (d *decoder) hasRoom(depth int) bool {
	room := depth < maxDepth && d.parts < maxParts
	d.cut = d.cut || !room
	return room
}

func (d *decoder) array(t *dataType, data []byte, depth int) any {
	if text, _, _ := bytes.Cut(data, []byte{0}); t.target.isText() && utf8.Valid(text) {
		d.parts += len(text) / 8
		return string(text)
	}
	elements, stride := []any{}, int(t.target.bytes())
	// An element that is cut short is worth showing only if there is no whole one.
	for at := 0; at < len(data) && (at == 0 || stride <= len(data)-at) && d.hasRoom(depth); at += stride {
		elements = append(elements, d.decode(member{typ: t.target}, data[at:], depth+1))
	}
	return elements
}

func (d *decoder) structure(t *dataType, data []byte, depth int) Struct {
	members := Struct{}
	for _, m := range t.fields() {
		offset, size := m.extent()
		kind := m.typ.plain().kind
		if kind == array || kind == structure {
			size = min(size, 1)
		}
		if uint64(offset)+uint64(size) > uint64(len(data)) {
			d.parts++
		} else if d.hasRoom(depth) {
			members = append(members, Member{m.name, d.decode(m, data[offset:], depth+1)})
		}
	}
	d.parts += max(0, len(t.members)-len(members))
	return members
}

func (d *decoder) pointer(t *dataType, value uint32) Pointer {
	p := Pointer{Address: fmt.Sprintf("%#x", value)}
	if d.named++; value == 0 || d.named > maxNamed {
		return p
	}
	switch {
	case t.target.plain().kind != code:
		p.Symbol = d.file.symbolAt(d.file.pointsTo(value))
	case d.file.avr: // which counts code in words
		p.Symbol = d.file.functionAt(2 * value)
	default:
		p.Symbol = d.file.functionAt(value &^ 1)
	}
	if t.target.isText() && d.followed < maxFollowed && d.err == nil {
		d.followed++
		p.Text = d.text(d.file.pointsTo(value))
	}
	return p
}

// text is nil for what cannot be read, or is no text.
func (d *decoder) text(linked uint32) *string {
	const step = 32 // aligned, so that no read runs past the end of a memory
	var text []byte
	for ended := false; !ended; {
		space, address := d.file.place(linked + uint32(len(text)))
		part := make([]byte, step-address%step)
		if err := d.memory(space, address, part); err != nil {
			if !errors.As(err, new(*Error)) {
				d.err = err
			}
			return nil
		}
		part, _, ended = bytes.Cut(part, []byte{0})
		if text = append(text, part...); len(text) > maxText {
			end := maxText
			for end > 0 && !utf8.RuneStart(text[end]) {
				end--
			}
			text, ended = append(text[:end], "…"...), true
		}
	}
	if !utf8.Valid(text) {
		return nil
	}
	return new(string(text))
}

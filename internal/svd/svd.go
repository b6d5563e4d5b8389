// Package svd gives a chip's registers names and meanings. They come from a
// CMSIS-SVD file, or from what is built in. Every error is a [*boards.Error].
//
// A file is taken as it is, and only the part that is asked for is worked out. So a
// vendor's slip in one peripheral does not cost the others.
package svd

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
)

// Device is the description of one chip. It is safe for concurrent use.
type Device struct{ root *element }

// Register is one register of a [Device], or one field of it.
type Register struct {
	// Name is in full, as "GPIOA.MODER".
	Name string
	// Span is 1, 2, 4 or 8 bytes, to be read in one piece.
	Span boards.Span
	// ReadEffect says what reading it changes, or may change. It is empty for most.
	ReadEffect string

	source, description string
	fields              []field
}

type field struct {
	name, description string
	low, width        uint64
	writeOnly         bool
	meanings          []meaning
}

// meaning names the values that equal value in the bits of mask.
type meaning struct {
	name, description string
	value, mask       uint64
}

// Reading is what a register held.
type Reading struct {
	Register    string `json:"register"`
	Description string `json:"description,omitempty"`
	// Source is the name of the device that describes it.
	Source string `json:"source,omitempty"`
	// Value is the whole register, in hexadecimal.
	Value string `json:"value"`
	// Fields are those that can be read, from the lowest bit up.
	Fields []FieldReading `json:"fields,omitempty"`
}

// FieldReading is what a field held.
type FieldReading struct {
	Name string `json:"name"`
	// Bits is "5" or "11:10".
	Bits  string `json:"bits"`
	Value uint64 `json:"value"`
	// Meaning is of this value, and Description of the field.
	Meaning     string `json:"meaning,omitempty"`
	Description string `json:"description,omitempty"`
}

// Decode explains the bytes that were read from the register's Span.
func (r Register) Decode(data []byte) Reading {
	var padded [8]byte
	copy(padded[:r.Span.Size], data)
	value := binary.LittleEndian.Uint64(padded[:])
	reading := Reading{Register: r.Name, Description: r.description, Source: r.source, Value: fmt.Sprintf("0x%0*x", 2*int(r.Span.Size), value)}
	for _, f := range r.fields {
		reading.Fields = append(reading.Fields, f.decode(value))
	}
	return reading
}

func (f field) decode(register uint64) FieldReading {
	reading := FieldReading{Name: f.name, Bits: fmt.Sprint(f.low), Value: register >> f.low & (1<<f.width - 1), Description: f.description}
	if f.width > 1 {
		reading.Bits = fmt.Sprintf("%d:%d", f.low+f.width-1, f.low)
	}
	if i := slices.IndexFunc(f.meanings, func(m meaning) bool { return reading.Value&m.mask == m.value }); i >= 0 {
		reading.Meaning = f.meanings[i].String()
	}
	return reading
}

func (m meaning) String() string {
	if m.name == "" || m.description == "" {
		return m.name + m.description
	}
	if m.name == m.description {
		return m.name
	}
	return m.name + ": " + m.description
}

func fault(fix, format string, args ...any) *boards.Error {
	return &boards.Error{Cause: fmt.Sprintf(format, args...), Fix: fix}
}

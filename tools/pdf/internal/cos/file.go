// Package cos reads the object layer of a PDF file, as clause 7 of ISO 32000
// defines it: syntax, cross-references, filters, encryption and the page tree.
//
// No number in a file is believed. Every loop spends from an allowance and
// watches a context, every recursion has a depth, and what is kept is counted.
// A value of the wrong type reads as its zero value.
package cos

import (
	"bytes"
	"context"
	"io"
	"slices"
)

// File is an open PDF. It is not safe for concurrent use.
type File struct {
	// Pages are the page objects, in order.
	Pages []Ref
	// Repaired is set once objects have had to be found by scanning.
	Repaired bool
	// Damaged is set when data was missing or corrupt under the last [File.Guard].
	Damaged bool

	source  io.ReaderAt
	size    int
	trailer Dict
	// places has, by object number, an offset, or minus the number of an object stream.
	places     []int32
	objects    map[Ref]any
	containers map[Ref]*container
	crypt      *crypt

	ctx            context.Context
	allowed, spent int64
	held, depth    int
}

// Stream is a dictionary with data, which [File.Data] reads.
type Stream struct {
	Dict
	number, generation, start int
}

// container is an unpacked object stream.
type container struct {
	data    []byte
	offsets map[Ref]int
}

// Open finds the pages of a file, which must be smaller than 2 GiB.
func Open(ctx context.Context, source io.ReaderAt, size int64) (*File, error) {
	f := &File{source: disk{source}, size: int(size), trailer: Dict{}}
	f.forget()
	_, err := f.Guard(ctx, openWork, func() {
		header := bytes.Index(f.bytesAt(0, 1024), []byte("%PDF-"))
		if header < 0 {
			fail(ErrNotPDF, "it does not start with %%PDF")
		}
		f.source, f.size = io.NewSectionReader(f.source, int64(header), size-int64(header)), f.size-header
		if f.readIndex() {
			f.unlock()
			f.walkPages()
		}
		if len(f.Pages) == 0 || f.Damaged {
			loose := f.rebuild()
			if f.walkPages(); len(f.Pages) == 0 {
				f.Pages = loose
			}
		}
		if len(f.Pages) == 0 {
			fail(ErrDamaged, "no page can be found in it")
		}
	})
	return f, err
}

// Encrypted reports whether the file is encrypted, with no password to read it.
func (f *File) Encrypted() bool { return f.crypt != nil }

func (f *File) section(offset, length int) io.Reader {
	offset = min(max(offset, 0), f.size)
	return metered{f, io.NewSectionReader(f.source, int64(offset), int64(min(length, f.size-offset)))}
}

func (f *File) bytesAt(offset, length int) []byte {
	data := make([]byte, length)
	n, _ := io.ReadFull(f.section(offset, length), data)
	return data[:n]
}

func objectLexer(source io.Reader) *Lexer {
	return &Lexer{source: source, buffer: make([]byte, 256), maxCost: maxObject}
}

// objectAt parses an indirect object. Its number is 0 if there is none.
func (f *File) objectAt(offset int) (number Ref, value any, cost int) {
	lexer := objectLexer(f.section(offset, f.size))
	number, generation := Ref(Int(lexer.Next())), Int(lexer.Next())
	if lexer.Next() != Keyword("obj") {
		return 0, nil, 0
	}
	value, cost = lexer.Next(), lexer.cost
	switch first := value.(type) {
	case float64:
		if _, ok := lexer.Next().(float64); ok && lexer.Next() == Keyword("R") {
			value = Ref(Int(first))
		}
	case Dict:
		if lexer.Next() == Keyword("stream") {
			for lexer.accept(' ') {
			}
			lexer.accept('\r')
			lexer.accept('\n')
			value = &Stream{first, int(number), generation, offset + lexer.offset()}
		}
	}
	return number, value, cost
}

// Resolve follows a reference. One that leads nowhere, or round in a circle, is nil.
func (f *File) Resolve(value any) any {
	ref, ok := value.(Ref)
	if !ok {
		return value
	}
	f.Spend(4)
	if known, ok := f.objects[ref]; ok {
		return known
	}
	if f.depth++; f.depth > maxNesting {
		Exceed("its references are chained more than %d deep", maxNesting)
	}
	f.objects[ref] = nil
	value, cost := f.load(ref)
	f.Hold(cost + 48)
	value = f.Resolve(value)
	f.objects[ref] = value
	f.depth--
	return value
}

func (f *File) load(ref Ref) (value any, cost int) {
	switch place := f.place(ref); {
	case place > 0:
		if number, value, cost := f.objectAt(place); number == ref {
			return value, cost
		}
	case place < 0:
		packed := f.container(Ref(-place))
		if offset, ok := packed.offsets[ref]; ok {
			lexer := objectLexer(metered{f, bytes.NewReader(packed.data[offset:])})
			value = lexer.Next()
			return value, lexer.cost
		}
	default:
		return nil, 0
	}
	if f.Repaired {
		return nil, 0
	}
	f.rebuild()
	return f.load(ref)
}

func (f *File) container(ref Ref) *container {
	if known := f.containers[ref]; known != nil {
		return known
	}
	packed := &container{offsets: map[Ref]int{}}
	f.containers[ref] = packed
	stream := f.Stream(ref)
	if stream == nil {
		return packed
	}
	packed.data, _ = io.ReadAll(io.LimitReader(f.Data(stream), maxObject+1))
	if len(packed.data) > maxObject {
		Exceed("one of its object streams unpacks to more than %d MiB", maxObject>>20)
	}
	f.Hold(len(packed.data))
	first := min(max(f.Int(stream.Dict["First"]), 0), len(packed.data))
	header := objectLexer(bytes.NewReader(packed.data[:first]))
	for number := Int(header.Next()); number > 0; number = Int(header.Next()) {
		if offset := Int(header.Next()); offset >= 0 && offset < len(packed.data)-first {
			f.Hold(32)
			packed.offsets[Ref(number)] = first + offset
		}
	}
	return packed
}

// walkPages keeps its own stack, and visits no node twice.
func (f *File) walkPages() {
	f.Pages = nil
	seen := map[Ref]bool{}
	for pending := (Array{f.Dict(f.trailer["Root"])["Pages"]}); len(pending) > 0; f.Release() {
		ref, _ := pending[len(pending)-1].(Ref)
		if pending = pending[:len(pending)-1]; seen[ref] {
			continue
		}
		seen[ref] = true
		node := f.Dict(ref)
		kids := f.Array(node["Kids"])
		for _, kid := range slices.Backward(kids) {
			if ref, ok := kid.(Ref); ok {
				pending = append(pending, ref)
			}
		}
		f.Spend(len(kids))
		f.Damaged = f.Damaged || node == nil
		// A page that is lost keeps its place, so that the others keep their numbers.
		if kids == nil && f.Name(node["Type"]) != "Pages" && (node != nil || len(seen) > 1) {
			f.Pages = append(f.Pages, ref)
		}
		if len(f.Pages) > MaxPages || len(seen)+len(pending) > 4*MaxPages {
			Exceed("it has more than %d pages", MaxPages)
		}
	}
}

// Inherited returns a page's entry, or that of its nearest ancestor.
func (f *File) Inherited(page Dict, key Name) any {
	for i := 0; i < maxNesting && page != nil && page[key] == nil; i++ {
		page = f.Dict(page["Parent"])
	}
	return page[key]
}

func as[T any](f *File, value any) T {
	typed, _ := f.Resolve(value).(T)
	return typed
}

// Dict resolves a dictionary.
func (f *File) Dict(value any) Dict { return as[Dict](f, value) }

// Array resolves an array.
func (f *File) Array(value any) Array { return as[Array](f, value) }

// Name resolves a name.
func (f *File) Name(value any) Name { return as[Name](f, value) }

// Number resolves a number.
func (f *File) Number(value any) float64 { return as[float64](f, value) }

// Int resolves a whole number.
func (f *File) Int(value any) int { return Int(f.Resolve(value)) }

// Stream resolves a stream.
func (f *File) Stream(value any) *Stream { return as[*Stream](f, value) }

// List resolves an entry that may be one value or an array of them.
func (f *File) List(value any) Array {
	switch resolved := f.Resolve(value).(type) {
	case nil:
		return nil
	case Array:
		return resolved
	}
	return Array{value}
}

package cos

import (
	"bytes"
	"io"
	"maps"
	"slices"
)

func (f *File) place(ref Ref) int {
	if ref <= 0 || int(ref) >= len(f.places) {
		return 0
	}
	return int(f.places[ref])
}

func (f *File) setPlace(ref Ref, place int) {
	if ref <= 0 || ref >= maxObjects {
		return
	}
	if missing := int(ref) + 1 - len(f.places); missing > 0 {
		f.places = append(f.places, make([]int32, missing)...)
	}
	f.places[ref] = int32(place)
}

// addPlace is for sections, which are read newest first.
func (f *File) addPlace(ref Ref, place int) {
	if f.place(ref) == 0 {
		f.setPlace(ref, place)
	}
}

// addTrailer keeps the entries that matter, unless there are newer ones.
func (f *File) addTrailer(trailer Dict, newest bool) {
	for _, key := range []Name{"Root", "Encrypt", "ID"} {
		if trailer[key] != nil && (newest || f.trailer[key] == nil) {
			f.trailer[key] = trailer[key]
		}
	}
}

// readIndex reads the cross-reference sections, and reports whether all were sound.
func (f *File) readIndex() bool {
	tail := f.bytesAt(f.size-2048, 2048)
	at := bytes.LastIndex(tail, []byte("startxref"))
	if at < 0 {
		return false
	}
	pending := []int{Int(objectLexer(bytes.NewReader(tail[at+len("startxref"):])).Next())}
	for seen := map[int]bool{}; len(pending) > 0; pending = pending[1:] {
		if seen[pending[0]] {
			continue
		}
		seen[pending[0]] = true
		trailer := f.readSection(pending[0])
		if trailer == nil {
			return false
		}
		f.addTrailer(trailer, false)
		for _, key := range []Name{"XRefStm", "Prev"} {
			if offset := Int(trailer[key]); offset > 0 {
				pending = append(pending, offset)
			}
		}
	}
	f.forget()
	return true
}

func (f *File) readSection(offset int) (trailer Dict) {
	lexer := objectLexer(f.section(offset, f.size))
	if lexer.Next() != Keyword("xref") {
		return f.readIndexStream(offset)
	}
	for first := lexer.Next(); first != Keyword("trailer"); first = lexer.Next() {
		if _, ok := first.(float64); !ok {
			return nil
		}
		for i := range Int(lexer.Next()) {
			place, _, kind := Int(lexer.Next()), lexer.Next(), lexer.Next()
			if kind == Keyword("n") {
				f.addPlace(Ref(Int(first)+i), max(place, 0))
			} else if kind != Keyword("f") {
				return nil
			}
		}
	}
	trailer, _ = lexer.Next().(Dict)
	return trailer
}

func (f *File) readIndexStream(offset int) (trailer Dict) {
	_, value, _ := f.objectAt(offset)
	stream := f.Stream(value)
	if stream == nil || len(f.Array(stream.Dict["W"])) != 3 {
		return nil
	}
	var widths [3]int
	for i, width := range f.Array(stream.Dict["W"]) {
		widths[i] = min(max(Int(width), 0), 8)
	}
	runs := f.Array(stream.Dict["Index"])
	if runs == nil {
		runs = Array{0.0, stream.Dict["Size"]}
	}
	data, row := f.Data(stream), make([]byte, max(widths[0]+widths[1]+widths[2], 1))
	for ; len(runs) >= 2; runs = runs[2:] {
		for i := range Int(runs[1]) {
			if _, err := io.ReadFull(data, row); err != nil {
				return nil
			}
			f.Spend(16)
			ref, place := Ref(Int(runs[0])+i), BigEndian(row[widths[0]:][:widths[1]])
			if kind := BigEndian(row[:widths[0]]); kind == 1 || widths[0] == 0 {
				f.addPlace(ref, place)
			} else if kind == 2 {
				f.addPlace(ref, -place)
			}
		}
	}
	return stream.Dict
}

// BigEndian reads bytes as a number, of which it keeps 31 bits.
func BigEndian[T string | []byte](data T) (number int) {
	for i := range len(data) {
		number = (number<<8 | int(data[i])) & (1<<31 - 1)
	}
	return number
}

// scan yields the offset of each occurrence of word from start on.
func (f *File) scan(start int, word string, yield func(offset int) bool) {
	for block := 1 << 10; start < f.size; start, block = start+block, min(2*block, 64<<10) {
		data := f.bytesAt(start, block+len(word)-1)
		for at := 0; ; at++ {
			next := bytes.Index(data[at:], []byte(word))
			if next < 0 {
				break
			}
			if at += next; !yield(start + at) {
				return
			}
		}
	}
}

// rebuild finds the objects by scanning, the last of each number winning. It
// returns those that are pages, for a file whose page tree is lost.
func (f *File) rebuild() (pages []Ref) {
	f.Repaired, f.places, f.crypt = true, nil, nil
	f.spent -= 3 * int64(f.size) // two scans, and the objects themselves
	damaged := f.Damaged
	var containers []Ref
	isPage := map[Ref]bool{}
	note := func(ref Ref, value any) {
		if stream, ok := value.(*Stream); ok && stream.Dict["Type"] == Name("ObjStm") {
			f.Hold(16)
			containers = append(containers, ref)
		} else if ok && stream.Dict["Type"] == Name("XRef") {
			f.addTrailer(stream.Dict, true)
		}
		switch dict, _ := value.(Dict); {
		case dict["Type"] == Name("Catalog"):
			f.trailer["Root"] = ref
		case dict["Type"] == Name("Page") && len(isPage) < MaxPages:
			isPage[ref] = true
		case dict["Filter"] == Name("Standard") && dict["U"] != nil:
			f.trailer["Encrypt"] = ref
		}
	}
	f.scan(0, "obj", func(offset int) bool {
		before := f.bytesAt(max(offset-24, 0), min(offset, 24))
		start := len(before)
		for range 2 {
			start = len(bytes.TrimRight(bytes.TrimRight(before[:start], " \t\r\n"), "0123456789"))
		}
		if start == len(before) {
			return true
		}
		offset -= len(before) - start
		if ref, value, _ := f.objectAt(offset); ref > 0 {
			f.setPlace(ref, offset)
			note(ref, value)
		}
		return true
	})
	f.scan(0, "trailer", func(offset int) bool {
		trailer, _ := objectLexer(f.section(offset+len("trailer"), 4096)).Next().(Dict)
		f.addTrailer(trailer, true)
		return true
	})
	// What was held stays counted, since a caller further up may still have it.
	clear(f.objects)
	clear(f.containers)
	f.unlock()
	for _, outer := range containers {
		held := f.held
		for _, ref := range slices.Sorted(maps.Keys(f.container(outer).offsets)) {
			if f.place(ref) < f.place(outer) {
				f.setPlace(ref, -int(outer))
				value, _ := f.load(ref)
				note(ref, value)
			}
		}
		clear(f.objects)
		clear(f.containers)
		f.held = held
	}
	f.Damaged = damaged
	return slices.Sorted(maps.Keys(isPage))
}

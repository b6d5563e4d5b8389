package boards

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// maxRecords bounds the memory that a file of tiny records takes. A file of the
// largest size with the usual 16 bytes to a record stays below it.
const maxRecords = 1 << 19

const (
	rebuild    = "build or copy the file again"
	unjoin     = "if two files were joined, flash one of them; otherwise " + rebuild
	wrongBoard = "check that it was built for this board"
)

func tooManyRecords() error {
	return fault("write it with longer records, or as a raw binary", "the file has more than the limit of %d records", maxRecords)
}

// piece is the data of one record or section, and the number of its line or section.
type piece struct {
	Segment
	origin int
}

// roomForRecords spares the garbage of growing a list as long as the file.
func roomForRecords(text []byte) []piece {
	const shortestRecord = 11
	return make([]piece, 0, min(bytes.Count(text, []byte("\n")), len(text)/shortestRecord, maxRecords))
}

// recordLines yields a text image's lines with their numbers, without blank
// lines and comments.
func recordLines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for line := range bytes.Lines(text) {
			number++
			line = bytes.TrimSpace(line)
			skip := len(line) == 0 || line[0] == '#' || line[0] == ';' || bytes.HasPrefix(line, []byte("//"))
			if !skip && !yield(number, line) {
				return
			}
		}
	}
}

func isHexDigit(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) }

func decodeDigits(digits []byte) ([]byte, error) {
	record, err := hex.AppendDecode(nil, digits)
	if err == nil {
		return record, nil
	}
	if rest := bytes.TrimLeftFunc(digits, isHexDigit); len(rest) > 0 {
		r, _ := utf8.DecodeRune(rest)
		return nil, fmt.Errorf("%q is not a hexadecimal digit", r)
	}
	return nil, fmt.Errorf("the record is cut short, at an odd number of digits (%d)", len(digits))
}

func sum(data []byte) (total byte) {
	for _, b := range data {
		total += b
	}
	return total
}

// assemble sorts and joins pieces, whose origins are a "line" or a "section".
// Two that give one address different bytes are refused, as nothing says which
// the author meant, unless that address is in spare.
func assemble(pieces []piece, origin string, spare Span) (Image, error) {
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return len(p.Data) == 0 })
	sorting.SortStable(pieces, func(a, b piece) int { return cmp.Compare(a.Address, b.Address) })
	var segments []Segment
	for _, next := range pieces {
		if next.Span().End() > 1<<32 {
			return Image{}, fault(rebuild, "%s %d runs past the end of the address space", origin, next.origin)
		}
		if len(segments) == 0 || segments[len(segments)-1].Span().End() < uint64(next.Address) {
			segments = append(segments, Segment{Address: next.Address})
		}
		last := &segments[len(segments)-1]
		given := last.Data[next.Address-last.Address:]
		shared := min(len(given), len(next.Data))
		for i := range shared {
			if at := (Span{next.Address + uint32(i), 1}); given[i] != next.Data[i] && !spare.Contains(at) {
				first := pieces[slices.IndexFunc(pieces, func(p piece) bool { return p.Span().Contains(at) })]
				return Image{}, fault(unjoin, "%ss %d and %d overlap at address 0x%x, with different bytes",
					origin, min(first.origin, next.origin), max(first.origin, next.origin), at.Start)
			}
		}
		last.Data = append(last.Data, next.Data[shared:]...)
	}
	if len(segments) == 0 {
		return Image{}, fault(rebuild, "the image holds no data")
	}
	return Image{segments}, nil
}

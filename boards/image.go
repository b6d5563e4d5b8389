package boards

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// MaxImageFile is the size of the largest firmware file that is read.
const MaxImageFile = 16 << 20

// Erased is what a byte of flash holds when nothing has been written to it.
const Erased = 0xff

// Image is bytes at addresses, with gaps.
type Image struct {
	// Segments are in address order, and neither overlap nor touch.
	Segments []Segment
}

// Segment is a stretch of an image with no gap.
type Segment struct {
	Address uint32
	Data    []byte
}

// Span is the segment's addresses.
func (s Segment) Span() Span { return Span{s.Address, uint32(len(s.Data))} }

// Size counts the image's bytes, without its gaps.
func (m Image) Size() int {
	size := 0
	for _, segment := range m.Segments {
		size += len(segment.Data)
	}
	return size
}

// Touches reports whether the image has a byte in span.
func (m Image) Touches(span Span) bool {
	segments := m.from(span.Start)
	return len(segments) > 0 && segments[0].Span().Overlaps(span)
}

// Overlay copies the image's bytes onto memory, which starts at address, and
// leaves the gaps as they are.
func (m Image) Overlay(address uint32, memory []byte) {
	window := Span{address, uint32(len(memory))}
	for _, segment := range m.from(address) {
		if !segment.Span().Overlaps(window) {
			return
		}
		first := max(segment.Address, address)
		copy(memory[first-address:], segment.Data[first-segment.Address:])
	}
}

// from drops the segments that end before address.
func (m Image) from(address uint32) []Segment {
	i, _ := slices.BinarySearchFunc(m.Segments, address, func(s Segment, address uint32) int {
		return cmp.Compare(s.Span().End()-1, uint64(address))
	})
	return m.Segments[i:]
}

// Hash identifies what the image puts where, however its file was written: the
// SHA-256 of each segment's address, length (32 bits, big-endian) and bytes.
func (m Image) Hash() string {
	hash := sha256.New()
	for _, segment := range m.Segments {
		header := binary.BigEndian.AppendUint32(nil, segment.Address)
		hash.Write(binary.BigEndian.AppendUint32(header, uint32(len(segment.Data))))
		hash.Write(segment.Data)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Fits checks that the image lies within the board's program area. Its error
// is an [*Error].
func (m Image) Fits(board Board) error {
	const wrongBoard = "check that it was built for this board"
	area, flash := board.ProgramArea(), board.Flash().Span()
	for _, segment := range m.Segments {
		switch span := segment.Span(); {
		case area.Contains(span):
		case !flash.Overlaps(span):
			return fault(wrongBoard, "the image has data at %v, outside the %s's flash (%v)", span, board.Chip.Name, flash)
		case !flash.Contains(span):
			return fault(wrongBoard+", or make it smaller",
				"the image is too large: it reaches 0x%x, and a program on the %s must end by 0x%x (%d bytes)",
				span.End()-1, board.Name, area.End()-1, area.Size)
		default:
			return fault("make the program smaller, or use the export that has no bootloader in it",
				"the image reaches into the bootloader: it has data at %v, and a program on the %s must end by 0x%x (%d bytes)",
				span, board.Name, area.End()-1, area.Size)
		}
	}
	return nil
}

// piece is one record's data, and the line it came from.
type piece struct {
	Segment
	line int
}

// assemble sorts and joins records. Two that give the same address are
// refused: nothing says which of them the author meant.
func assemble(pieces []piece) (Image, error) {
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.Address, b.Address) })
	var image Image
	var previous piece
	for _, next := range pieces {
		if len(next.Data) == 0 {
			continue
		}
		switch end := previous.Span().End(); {
		case next.Span().End() > 1<<32:
			return Image{}, fault(rebuild, "line %d: the record runs past the end of the address space", next.line)
		case uint64(next.Address) < end:
			return Image{}, fault("if two files were joined, flash one of them; otherwise "+rebuild,
				"lines %d and %d overlap at address 0x%x", min(previous.line, next.line), max(previous.line, next.line), next.Address)
		case uint64(next.Address) == end && len(image.Segments) > 0:
			last := &image.Segments[len(image.Segments)-1]
			last.Data = append(last.Data, next.Data...)
		default:
			image.Segments = append(image.Segments, Segment{next.Address, slices.Clone(next.Data)})
		}
		previous = next
	}
	if len(image.Segments) == 0 {
		return Image{}, fault(rebuild, "the image holds no data")
	}
	return image, nil
}

const rebuild = "build or copy the file again"

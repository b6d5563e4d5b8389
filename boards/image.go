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

// Encode gives each segment's address, length (32 bits, big-endian) and bytes.
func (m Image) Encode() []byte {
	all := make([]byte, 0, m.Size()+8*len(m.Segments))
	for _, segment := range m.Segments {
		all = binary.BigEndian.AppendUint32(all, segment.Address)
		all = append(binary.BigEndian.AppendUint32(all, uint32(len(segment.Data))), segment.Data...)
	}
	return all
}

// Hash identifies what the image puts where, however its file was written: the
// SHA-256 of [Image.Encode].
func (m Image) Hash() string {
	sum := sha256.Sum256(m.Encode())
	return hex.EncodeToString(sum[:])
}

// Fits checks that the image lies within the board's program area. Its error
// is an [*Error].
func (m Image) Fits(board Board) error {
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
			return fault(wrongBoard+", or make it smaller",
				"the image reaches into the bootloader: it has data at %v, and a program on the %s must end by 0x%x (%d bytes)",
				span, board.Name, area.End()-1, area.Size)
		}
	}
	return nil
}

// split parts the image's bytes into those in span and the rest.
func (m Image) split(span Span) (inside, outside Image) {
	for _, segment := range m.Segments {
		offset := func(address uint64) int {
			return int(min(max(address, uint64(segment.Address)), segment.Span().End()) - uint64(segment.Address))
		}
		keep := func(image *Image, from, to int) {
			if from < to {
				image.Segments = append(image.Segments, Segment{segment.Address + uint32(from), segment.Data[from:to:to]})
			}
		}
		from, to := offset(uint64(span.Start)), offset(span.End())
		keep(&outside, 0, from)
		keep(&inside, from, to)
		keep(&outside, to, len(segment.Data))
	}
	return inside, outside
}

// at returns the bytes from address up to the next gap.
func (m Image) at(address uint32) []byte {
	if segments := m.from(address); len(segments) > 0 && segments[0].Address <= address {
		return segments[0].Data[address-segments[0].Address:]
	}
	return nil
}

package converge

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// Contents is what some erase units hold, by their start. A unit that is there
// but empty holds something that was not worth reading.
type Contents map[uint32][]byte

// Image gives the units' bytes as an image.
func (c Contents) Image() (image boards.Image) {
	for _, start := range sorting.Sorted(maps.Keys(c), cmp.Compare) {
		if last := len(image.Segments) - 1; last >= 0 && image.Segments[last].Span().End() == uint64(start) {
			image.Segments[last].Data = append(image.Segments[last].Data, c[start]...)
		} else if len(c[start]) > 0 {
			image.Segments = append(image.Segments, boards.Segment{Address: start, Data: slices.Clone(c[start])})
		}
	}
	return image
}

// Differing returns the units that are not known to hold what is wanted.
func (c Contents) Differing(want []boards.Segment) []boards.Segment {
	return slices.DeleteFunc(slices.Clone(want), func(unit boards.Segment) bool { return bytes.Equal(c[unit.Address], unit.Data) })
}

func (c Contents) lacking(want []boards.Segment) (units []boards.Span) {
	for _, unit := range want {
		if c[unit.Address] == nil {
			units = append(units, unit.Span())
		}
	}
	return units
}

// Fill returns a unit's bytes once each image has been laid over the last.
func Fill(unit boards.Span, images ...boards.Image) []byte {
	data := bytes.Repeat([]byte{boards.Erased}, int(unit.Size))
	for _, image := range images {
		image.Overlay(unit.Start, data)
	}
	return data
}

// IsErased reports whether no byte of data has been programmed.
func IsErased(data []byte) bool { return bytes.Count(data, []byte{boards.Erased}) == len(data) }

// Parking is a unit that starts a program which does nothing, for ever.
func Parking(chip boards.Chip, unit boards.Span) []byte {
	data := Fill(unit)
	if chip.IsAVR() {
		copy(data, []byte{0xff, 0xcf}) // rjmp to itself
		return data
	}
	// A stack, fifteen vectors, and the loop that they all point to.
	const vectors, thumb = 16, 1
	ram, _ := chip.Region("sram")
	binary.LittleEndian.PutUint32(data, ram.Start+ram.Size)
	for i := 1; i < vectors; i++ {
		binary.LittleEndian.PutUint32(data[4*i:], unit.Start+4*vectors+thumb)
	}
	copy(data[4*vectors:], []byte{0xfe, 0xe7}) // b to itself
	return data
}

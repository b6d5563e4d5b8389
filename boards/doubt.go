package boards

import "encoding/binary"

// Doubt says why an image that fits the board would probably not run on it.
func (b Board) Doubt(image Image) error {
	head := make([]byte, 64)
	if len(image.Segments) > 0 {
		copy(head, image.Segments[0].Data)
	}
	if !b.StartsProgram(head) {
		return fault("check that it was built for this board", "the image does not start like a program for the %s", b.Chip.Name)
	}
	return nil
}

// StartsProgram reports whether 64 bytes look like the start of a program.
func (b Board) StartsProgram(head []byte) bool {
	if len(head) < 8 {
		return false
	}
	if b.Chip.IsAVR() {
		return head[1] == 0x94 || head[1]>>4 == 0xc
	}
	return b.Flash().Span().Contains(Span{binary.LittleEndian.Uint32(head[4:]), 1})
}

package boards

// Doubt says why an image that fits the board would probably not run on it, or
// returns nil. It judges by how programs usually start, so someone who knows
// better may overrule it. The error is an [*Error].
func (b Board) Doubt(image Image) error {
	switch {
	case len(image.Segments) == 0:
		return fault(rebuild, "the image holds no data")
	case b.Chip.IsAVR():
		return b.doubtAVR(image)
	}
	return b.doubtCortexM(image)
}

// StartsProgram reports whether head, 64 bytes of flash, looks like the start of
// a program for the board's chip. Erased flash does not, nor does nearly any
// stretch from the middle of a program.
func (b Board) StartsProgram(head []byte) bool {
	if b.Chip.IsAVR() {
		return startsAVRProgram(head, b.Flash().Size)
	}
	return b.startsCortexMProgram(head)
}

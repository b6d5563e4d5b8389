package boards

// Firmware is what a file holds for one board.
type Firmware struct {
	Image
	// Format is "Intel HEX", "S-record", "ELF" or "raw binary".
	Format string
	// LeftOut names each part of the file that is not in the image.
	LeftOut []string
}

// Load reads a firmware file and checks that it fits the board.
func (b Board) Load(file []byte, address *uint32) (Firmware, error) {
	image, err := ParseImage(file)
	if err != nil {
		return Firmware{}, err
	}
	if address != nil {
		return Firmware{}, fault("leave the address out", "an Intel HEX file has its own addresses")
	}
	return Firmware{Image: image, Format: "Intel HEX"}, image.Fits(b)
}

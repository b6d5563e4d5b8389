package boards

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	formatHex     = "Intel HEX"
	formatSRecord = "S-record"
	formatELF     = "ELF"
	formatRaw     = "raw binary"
)

// Firmware is what a file holds for one board.
type Firmware struct {
	Image
	// Format is "Intel HEX", "S-record", "ELF" or "raw binary".
	Format string
	// LeftOut names each part of the file that is not in the image, as in
	// "fuses (3 bytes at 0x820000)".
	LeftOut []string
}

// Load reads a firmware file, whose format it tells by content, and makes the
// checks that nothing may override. [Board.Doubt] makes the others. An address
// places a raw binary, which otherwise goes to the start of the flash. The error
// is an [*Error].
func (b Board) Load(file []byte, address *uint32) (Firmware, error) {
	format, err := formatOf(file, b.StartsProgram(file))
	if err != nil {
		return Firmware{}, err
	}
	if address != nil && format != formatRaw {
		return Firmware{}, fault("leave the address out", "an address is for a raw binary, and this %s file has its own", format)
	}
	var pieces []piece
	switch {
	case bytes.HasPrefix(file, []byte(reducedMagic)):
		pieces, err = b.parseReduced(file, format)
	case format == formatELF:
		pieces, err = b.parseELF(file)
	case format == formatRaw:
		pieces, err = b.placeRaw(file, address)
	default:
		pieces, err = parseText(file, format)
	}
	if err != nil {
		return Firmware{}, err
	}
	firmware, origin := Firmware{Format: format}, "line"
	if format == formatELF {
		origin = "section"
	}
	if firmware.Image, err = assemble(pieces, origin, b.optibootVersion()); err != nil {
		return Firmware{}, err
	}
	if err := firmware.trimTo(b); err != nil {
		return Firmware{}, err
	}
	return firmware, nil
}

func parseText(file []byte, format string) ([]piece, error) {
	if format == formatHex {
		return parseIntelHex(plaintext.Clean(file))
	}
	return parseSRecords(plaintext.Clean(file))
}

func (b Board) placeRaw(file []byte, address *uint32) ([]piece, error) {
	flash := b.Flash().Span()
	switch {
	case address == nil && (file[0] == 0 || file[0] == Erased) && bytes.Count(file, file[:1]) == len(file):
		return nil, fault(rebuild, "the file is blank: its every byte is %02X", file[0])
	case address == nil:
		address = &flash.Start
	case !flash.Contains(Span{*address, 1}):
		return nil, fault("give a whole address in that range, not an offset; with none, the file goes at the start", "the address 0x%x is outside the %s's flash (%v)", *address, b.Chip.Name, flash)
	}
	return []piece{{Segment{*address, file}, 1}}, nil
}

// trimTo leaves out what is never written, and checks that the rest fits.
func (f *Firmware) trimTo(board Board) error {
	if f.Format != formatRaw { // there such addresses only mean that it is too long
		for _, region := range board.Chip.unwritten() {
			var part Image
			part, f.Image = f.split(region.Span())
			f.leaveOut(region.Name, part)
		}
	}
	if len(f.Segments) == 0 {
		return fault("flash the file that has the program", "the file has nothing for the flash, only %s", strings.Join(f.LeftOut, ", "))
	}
	if sketch, bootloader, found := board.splitExport(f.Image); found {
		f.Image = sketch
		f.leaveOut("bootloader", bootloader)
	}
	return f.Fits(board)
}

func (f *Firmware) leaveOut(name string, part Image) {
	if size := part.Size(); size > 0 {
		unit := "bytes"
		if size == 1 {
			unit = "byte"
		}
		f.LeftOut = append(f.LeftOut, fmt.Sprintf("%s (%d %s at 0x%x)", name, size, unit, part.Segments[0].Address))
	}
}

// unwritten lists the memories besides flash that a file may have data for, at
// the addresses that linkers give them.
func (c Chip) unwritten() []Region {
	var regions []Region
	if c.IsAVR() {
		for i, name := range []string{"EEPROM", "fuses", "lock bits", "signature", "user signature"} {
			regions = append(regions, Region{Name: name, Start: 0x810000 + uint32(i)<<16, Size: 1 << 16})
		}
	} else if data, found := c.Region(eeprom); found {
		regions = append(regions, Region{Name: "EEPROM", Start: data.Start, Size: data.Size})
	}
	return append(regions, c.Settings...)
}

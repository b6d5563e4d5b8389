package boards

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const chooseBoard = "choose this board in the build, and build it again"

// elfBuild is all that an ELF file says of the chip that it was built for. It is
// what [Reduce] keeps, so a check must read nothing else.
type elfBuild struct {
	flags uint32
	// avrNote is .note.gnu.avr.deviceinfo, and armList the attributes of the whole file.
	avrNote, armList []byte
}

// After a note's header come the start and size of flash, RAM and EEPROM, a table
// of offsets, and the strings.
const noteOwner, noteBody, noteText = 12, 16, 48

func (e elfFile) build() elfBuild {
	build := elfBuild{flags: e.flags}
	for _, section := range slices.Backward(e.sections) { // so that the first of a kind counts
		switch content := e.content(section.inFile); {
		case section.kind == sectionARMAttributes:
			build.armList = fileAttributes(content)
		case section.kind == sectionNote && len(content) > noteText && le32(content, 8) == 1 && string(content[noteOwner:noteBody]) == "AVR\x00":
			build.avrNote = content
		}
	}
	return build
}

func (c Chip) checkBuild(build elfBuild) error {
	if c.IsAVR() {
		return c.checkAVRBuild(build)
	}
	return c.checkARMBuild(build)
}

// checkAVRBuild compares the chip with the device that avr-libc noted in the
// file, and with the family in its header.
func (c Chip) checkAVRBuild(build elfBuild) error {
	flash, _ := c.Region(Flash)
	ram, _ := c.Region(mainRAM)
	if device, found := build.avrDevice(); found {
		// A chip of another maker's is built for under the name of Atmel's.
		otherName := strings.HasPrefix(avrModel(c.Name), "at") && avrModel(c.Name) != avrModel(device.name)
		if otherName || device.flashSize != flash.Size || device.ram != ram.Span() {
			return fault(chooseBoard, "the ELF file was built for the %s, and this chip is the %s", names.Quote(device.name), c.Name)
		}
	}
	family, fits := build.flags&0x7f, false
	switch family {
	case 0, 1, 2: // what the assembler says when it is told of no chip
		fits = true
	case 4, 25:
		fits = flash.Size <= 8<<10
	case 3, 5, 35:
		fits = flash.Size > 8<<10 && flash.Size <= 64<<10
	case 31, 51:
		fits = flash.Size == 128<<10
	case 6:
		fits = flash.Size > 128<<10
	}
	if !fits {
		return fault(chooseBoard, "the ELF file was built for the avr%d family, and the %s is not of it", family, c.Name)
	}
	return nil
}

// avrModel drops the letters that mark a revision: an ATmega328, 328P and 328PB
// run one another's programs.
func avrModel(name string) string {
	model, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(name), "-", " "), " ")
	return strings.TrimRight(model, "abplv")
}

type avrDevice struct {
	name      string
	flashSize uint32
	ram       Span
}

func (b elfBuild) avrDevice() (avrDevice, bool) {
	note := b.avrNote
	if len(note) <= noteText {
		return avrDevice{}, false
	}
	name, _, _ := bytes.Cut(bytes.TrimLeft(note[noteText:], "\x00"), []byte{0})
	return avrDevice{string(name), le32(note, noteBody+4), Span{le32(note, noteBody+8), le32(note, noteBody+12)}}, true
}

// Build attributes, as in the Addenda to the ABI for the Arm Architecture.
const (
	tagFile          = 1
	tagCPURawName    = 4
	tagCPUName       = 5
	tagArchitecture  = 6
	tagProfile       = 7
	tagARMCode       = 8
	tagFPU           = 10
	tagCompatibility = 32

	firstFPv5 = 7
)

// checkARMBuild refuses code with instructions that the core lacks.
func (c Chip) checkARMBuild(build elfBuild) error {
	attributes := build.armAttributes()
	var built string
	var cores []string
	switch architecture := attributes[tagArchitecture]; {
	case attributes[tagProfile] != 'M' && (attributes[tagProfile] != 0 || attributes[tagARMCode] != 0):
		built = "an ARM processor that is no Cortex-M"
	case architecture == 21:
		built = "ARMv8.1-M"
	case architecture == 17:
		built, cores = "ARMv8-M Mainline", []string{"M33"}
	case architecture == 16:
		built, cores = "ARMv8-M Baseline", []string{"M23", "M33"}
	case attributes[tagFPU] >= firstFPv5:
		built, cores = "a Cortex-M7's floating-point unit", []string{"M7", "M33"}
	case architecture == 13 || attributes[tagFPU] != 0:
		built, cores = "ARMv7E-M", []string{"M4", "M7", "M33"}
	case architecture == 10:
		built, cores = "ARMv7-M", []string{"M3", "M4", "M7", "M33"}
	default:
		return nil
	}
	if slices.Contains(cores, strings.TrimPrefix(c.Core, "Cortex-")) {
		return nil
	}
	return fault(chooseBoard, "the ELF file was built for %s, and the %s's %s cannot run that", built, c.Name, c.Core)
}

// armAttributes gives the numbers that describe the whole file, by tag. One that
// is absent or unreadable is 0, which claims nothing.
func (b elfBuild) armAttributes() (values [tagFPU + 1]uint64) {
	list := b.armList
	number := func() uint64 {
		value, size := binary.Uvarint(list)
		if size <= 0 {
			size = len(list)
		}
		list = list[size:]
		return value
	}
	for len(list) > 0 {
		tag := number()
		isText := tag == tagCPURawName || tag == tagCPUName || tag > tagCompatibility && tag%2 == 1
		if !isText {
			if value := number(); tag < uint64(len(values)) {
				values[tag] = value
			}
		}
		if isText || tag == tagCompatibility {
			_, list, _ = bytes.Cut(list, []byte{0})
		}
	}
	return values
}

// fileAttributes finds the standard attributes among those of each vendor. Every
// length counts its own header.
func fileAttributes(section []byte) []byte {
	const lengthSize, listHeader = 4, 5
	rest, known := bytes.CutPrefix(section, []byte("A"))
	for known && len(rest) >= lengthSize {
		size := le32(rest, 0)
		if size < lengthSize || size > uint32(len(rest)) {
			break
		}
		list, standard := bytes.CutPrefix(rest[lengthSize:size], []byte("aeabi\x00"))
		if standard && len(list) >= listHeader && list[0] == tagFile {
			return list[listHeader:max(listHeader, min(le32(list, 1), uint32(len(list))))]
		}
		rest = rest[size:]
	}
	return nil
}

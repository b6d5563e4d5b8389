package boards

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const chooseBoard = "choose this board in the build, and build it again"

// checkAVRBuild compares the chip with the device that avr-libc noted in the
// file, and with the family in its header.
func (c Chip) checkAVRBuild(elf elfFile) error {
	flash, _ := c.Region(Flash)
	ram, _ := c.Region(mainRAM)
	if device, found := elf.avrDevice(); found {
		// A chip of another maker's is built for under the name of Atmel's.
		otherName := strings.HasPrefix(avrModel(c.Name), "at") && avrModel(c.Name) != avrModel(device.name)
		if otherName || device.flashSize != flash.Size || device.ram != ram.Span() {
			return fault(chooseBoard, "the ELF file was built for the %s, and this chip is the %s", names.Quote(device.name), c.Name)
		}
	}
	family, fits := elf.flags&0x7f, false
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

// avrDevice reads .note.gnu.avr.deviceinfo. After a note's header come the start
// and size of flash, RAM and EEPROM, a table of offsets, and the strings.
func (e elfFile) avrDevice() (avrDevice, bool) {
	const owner, body, text = 12, 16, 48
	for _, section := range e.sections {
		note := e.content(section.inFile)
		if section.kind == sectionNote && len(note) > text && le32(note, 8) == 1 && string(note[owner:body]) == "AVR\x00" {
			name, _, _ := bytes.Cut(bytes.TrimLeft(note[text:], "\x00"), []byte{0})
			return avrDevice{string(name), le32(note, body+4), Span{le32(note, body+8), le32(note, body+12)}}, true
		}
	}
	return avrDevice{}, false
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
func (c Chip) checkARMBuild(elf elfFile) error {
	attributes := elf.armAttributes()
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
func (e elfFile) armAttributes() (values [tagFPU + 1]uint64) {
	i := slices.IndexFunc(e.sections, func(s elfSection) bool { return s.kind == sectionARMAttributes })
	if i < 0 {
		return values
	}
	list := fileAttributes(e.content(e.sections[i].inFile))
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

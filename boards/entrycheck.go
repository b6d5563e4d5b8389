package boards

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
)

// Limits on an entry. The first two bound what a flash holds in memory.
const (
	maxFlash   = 16 << 20
	maxUnits   = 1 << 16
	maxRegions = 16
	maxName    = 100
	maxBauds   = 8
)

// entryCheck keeps the first fault in a catalogue file. Its methods return
// their entry with the letter case made uniform.
type entryCheck struct {
	file  tomlfile.File
	table string // the entry being checked
	first *tomlfile.Fault
}

func (c *entryCheck) require(holds bool, key, fix, format string, args ...any) {
	if !holds && c.first == nil {
		c.first = c.file.Faultf(c.table+"."+key, fix, "%s: %s", names.Quote(c.table), fmt.Sprintf(format, args...))
	}
}

func (c *entryCheck) id(id string) {
	err := names.CheckDevice(id)
	c.require(err == nil, "", "use letters, digits and dashes", "the id is unusable: %v", err)
}

func (c *entryCheck) name(key, name string) {
	c.require(strings.TrimSpace(name) != "", key, "give it a name to show to people", "the name is missing")
	c.require(utf8.RuneCountInString(name) <= maxName && !strings.ContainsFunc(name, unicode.IsControl), key,
		"shorten it", "the name is not one line of up to %d characters", maxName)
}

func (c *entryCheck) oneOf(key, value string, choices ...string) string {
	for _, choice := range choices {
		if strings.EqualFold(value, choice) {
			return choice
		}
	}
	c.require(false, key, names.Suggest(value, choices), "%s cannot be %s", key, names.Quote(value))
	return value
}

// shaped requires value to be like the example, with any hexadecimal digit for
// each of its digits.
func (c *entryCheck) shaped(key, value, example string) string {
	shape := func(r rune) rune {
		if isHexDigit(r) {
			return '0'
		}
		return r
	}
	c.require(strings.Map(shape, value) == strings.Map(shape, example), key, fmt.Sprintf("write it like %q", example),
		"%s cannot be %s", strings.TrimRight(key, ".0123456789"), names.Quote(value))
	return strings.ToLower(value)
}

func (c *entryCheck) allShaped(key string, values []string, example string) {
	for i, value := range values {
		values[i] = c.shaped(fmt.Sprint(key, ".", i), value, example)
	}
}

func (c *entryCheck) bridge(id, name string) string {
	c.shaped("its id", id, "1a86:7523")
	c.name("", name)
	return name
}

func (c *entryCheck) chip(id string, chip Chip) Chip {
	chip.ID = id
	c.id(id)
	c.name("name", chip.Name)
	chip.Core = c.oneOf("core", chip.Core,
		"AVR", "Cortex-M0", "Cortex-M0+", "Cortex-M3", "Cortex-M4", "Cortex-M7", "Cortex-M23", "Cortex-M33")
	example := "433"
	if chip.IsAVR() {
		example = "1e950f"
		c.require(chip.Vectors <= 128, "vectors", "count them in the datasheet, or leave it out", "no AVR has %d vectors", chip.Vectors)
		c.require(len(chip.Settings) == 0, "settings", "leave it out: an AVR's fuses are known", "settings are for an STM32")
	}
	if chip.IsAVR() || chip.Signature != "" || chip.IDRegister != 0 {
		chip.Signature = c.shaped("signature", chip.Signature, example)
	}
	c.allShaped("twins", chip.Twins, example)
	c.memory(chip)
	return chip
}

func (c *entryCheck) memory(chip Chip) {
	count := len(chip.Regions) + len(chip.Settings)
	c.require(count <= maxRegions, "regions", "join those that touch", "it has %d regions and settings, and the limit is %d", count, maxRegions)
	if c.first != nil {
		return
	}
	for i, region := range chip.Regions {
		chip.Regions[i].Name = strings.ToLower(region.Name)
	}
	all := slices.Concat(chip.Regions, chip.Settings)
	for i, region := range all {
		key, isSetting := fmt.Sprint("regions.", i), i >= len(chip.Regions)
		if isSetting {
			key = fmt.Sprint("settings.", i-len(chip.Regions))
		}
		c.name(key+".name", region.Name)
		c.require(region.Size > 0 && Span{max(region.Start, region.Alias), region.Size}.End() <= 1<<32, key+".size",
			"give its size in bytes", "%s is empty, or runs past the end of the address space", region.Name)
		for _, earlier := range all[:i] {
			c.require(isSetting || earlier.Name != region.Name, key+".name", "give each region its own name", "two regions are named %s", region.Name)
			c.require(chip.IsAVR() || !earlier.Span().Overlaps(region.Span()), key+".start",
				"check their starts and sizes", "%s overlaps %s", region.Name, earlier.Name)
		}
		if region.Name == Flash && !isSetting {
			c.flash(key, chip, region)
		} else {
			c.require(len(region.Erase) == 0, key+".erase", "leave it out", "only the flash has erase units")
		}
	}
	for _, name := range []string{Flash, mainRAM} {
		_, found := chip.Region(name)
		c.require(found, "regions", fmt.Sprintf("add { name = %q, start = ..., size = ... }", name), "it has no region named %s", name)
	}
}

func (c *entryCheck) flash(key string, chip Chip, flash Region) {
	const datasheet = "copy the pages or sectors from the datasheet, with sizes in bytes"
	c.require(flash.Size <= maxFlash, key+".size", "give its size in bytes", "the flash is larger than the limit of %d bytes", maxFlash)
	var units, total uint64
	for i, run := range flash.Erase {
		c.require(run.Count > 0 && run.Size >= 32 && run.Size <= maxFlash && bits.OnesCount32(run.Size) == 1, fmt.Sprint(key, ".erase.", i),
			datasheet, "erase units need a count, and a size that is a power of two from 32 up")
		units, total = units+uint64(run.Count), total+uint64(run.Count)*uint64(run.Size)
	}
	c.require(units <= maxUnits, key+".erase", datasheet, "it has %d erase units, and the limit is %d", units, maxUnits)
	c.require(total == uint64(flash.Size), key+".erase", datasheet, "the erase units make %d bytes, and the flash has %d", total, flash.Size)
	if chip.IsAVR() {
		c.require(flash.Start == 0 && flash.Size <= 256<<10, key, "check its start and size", "an AVR's flash starts at 0 and has at most 256 KiB")
		c.require(len(flash.Erase) == 1 && flash.Erase[0].Size <= 256, key+".erase", datasheet, "an AVR has one page size, of at most 256 bytes")
	} else {
		c.require(flash.Start != 0 && flash.Start%1024 == 0, key+".start", "add start = 0x08000000", "an STM32's flash does not start at 0x%x", flash.Start)
	}
}

func (c *entryCheck) boardEntry(id string, entry boardEntry) boardEntry {
	c.id(id)
	c.name("name", entry.Name)
	entry.Chip = strings.ToLower(entry.Chip)
	entry.Protocol = c.oneOf("protocol", entry.Protocol, "stk500v1", "stk500v2", "avr109", "stm32")
	c.require(len(entry.Bauds) > 0 && len(entry.Bauds) <= maxBauds, "bauds", "list the bootloader's speeds, as in bauds = [115200]",
		"bauds needs 1 to %d speeds", maxBauds)
	for _, baud := range entry.Bauds {
		c.require(baud >= 300 && baud <= 4_000_000, "bauds", "give one from 300 to 4000000", "%d is no speed for a bootloader", baud)
	}
	c.require(entry.MaxProgram > 0 || !c.file.Has(c.table+".max_program"), "max_program", "give it in bytes", "max_program cannot be 0")
	c.allShaped("usb", entry.USB, "2341:0043")
	c.allShaped("bootloader_usb", entry.BootloaderUSB, "2341:0036")
	c.allShaped("drive_codes", entry.DriveCodes, "0720")
	c.require(entry.OpenOCD == "" || isScriptPath(entry.OpenOCD), "openocd", `write it like "target/stm32f4x.cfg"`,
		"openocd cannot be %s", names.Quote(entry.OpenOCD))
	return entry
}

// isScriptPath lets through nothing that OpenOCD could take for an option or for Tcl.
func isScriptPath(path string) bool {
	return strings.HasSuffix(path, ".cfg") && path[0] != '-' && !strings.ContainsFunc(path, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+", r)
	})
}

// boardOnChip checks every board, since the file may have replaced only its chip.
func (c *entryCheck) boardOnChip(catalogue *Catalogue, id string) {
	if c.first != nil {
		return
	}
	board, chipID := catalogue.board(id), catalogue.boards[id].Chip
	if c.table = "boards." + id; !c.file.Has(c.table) {
		c.table = "chips." + chipID
	}
	if board.Chip.ID == "" {
		c.require(false, "chip", names.Suggest(chipID, slices.Sorted(maps.Keys(catalogue.chips))), "there is no chip %s", names.Quote(chipID))
		return
	}
	size := board.Flash().Size
	c.require(board.Chip.IsAVR() == (board.Protocol != "stm32"), "protocol", "use stm32 for a Cortex-M, and another for an AVR",
		"%s speaks %s, and its chip's core is %s", id, board.Protocol, board.Chip.Core)
	c.require(board.Protocol != "stk500v1" && board.Protocol != "avr109" || board.MaxProgram <= 128<<10, "protocol", "use stk500v2, or lower max_program",
		"%s speaks %s, which reaches only the first 128 KiB", id, board.Protocol)
	c.require(board.MaxProgram <= size, "max_program", "give it in bytes",
		"%s's max_program is %d, and its flash has %d bytes", id, board.MaxProgram, size)
	c.require(!board.Chip.IsAVR() || board.MaxProgram < size, "max_program", "set max_program to upload.maximum_size in the core's boards.txt",
		"%s leaves no room for its bootloader", id)
	inUnit := board.MaxProgram
	for _, run := range board.Flash().Erase {
		if inUnit < run.Count*run.Size {
			inUnit %= run.Size
			break
		}
		inUnit -= run.Count * run.Size
	}
	c.require(inUnit == 0, "max_program", fmt.Sprintf("lower it to %d", board.MaxProgram-inUnit), "%s's max_program ends inside an erase unit", id)
}

package symbols

import (
	"bytes"
	"errors"
)

const (
	maxAttributes = 64
	maxString     = 64 << 10
	maxUnits      = 1 << 14
	// maxAbbreviations is in bytes, summed over the tables that units name.
	maxAbbreviations = 4 << 20
)

// checkDWARF refuses what would have debug/dwarf use gigabytes within one call.
func checkDWARF(sections map[string][]byte) error {
	for _, name := range []string{".debug_str", ".debug_line_str"} {
		for text := range bytes.SplitSeq(sections[name], []byte{0}) {
			if len(text) > maxString {
				return errors.New("a name in it is too long")
			}
		}
	}
	tables, room := map[uint32]bool{}, maxAbbreviations
	for units, count := (cursor{rest: sections[".debug_info"]}), 0; units.more(); count++ {
		header := units.block()
		if units.failed {
			return errors.New("it is cut short")
		}
		if header.fixed(2) >= 5 {
			header.take(2) // the unit's type and address size
		}
		if offset := header.fixed(4); !tables[offset] {
			tables[offset] = true
			room -= abbreviationsSize(cursorAt(sections[".debug_abbrev"], offset))
		}
		if room < 0 || count == maxUnits {
			return errTooMuch()
		}
	}
	return nil
}

// abbreviationsSize is over the limit for a table with too many attributes in an entry.
func abbreviationsSize(c *cursor) int {
	const implicitConstant = 0x21
	before := len(c.rest)
	for c.unsigned() != 0 {
		c.unsigned() // the tag
		c.take(1)    // whether it has children
		for count := 0; ; count++ {
			attribute, _ := c.leb128()
			form, _ := c.leb128()
			if attribute == 0 && form == 0 {
				break
			}
			if uint32(form) == implicitConstant {
				c.signed()
			}
			if count == maxAttributes {
				return maxAbbreviations + 1
			}
		}
	}
	return before - len(c.rest)
}

package simulator

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
)

// romRAM is how much of the RAM, from its start, the bootloader keeps to itself.
const romRAM = 0x200

// romMemory is what an STM32's bootloader can reach.
type romMemory struct {
	board  *Board
	family string // such as "F4"
	// areas are the flash, the RAM and a few registers, by address.
	areas map[uint32][]byte
	ram   uint32
}

func newROMMemory(b *Board) *romMemory {
	entry := b.options.Board
	name := strings.TrimPrefix(strings.ToUpper(entry.Chip.Name), "STM32")
	m := &romMemory{board: b, family: name[:min(2, len(name))], areas: map[uint32][]byte{}}
	if ram, _ := entry.Chip.Region("sram"); ram.Size > romRAM {
		m.ram = ram.Start + romRAM
		m.areas[m.ram] = make([]byte, ram.Size-romRAM)
	}
	// An H7's bootloader is taken to keep this register to itself, so that both kinds exist.
	if register := entry.Chip.FlashSizeRegister; register != 0 && m.family != "H7" {
		word := erased(4)
		binary.LittleEndian.PutUint16(word[register%4:], uint16(entry.Flash().Size>>10))
		m.areas[register-register%4] = word
	}
	// The option bytes tell the bank mode that the catalogue entry implies.
	switch first := entry.Units()[0].Size; {
	case m.family == "L4", m.family == "G4" && first == 2<<10:
		m.areas[0x1fff7800] = []byte{0xaa, 0xf8, 0xef, 0xff}
	case m.family == "G4":
		m.areas[0x1fff7800] = []byte{0xaa, 0xf8, 0xaf, 0xff}
	case m.family == "F7" && first == 32<<10:
		m.areas[0x1fff0008] = []byte{0xff, 0xff, 0x00, 0x00}
	case m.family == "F7":
		m.areas[0x1fff0008] = []byte{0xff, 0xdf, 0x00, 0x20}
	}
	m.areas[entry.Flash().Start] = b.flash
	return m
}

// locate returns the memory itself, or nil unless it all lies in one area.
func (m *romMemory) locate(address uint32, size int) (start uint32, memory []byte) {
	for start, area := range m.areas {
		if (boards.Span{Start: start, Size: uint32(len(area))}).Contains(boards.Span{Start: address, Size: uint32(size)}) {
			return start, area[address-start:][:size]
		}
	}
	return 0, nil
}

func (m *romMemory) read(address uint32, size int) []byte {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	_, memory := m.locate(address, size)
	return slices.Clone(memory)
}

// write takes only whole flash words. An F2, F4 or F7 clears bits in whatever is
// there; the others refuse flash that is not erased.
func (m *romMemory) write(address uint32, data []byte) bool {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	start, memory := m.locate(address, len(data))
	if memory != nil && start == m.ram {
		copy(memory, data)
		return true
	}
	word := max(4, map[string]int{"L4": 8, "G0": 8, "G4": 8, "H7": 32}[m.family])
	if memory == nil || start != m.board.options.Board.Flash().Start || address%uint32(word) != 0 || len(data)%word != 0 {
		return false
	}
	if !slices.Contains([]string{"F2", "F4", "F7"}, m.family) && !bytes.Equal(memory, erased(uint32(len(data)))) {
		return false
	}
	for i, value := range data {
		memory[i] &= value
	}
	return true
}

// erase is what counts as a unit's write, since programming takes many commands.
func (m *romMemory) erase(units []boards.Span) {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	for _, unit := range units {
		_, memory := m.locate(unit.Start, int(unit.Size))
		copy(memory, erased(unit.Size))
		m.board.unitWrites++
	}
}

func (m *romMemory) protected() bool {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	return m.board.options.ReadProtected
}

func (m *romMemory) protect(on bool) {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	m.board.options.ReadProtected = on
}

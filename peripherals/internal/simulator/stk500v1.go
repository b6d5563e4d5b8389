package simulator

import (
	"encoding/binary"
	"slices"
	"time"
)

// The simulators share no constants or code with the clients that they test.

// stk500v1 is Optiboot 4.4 or ATmegaBOOT 1.16.
type stk500v1 struct {
	*Board
	port     *uart
	optiboot bool
	address  uint32 // in bytes
	errors   int
}

func (b *Board) runSTK500v1(port *uart) {
	loader := &stk500v1{Board: b, port: port, optiboot: b.options.BootloaderBaud == 115200}
	port.patience = 1100 * time.Millisecond
	// Optiboot gives up at the first bad command, ATmegaBOOT at the fifth.
	tolerated := 5
	if loader.optiboot {
		tolerated = 1
		port.sleep(375 * time.Millisecond) // it blinks first
		port.overrun(3)
	}
	for !port.starved && loader.errors < tolerated {
		loader.serve(port.get())
	}
}

func (s *stk500v1) serve(command byte) {
	switch command {
	case 'A': // get parameter
		major, minor := byte(1), byte(16)
		if s.optiboot {
			major, minor = 4, 4
		}
		value := map[byte]byte{0x81: major, 0x82: minor}[s.port.get()]
		s.finish(value)
	case 'B': // set device
		s.port.getN(20)
		s.finish()
	case 'E': // set device, extended
		s.port.getN(5)
		s.finish()
	case 'U': // load address
		s.address = uint32(binary.LittleEndian.Uint16(s.port.getN(2)) * 2)
		s.finish()
	case 'V': // universal: fuses and chip erase get a zero that looks like success
		s.port.getN(4)
		s.finish(0)
	case 'u':
		s.finish(s.signature...)
	case 'd':
		s.programPage()
	case 't':
		size, memory := s.header()
		if size > 0x1000 {
			size = 0x1000
		}
		s.finish(s.read(memory, s.address, size)...)
	case 'Q': // leave
		s.finish()
		if s.optiboot {
			s.port.patience = 16 * time.Millisecond
		}
	case '0', 'P', 'R':
		s.finish()
	default:
		if s.optiboot {
			s.finish()
		} else {
			s.errors++
		}
	}
}

// header reads a page command's size and memory. Optiboot looks only at the
// size's low byte, and takes every memory for flash.
func (s *stk500v1) header() (size int, memory []byte) {
	header := s.port.getN(3)
	switch {
	case s.optiboot:
		return int(header[1]-1) + 1, s.flash
	case header[2] == 'E':
		memory = s.eeprom
	default:
		memory = s.flash
	}
	return int(binary.BigEndian.Uint16(header)), memory
}

func (s *stk500v1) programPage() {
	size, memory := s.header()
	offset := s.address % uint32(len(memory))
	if s.optiboot && !s.port.starved {
		s.erase(offset) // it erases while the data is still on its way
	}
	data := s.port.getN(size)
	if !s.terminated() {
		return
	}
	if len(memory) == len(s.eeprom) {
		s.mu.Lock()
		copy(s.eeprom[offset:], data)
		s.mu.Unlock()
	} else {
		s.erase(offset)
		s.program(offset, data)
	}
	s.port.put(0x14, 0x10)
}

func (s *stk500v1) terminated() bool {
	ok := s.port.get() == ' ' && !s.port.starved
	if !ok {
		s.errors++
	}
	return ok
}

func (s *stk500v1) finish(reply ...byte) {
	if s.terminated() {
		s.port.put(slices.Concat([]byte{0x14}, reply, []byte{0x10})...)
	}
}

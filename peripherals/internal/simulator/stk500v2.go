package simulator

import (
	"encoding/binary"
	"slices"
	"time"
)

// stk500v2 is the Mega's bootloader, version 2.10.
type stk500v2 struct {
	*Board
	port *uart
	// A write erases at eraseAddress, which only counts up, and programs at address.
	address, eraseAddress uint32
	leaving               bool
}

func (b *Board) runSTK500v2(port *uart) {
	loader := &stk500v2{Board: b, port: port}
	for port.patience = 900 * time.Millisecond; !loader.leaving && !port.starved; {
		first := port.get()
		port.patience = 7 * time.Second
		if first != 0x1b {
			continue
		}
		header := port.getN(4)
		size := int(binary.BigEndian.Uint16(header[1:]))
		if header[3] != 0x0e || size == 0 {
			continue
		}
		body := port.getN(size + 1)
		if port.starved || xorAll(slices.Concat([]byte{first}, header, body)) != 0 {
			continue // it never answers a damaged frame
		}
		answer := append([]byte{body[0]}, loader.serve(append(body[:size], make([]byte, 10)...))...)
		frame := slices.Concat([]byte{0x1b, header[0], byte(len(answer) >> 8), byte(len(answer)), 0x0e}, answer)
		port.put(append(frame, xorAll(frame))...)
	}
}

func xorAll(data []byte) (sum byte) {
	for _, value := range data {
		sum ^= value
	}
	return sum
}

func (s *stk500v2) serve(command []byte) []byte {
	const ok, failed = 0x00, 0xc0
	size := int(binary.BigEndian.Uint16(command[1:]))
	switch command[0] {
	case 0x01: // sign on
		return append([]byte{ok, 8}, "AVRISP_2"...)
	case 0x03: // get parameter
		return []byte{ok, map[byte]byte{0x90: 15, 0x91: 2, 0x92: 10}[command[1]]}
	case 0x02, 0x10, 0x11: // set parameter, enter, leave
		s.leaving = command[0] == 0x11
		return []byte{ok}
	case 0x1b: // read signature
		return []byte{ok, s.signature[min(2, command[4])], ok}
	case 0x1d: // raw SPI, with which avrdude reads the signature
		return []byte{ok, 0, command[4], 0, s.signature[min(2, command[6])], ok}
	case 0x06:
		s.address = binary.BigEndian.Uint32(command[1:]) << 1
		return []byte{ok}
	case 0x12: // chip erase
		s.eraseAddress = 0
	case 0x13: // program flash
		if s.eraseAddress < uint32(len(s.flash))-16<<10 {
			s.erase(s.eraseAddress)
			s.eraseAddress += s.options.Board.Flash().Erase[0].Size
		}
		s.program(s.address, command[10:min(10+size, len(command))])
		s.address += uint32(size)
		return []byte{ok}
	case 0x14, 0x16: // read flash, read EEPROM
		memory := s.flash
		if command[0] == 0x16 {
			memory = s.eeprom
		}
		data := s.read(memory, s.address, size)
		s.address += uint32(size)
		return slices.Concat([]byte{ok}, data, []byte{ok})
	}
	return []byte{failed}
}

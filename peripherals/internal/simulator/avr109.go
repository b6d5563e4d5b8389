package simulator

import (
	"encoding/binary"
	"time"
)

// caterina is the Leonardo's bootloader, version 1.0.
type caterina struct {
	*Board
	port    *uart
	address uint32 // in bytes of flash, and twice that of EEPROM
}

const forever = 1000 * time.Hour

func (b *Board) isNativeUSB() bool { return b.options.Board.Protocol == "avr109" }

func (b *Board) isBlank() bool { return binary.BigEndian.Uint16(b.read(b.flash, 0, 2)) == 0xffff }

func (b *Board) runAVR109(port *uart) {
	b.enumerate(port, b.options.Board.BootloaderUSB[0])
	defer b.leaveUSB()
	loader := &caterina{Board: b, port: port}
	for wait := 8 * time.Second; !port.starved; {
		if port.patience = wait; b.isBlank() {
			port.patience = forever // its clock stands still while there is no sketch
		}
		command := port.get()
		port.patience, wait = forever, 8*time.Second
		if command == 'E' {
			wait = 500 * time.Millisecond
		}
		if !port.starved {
			port.put(loader.serve(command)...)
		}
	}
}

func (c *caterina) serve(command byte) []byte {
	done := []byte("\r")
	switch command {
	case 0x1b:
		return nil
	case 'E', 'L', 'P':
		return done
	case 'T':
		c.port.get()
		return done
	case 'A':
		c.address = uint32(binary.BigEndian.Uint16(c.port.getN(2))) * 2
		return done
	case 'e':
		for _, unit := range c.options.Board.Units() {
			c.erase(unit.Start)
		}
		return done
	case 's':
		return []byte{c.signature[2], c.signature[1], c.signature[0]}
	case 'B', 'g':
		return c.block(command)
	}
	fixed := map[byte]string{'S': "CATERIN", 'V': "10", 'p': "S", 'a': "Y", 'b': "Y\x00\x80", 't': "\x44\x00"}
	if answer, known := fixed[command]; known {
		return []byte(answer)
	}
	return []byte("?")
}

func (c *caterina) block(command byte) []byte {
	header, start := c.port.getN(3), c.address
	size := int(binary.BigEndian.Uint16(header))
	switch {
	case header[2] == 'E' && command == 'g':
		c.address += 2 * uint32(size)
		return c.read(c.eeprom, start/2, size)
	case header[2] != 'F':
		return []byte("?")
	}
	c.address += uint32(size) &^ 1
	if command == 'g' {
		return c.read(c.flash, start, size)
	}
	c.erase(start)
	if data := c.port.getN(size); !c.port.starved {
		c.program(start, data)
	}
	return []byte("\r")
}

// enumerate has the board appear on USB, a moment after it left.
func (b *Board) enumerate(port *uart, id string) {
	b.leaveUSB()
	if port.sleep(150 * time.Millisecond) {
		b.mu.Lock()
		b.usbID = id
		b.mu.Unlock()
		b.options.OnUSB(id)
	}
}

func (b *Board) leaveUSB() {
	b.mu.Lock()
	cable, _ := b.host.(*Cable)
	b.usbID = ""
	b.mu.Unlock()
	if cable != nil {
		cable.Close()
	}
	b.options.OnUSB("")
}

// dropDTR is the 1200-baud touch, which only a running sketch's USB code hears.
func (b *Board) dropDTR(baud int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if baud == 1200 && b.usbID != "" && b.usbID == b.options.Board.USB[0] && b.watchdog == nil {
		b.watchdog = time.AfterFunc(120*time.Millisecond, b.Reset)
	}
}

// stopWatchdog calls off the reset that a touch asked for.
func (b *Board) stopWatchdog() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.watchdog != nil {
		b.watchdog.Stop()
		b.watchdog = nil
	}
}

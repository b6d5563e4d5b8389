package simulator

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

const (
	romACK  = 0x79
	romNACK = 0x1f
)

// rom is an STM32's bootloader on a UART. Like the real one it waits for the rest
// of a command for ever.
type rom struct {
	port   *uart
	memory *romMemory
}

// EnterBootloader resets the board into its bootloader. For an STM32 that is a
// press of its reset button with BOOT0 held high.
func (b *Board) EnterBootloader() { b.boot(true) }

// runROM returns when the program is to run, or at a reset.
func (b *Board) runROM(port *uart) {
	port.patience = math.MaxInt64
	r := &rom{port: port, memory: newROMMemory(b)}
	r.measureSpeed()
	for !port.starved {
		command := port.getN(2)
		if r.answer(command[0] == ^command[1] && r.allows(command[0])) && r.serve(command[0]) {
			return
		}
	}
}

// measureSpeed times the first byte as if it were 0x7f. Any other leaves the
// bootloader at a wrong speed until the next reset.
func (r *rom) measureSpeed() {
	first := r.port.get()
	if r.port.starved {
		return
	}
	board := r.port.board
	board.mu.Lock()
	host := board.host
	board.mu.Unlock()
	baud := host.baud()
	if first != board.acrossSpeeds([]byte{0x7f}, baud, int(r.port.baud.Load()))[0] {
		baud = baud*3 + 1
	}
	r.port.baud.Store(int64(baud))
	r.port.put(romACK)
}

// commands are what Get lists. Only the F1 has the older Erase.
func (r *rom) commands() (version byte, codes []byte) {
	version, erase := byte(0x31), byte(0x44)
	if r.memory.family == "F1" {
		version, erase = 0x22, 0x43
	}
	return version, []byte{0x00, 0x01, 0x02, 0x11, 0x21, 0x31, erase, 0x63, 0x73, 0x82, 0x92}
}

func (r *rom) allows(command byte) bool {
	_, codes := r.commands()
	if r.memory.protected() {
		codes = []byte{0x00, 0x01, 0x02, 0x92}
	}
	return slices.Contains(codes, command)
}

// answer sends an ACK or a NACK, and reports whether to go on.
func (r *rom) answer(good bool) bool {
	if good && !r.port.starved {
		r.port.put(romACK)
		return true
	}
	r.port.put(romNACK)
	return false
}

func (r *rom) serve(command byte) (leave bool) {
	version, codes := r.commands()
	switch command {
	case 0x00:
		r.port.put(slices.Concat([]byte{byte(len(codes)), version}, codes, []byte{romACK})...)
	case 0x01:
		r.port.put(version, 0, 0, romACK)
	case 0x02:
		r.port.put(slices.Concat([]byte{1}, r.port.board.signature, []byte{romACK})...)
	case 0x11:
		r.read()
	case 0x21:
		return r.jump()
	case 0x31:
		r.write()
	case 0x43:
		r.erase(1)
	case 0x44:
		r.erase(2)
	case 0x63: // write protection is not simulated
		r.checked(r.counted())
		r.answer(false)
	default:
		r.changeProtection(command)
	}
	return false
}

// checked reads the checksum of frame.
func (r *rom) checked(frame []byte) bool {
	sum := r.port.get()
	for _, value := range frame {
		sum ^= value
	}
	return sum == 0 && !r.port.starved
}

// counted reads a count, and one byte more than that.
func (r *rom) counted() []byte {
	count := r.port.get()
	return append([]byte{count}, r.port.getN(int(count)+1)...)
}

func (r *rom) address() (address uint32, good bool) {
	frame := r.port.getN(4)
	address = binary.BigEndian.Uint32(frame)
	return address, r.answer(r.checked(frame) && r.memory.read(address, 1) != nil)
}

func (r *rom) read() {
	if address, good := r.address(); good {
		count := r.port.getN(2)
		data := r.memory.read(address, int(count[0])+1)
		if r.answer(count[0] == ^count[1] && data != nil) {
			r.port.put(data...)
		}
	}
}

func (r *rom) write() {
	if address, good := r.address(); good {
		frame := r.counted()
		r.answer(r.checked(frame) && r.memory.write(address, frame[1:]))
	}
}

func (r *rom) jump() bool {
	address, good := r.address()
	if good && address != r.port.board.options.Board.Flash().Start {
		<-r.port.ctx.Done() // no other code can run here
	}
	return good
}

// erase serves both erase commands, whose numbers are width bytes long.
func (r *rom) erase(width int) {
	number := func(field []byte) int { return int(field[0])<<8*(width-1) | int(field[width-1]) }
	frame := r.port.getN(width)
	units := r.port.board.options.Board.Units()
	var good bool
	switch count := number(frame); {
	case width == 1 && count == 0xff:
		good = r.port.get() == 0 && !r.port.starved
	case count >= 0xfff0: // the whole chip; one bank alone is not simulated
		good = r.checked(frame) && count == 0xffff
	default:
		frame = append(frame, r.port.getN((count+1)*width)...)
		good = r.checked(frame)
		all := units
		units = nil
		for field := range slices.Chunk(frame[width:], width) {
			if good = good && number(field) < len(all); good {
				units = append(units, all[number(field)])
			}
		}
	}
	if good {
		r.memory.erase(units)
		r.port.sleep(2 * time.Millisecond)
		r.port.overrun(1)
	}
	r.answer(good)
}

// changeProtection ends in a reset, which leads back to the bootloader.
func (r *rom) changeProtection(command byte) {
	switch command {
	case 0x82:
		r.memory.protect(true)
	case 0x92:
		r.memory.erase(r.port.board.options.Board.Units())
		r.memory.protect(false)
	}
	r.answer(true)
	r.measureSpeed()
}

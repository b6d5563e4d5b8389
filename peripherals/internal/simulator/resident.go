package simulator

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
)

// resident stands in for edgeclaw's resident firmware, from one reset to the next.
type resident struct {
	*Board
	port *uart
	chip pinout
	// sram begins with the registers, of which only those of the ports mean anything.
	sram      []byte
	sramStart uint32
}

// holdsResident reports whether the flash has the whole of the embedded image.
func (b *Board) holdsResident() bool {
	hexFile, ok := firmware.Resident(b.options.Board.Chip.ID)
	if !ok || !bytes.Contains(b.Flash(), []byte("capabilities\x00")) {
		return false
	}
	loaded, err := b.options.Board.Load(hexFile, nil)
	flash := b.Flash()
	overlaid := slices.Clone(flash)
	loaded.Overlay(0, overlaid)
	return err == nil && bytes.Equal(flash, overlaid)
}

func (b *Board) runResident(port *uart) {
	ram, _ := b.options.Board.Chip.Region("sram")
	r := &resident{Board: b, port: port, chip: b.pinout(), sram: make([]byte, ram.Start+ram.Size), sramStart: ram.Start}
	defer b.releasePins()
	port.baud.Store(115200)
	port.put([]byte(firmware.Hello + "\r\n")...)
	for {
		select {
		case <-port.ctx.Done():
			return
		case first := <-port.input:
			if first == '{' {
				port.put(r.answer(r.restOfLine())...)
			}
		}
	}
}

func (r *resident) restOfLine() []byte {
	r.port.patience, r.port.starved = 50*time.Millisecond, false
	line := []byte{'{'}
	for next := r.port.get(); next != '\n' && !r.port.starved; next = r.port.get() {
		line = append(line, next)
	}
	return line
}

// refusal is the error in a reply.
type refusal string

const outOfRange refusal = "out of range"

func (r *resident) answer(line []byte) []byte {
	request := struct {
		ID, Cmd string
		Args    arguments
	}{ID: "0"}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	result, why := "", refusal("bad request")
	err := decoder.Decode(&request)
	if len(request.ID) > 15 {
		request.ID = "0"
	} else if err == nil && json.Valid(line) && len(line) <= 255 {
		result, why = r.obey(request.Cmd, request.Args)
	}
	if why != "" {
		return fmt.Appendf(nil, `{"id":%q,"ok":false,"result":"","error":%q}`+"\r\n", request.ID, why)
	}
	return fmt.Appendf(nil, `{"id":%q,"ok":true,"result":%q}`+"\r\n", request.ID, result)
}

// arguments are a request's numbers, by their place in a list.
type arguments map[int]uint32

func (a *arguments) UnmarshalJSON(text []byte) error {
	*a = arguments{}
	var list []uint32
	if json.Unmarshal(text, &list) == nil && len(list) <= 4 {
		for place, value := range list {
			(*a)[place] = value
		}
		return nil
	}
	var named map[string]uint32
	err := json.Unmarshal(text, &named)
	for name, value := range named {
		place, known := map[string]int{"pin": 0, "address": 0, "value": 1, "length": 1, "for_ms": 2, "data": 2, "then": 3}[name]
		if (*a)[place] = value; !known {
			return fmt.Errorf("there is no argument %q", name)
		}
	}
	return err
}

func (r *resident) obey(command string, args arguments) (string, refusal) {
	needs, known := map[string]int{
		"ping": 0, "version": 0, "capabilities": 0, "gpio_read": 1, "analog_read": 1, "gpio_write": 2, "pwm_write": 2,
		"sram_read": 2, "eeprom_read": 2, "flash_read": 2, "crc32": 2, "sram_write": 3,
	}[command]
	if !known {
		return "", "unknown command"
	}
	for place := range needs {
		if _, given := args[place]; !given {
			return "", "missing argument"
		}
	}
	switch command {
	case "ping":
		return "pong", ""
	case "version":
		return "edgeclaw 1", ""
	case "capabilities":
		var pins []string
		for pin := uint32(2); pin < r.chip.firstAnalog; pin++ {
			pins = append(pins, fmt.Sprint(pin))
		}
		return `{"gpio":[` + strings.Join(pins, ",") + `],"led_pin":13}`, ""
	case "gpio_read", "analog_read", "gpio_write", "pwm_write":
		return r.usePin(command, args[0], args[1], time.Duration(args[2])*time.Millisecond, args[3] != 0)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.useMemory(command, args[0], args[1], args[2])
}

func (r *resident) useMemory(command string, address, length, data uint32) (string, refusal) {
	memory, most := r.flash, uint32(64)
	switch command {
	case "eeprom_read":
		memory = r.eeprom
	case "sram_read":
		r.mirrorPorts()
		memory = r.sram
	case "sram_write":
		memory, most = r.sram, 4
	case "crc32":
		most = 4096
	}
	if length > most || uint64(address)+uint64(length) > uint64(len(memory)) || command == "sram_write" && address < r.sramStart {
		return "", outOfRange
	}
	memory = memory[address : address+length]
	switch command {
	case "crc32":
		return fmt.Sprintf("%08x", crc32.Update(data, crc32.IEEETable, memory)), ""
	case "sram_write":
		for i := range memory {
			memory[i] = byte(data >> (8 * i))
		}
		return "done", ""
	}
	return hex.EncodeToString(memory), ""
}

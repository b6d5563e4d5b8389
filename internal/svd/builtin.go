package svd

import (
	_ "embed" // for the cores' registers
	"fmt"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
)

//go:embed cortexm.txt
var cortexM string

// Builtin returns the registers that need no file: a Cortex-M's SCB, SysTick and
// NVIC, or an ATmega's ports. For any other chip it has none.
func Builtin(chip boards.Chip) *Device {
	root := &element{kind: kindDevice}
	root.set("name", "built-in")
	if chip.IsAVR() {
		addPorts(root, chip.Name)
	} else if strings.HasPrefix(chip.Core, "Cortex-M") {
		addCore(root, strings.HasPrefix(chip.Core, "Cortex-M0") || chip.Core == "Cortex-M1" || chip.Core == "Cortex-M23")
	}
	return &Device{root}
}

// addCore reads cortexm.txt, whose head explains it.
func addCore(root *element, small bool) {
	levels := []struct {
		kind     kind
		position string
	}{{kindPeripheral, "baseAddress"}, {kindRegister, "addressOffset"}, {kindField, "bitRange"}, {kindValue, "value"}}
	parents := [5]*element{root}
	for line := range strings.Lines(cortexM) {
		head, description, _ := strings.Cut(line, "|")
		words := strings.Fields(head)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		depth := len(line) - len(strings.TrimLeft(line, "\t"))
		level, parent := levels[depth], parents[depth]
		if last := words[len(words)-1]; last == "large" && small || last == "small" && !small {
			parent = &element{} // it and all below it go nowhere
		}
		if level.kind == kindValue {
			if parent.children == nil {
				parent.add(kindValues)
			}
			parent.children[0].add(kindValue, "value", words[0], "name", strings.TrimSpace(description))
			continue
		}
		e := parent.add(level.kind, "name", words[0], level.position, words[1], "description", strings.TrimSpace(description))
		for _, word := range words[2:] {
			key, value, _ := strings.Cut(word, "=")
			e.set(key, value)
		}
		parents[depth+1] = e
	}
}

// addPorts gives addresses in the data space, where SRAM is too.
func addPorts(root *element, chip string) {
	var ports string // each is a letter, and the bits that it has
	switch strings.ToLower(chip) {
	case "atmega168", "atmega168p", "atmega328", "atmega328p":
		ports = "B01234567 C0123456 D01234567"
	case "atmega328pb":
		ports = "B01234567 C0123456 D01234567 E0123"
	case "atmega32u4":
		ports = "B01234567 C67 D01234567 E26 F014567"
	case "atmega2560":
		ports = "A01234567 B01234567 C01234567 D01234567 E01234567 F01234567 G012345 H01234567 J01234567 K01234567 L01234567"
	}
	root.set("size", "8")
	for port := range strings.FieldsSeq(ports) {
		letter := port[:1]
		address := 0x20 + 3*strings.Index("ABCDEFG", letter)
		if far := strings.Index("HJKL", letter); far >= 0 {
			address = 0x100 + 3*far
		}
		for offset, r := range []struct{ name, bit, description, zero, one string }{
			{"PIN", "PIN", "The levels at port %s's pins", "low", "high"},
			{"DDR", "DD", "Which of port %s's pins are outputs", "input", "output"},
			{"PORT", "PORT", "What port %s drives, or pulls up", "low, or no pull-up", "high, or pulled up"},
		} {
			register := root.add(kindRegister, "name", r.name+letter, "addressOffset", strconv.Itoa(address+offset), "description", fmt.Sprintf(r.description, letter))
			for _, bit := range port[1:] {
				values := register.add(kindField, "name", r.bit+letter+string(bit), "bitOffset", string(bit)).add(kindValues)
				values.add(kindValue, "value", "0", "name", r.zero)
				values.add(kindValue, "value", "1", "name", r.one)
			}
		}
	}
}

package nucleo

import (
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
)

// gpioLayout is where a family has its ports. The figures are those of ST's CMSIS headers.
type gpioLayout struct {
	// portA is the first port's address. Each next letter is 0x400 further.
	portA uint32
	// clocks is the RCC register that enables the ports, with A's at the bit clockA.
	clocks, clockA uint32
	// f1 has CRL and CRH in place of MODER, and its other registers sooner.
	f1 bool
}

func gpioLayoutOf(chip boards.Chip) (gpioLayout, bool) {
	for family, layout := range map[string]gpioLayout{
		"STM32F0": {portA: 0x48000000, clocks: 0x40021014, clockA: 17},
		"STM32F1": {portA: 0x40010800, clocks: 0x40021018, clockA: 2, f1: true},
		"STM32F4": {portA: 0x40020000, clocks: 0x40023830},
		"STM32F7": {portA: 0x40020000, clocks: 0x40023830},
		"STM32G0": {portA: 0x50000000, clocks: 0x40021034},
		"STM32G4": {portA: 0x48000000, clocks: 0x4002104c},
		"STM32L4": {portA: 0x48000000, clocks: 0x4002104c},
		// The H7A, H7B, H7R and H7S have another RCC.
		"STM32H74": {portA: 0x58020000, clocks: 0x580244e0},
		"STM32H75": {portA: 0x58020000, clocks: 0x580244e0},
	} {
		if strings.HasPrefix(strings.ToUpper(chip.Name), family) {
			return layout, true
		}
	}
	return gpioLayout{}, false
}

// gpioPins lists the pins of a chip's package, but for those of SWD, reset and the
// main oscillator.
func gpioPins(chip boards.Chip) (pins []string) {
	const all, notSWD = 0xffff, 0x9fff
	ports := []uint16{notSWD, all, all, all, all, all, all, all} // from A on, a bit for each pin
	switch strings.ToUpper(chip.Name) {
	case "STM32F401RE", "STM32F411RE", "STM32F446RE":
		ports = []uint16{notSWD, all &^ (1 << 11), all, 1 << 2}
	case "STM32F103RB", "STM32L476RG", "STM32G474RE", "STM32F405":
		ports = []uint16{notSWD, all, all, 1 << 2}
	case "STM32F030R8":
		ports = []uint16{notSWD, all, all, 1 << 2, 0, 0x00f0}
	case "STM32G071RB":
		ports = []uint16{notSWD, all, all, 0x037f}
	case "STM32L432KC":
		ports = []uint16{notSWD, 0x00fb, 0xc000, 0, 0, 0, 0, 1 << 3}
	case "STM32F767ZI", "STM32H743ZI":
		ports = ports[:7]
	}
	for port, present := range ports {
		for bit := range 16 {
			if present>>bit&1 == 1 {
				pins = append(pins, fmt.Sprintf("P%c%d", 'A'+port, bit))
			}
		}
	}
	return pins
}

// printedPins gives the pins behind "LED" and the Arduino header's names, as ST's
// Arduino core has them.
func printedPins(board boards.Board) map[string]string {
	var led, digital, analog string
	switch board.ID {
	case "nucleo-f401re", "nucleo-f411re", "nucleo-f446re", "nucleo-f103rb", "nucleo-f030r8", "nucleo-l476rg":
		led, digital, analog = "A5", "A3 A2 A10 B3 B5 B4 B10 A8 A9 C7 B6 A7 A6 A5 B9 B8", "A0 A1 A4 B0 C1 C0"
	case "nucleo-g071rb":
		led, digital, analog = "A5", "C5 C4 A10 B3 B5 B4 B14 A8 A9 C7 B0 A7 A6 A5 B9 B8", "A0 A1 A4 B1 B11 B12"
	case "nucleo-g474re":
		led, digital, analog = "A5", "C5 C4 A10 B3 B5 B4 B10 A8 A9 C7 B6 A7 A6 A5 B9 B8", "A0 A1 A4 B0 C1 C0"
	case "nucleo-l432kc":
		led, digital, analog = "B3", "A10 A9 A12 B0 B7 B6 B1 C14 C15 A8 A11 B5 B4 B3", "A0 A1 A3 A4 A5 A6 A7 A2"
	case "nucleo-f767zi":
		led, digital, analog = "B0", "G9 G14 F15 E13 F14 E11 E9 F13 F12 D15 D14 A7 A6 A5 B9 B8", "A3 C0 C3 F3 F5 F10"
	case "nucleo-h743zi": // its two revisions have different headers
		led = "B0"
	default:
		return nil
	}
	printed := map[string]string{"LED": "P" + led}
	for prefix, row := range map[string]string{"D": digital, "A": analog} {
		for number, pin := range strings.Fields(row) {
			printed[fmt.Sprint(prefix, number)] = "P" + pin
		}
	}
	return printed
}

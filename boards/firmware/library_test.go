package firmware_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func sizeOf(t *testing.T, elf string) (flash, ram int) {
	var text, data, bss int
	_, row, _ := strings.Cut(testenv.Run(t, "", "avr-size", elf), "\n")
	_, err := fmt.Sscan(row, &text, &data, &bss)
	testenv.Must(t, err)
	if regexp.MustCompile(`\b(malloc|__brkval)\b`).MatchString(testenv.Run(t, "", "avr-nm", elf)) {
		t.Errorf("%s has a heap", elf)
	}
	return text + data, data + bss
}

func TestTheLibraryLeavesMostOfABoardToTheSketch(t *testing.T) {
	const mostFlash, mostRAM = 4800, 48
	example := string(testenv.Read(t, "Edgeclaw/examples/Moisture/Moisture.ino"))
	without := regexp.MustCompile(`.*Edgeclaw.*`).ReplaceAllString(example, "")
	for _, kind := range []avr.Kind{avr.Uno(), avr.Mega(), avr.Leonardo()} {
		t.Run(kind.ID, func(t *testing.T) {
			t.Parallel()
			flash, ram := sizeOf(t, kind.Compile(t, example).ELF)
			ownFlash, ownRAM := sizeOf(t, kind.Compile(t, without).ELF)
			t.Logf("it adds %d bytes of flash and %d of RAM", flash-ownFlash, ram-ownRAM)
			if flash-ownFlash > mostFlash || ram-ownRAM > mostRAM {
				t.Errorf("that is more than %d or %d", mostFlash, mostRAM)
			}
		})
	}
}

func TestASketchMayHaveItsOwnYield(t *testing.T) {
	sketch := avr.Uno().Compile(t, "#include <Edgeclaw.h>\nvolatile int waits;\nvoid yield() { waits++; }\nvoid setup() {}\nvoid loop() { Edgeclaw.poll(); delay(1); }\n")
	if !strings.Contains(testenv.Run(t, "", "avr-nm", sketch.ELF), " waits\n") {
		t.Error("the sketch's yield was left out")
	}
}

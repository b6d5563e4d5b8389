package firmware_test

import (
	"bytes"
	"flag"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the embedded images")

func buildImage(t *testing.T, chip string) (elf string, hexFile []byte) {
	testenv.File(t, "/usr/lib/avr/include/avr/io.h", "avr-libc")
	elf = filepath.Join(t.TempDir(), chip+".elf")
	testenv.Run(t, "", testenv.Program(t, "avr-gcc", "gcc-avr"), "-mmcu="+chip, "-DF_CPU=16000000UL", "-std=gnu11", "-Os", "-mcall-prologues",
		"-Wall", "-Wextra", "-Werror", "-IEdgeclaw/src", "-o", elf, "bare/main.c", "Edgeclaw/src/edgeclaw_core.c")
	testenv.Run(t, "", "avr-objcopy", "-O", "ihex", "-j", ".text", "-j", ".data", elf, elf+".hex")
	return elf, bytes.ReplaceAll(testenv.Read(t, elf+".hex"), []byte("\r"), nil)
}

func TestEmbeddedImagesAreWhatTheSourceBuilds(t *testing.T) {
	for _, chip := range []string{"atmega328p", "atmega2560"} {
		elf, built := buildImage(t, chip)
		flash, ram := sizeOf(t, elf)
		t.Logf("the %s's takes %d bytes of flash and %d of RAM", chip, flash, ram)
		if *update {
			testenv.Write(t, "images", chip+".hex", built)
		} else if embedded, _ := firmware.Resident(chip); !bytes.Equal(embedded, built) {
			t.Errorf("the image for the %s is not what Debian 12's avr-gcc 5.4.0 builds: run go test ./boards/firmware -update", chip)
		}
	}
}

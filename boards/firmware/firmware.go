// Package firmware holds the resident firmware, through which edgeclaw reaches
// the pins and memory of a running Arduino. One core in C is both an Arduino
// library and a whole program.
package firmware

import (
	"embed"
	"io/fs"
)

// Hello is the line that the firmware prints when it starts. It is also a regular
// expression that matches that line.
const Hello = `{"id":"hello","ok":true,"result":"edgeclaw 1"}`

//go:embed images/*.hex
var images embed.FS

//go:embed Edgeclaw
var library embed.FS

// Resident returns the whole program, as Intel HEX, for a chip with this id in the
// catalogue. It needs a 16 MHz clock, and talks at 115200 baud.
func Resident(chipID string) (hexFile []byte, ok bool) {
	if chipID == "atmega328pb" {
		chipID = "atmega328p" // whose programs it runs
	}
	hexFile, err := images.ReadFile("images/" + chipID + ".hex")
	return hexFile, err == nil
}

// Library returns a folder of Arduino libraries, which holds the one named Edgeclaw.
func Library() fs.FS { return library }

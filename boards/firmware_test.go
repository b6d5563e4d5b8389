package boards

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestWhatIsNoFirmwareIsNeverTakenForARawBinary(t *testing.T) {
	const hex = ":02000000FFCF30\n:00000001FF\n"
	noise := string(randomBytes(rand.New(rand.NewPCG(1, 0)), 600))
	var zipped, gzipped, tarred bytes.Buffer
	archive := zip.NewWriter(&zipped)
	_, err := archive.Create("sketch.hex")
	testenv.Must(t, err)
	testenv.Must(t, archive.Close())
	testenv.Must(t, gzip.NewWriter(&gzipped).Close())
	testenv.Must(t, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "sketch.hex"}))
	for file, cause := range map[string]string{
		"":                                  "the file is empty",
		"\ufeff \r\n":                       "empty but for white space",
		strings.Repeat("\x00", 999):         "blank",
		strings.Repeat("\xff", 999):         "blank",
		strings.Repeat("x", MaxImageFile+1): "the limit is",
		zipped.String():                     "ZIP",
		gzipped.String():                    "gzip",
		tarred.String():                     "tar",
		"UF2\nWQ]\x9e" + noise:              "UF2",
		"DfuSe\x01" + noise:                 "DFU",
		string(vectors(0x20001000, 0x08000041)) + noise + "UFD\x10abcd": "DFU",
		"%PDF-1.7\n" + noise:                        "PDF",
		"MZ\x90\x00" + noise:                        "a Windows program",
		"// Blink\r\nvoid setup() {}\r\n":           "source code",
		"// gr\xfc\xdfe\n#include <Servo.h>\n":      "source code",
		"\n<!DOCTYPE html>\n<pre>\n" + hex:          "a web page",
		"Here it is:\n```hex\n" + hex + "```\n":     "code fence",
		"version https://git-lfs.github.com/spec/1": "Git LFS",
		"404: Not Found":                            `it starts with "404: Not Found"`,
		"aééééééééééééééééééééééééééééééééééééééé": "the file is text",
		`{"error": "no such build"}`:                          "the file is text",
		base64.StdEncoding.EncodeToString([]byte(noise)):      "the file is text",
		strings.Join(strings.Split(hex, ""), "\x00") + "\x00": "UTF-16",
		"sketch.hex\n" + hex:                                  `line 1: "sketch.hex" is not an Intel HEX record`,
		hex[1:]:                                               "line 1",
		strings.Repeat("\x00", 4096) + "0\n" + hex:            "line 1",
		hex[:20] + strings.Repeat("\x00", 4096):               "line 2",
	} {
		for _, id := range []string{"arduino-uno", "nucleo-f401re"} {
			_, err := board(t, id).Load([]byte(file), nil)
			wantFault(t, err, cause)
		}
	}
}

func TestAProgramThatCarriesTextIsARawBinary(t *testing.T) {
	file := append(vectors(0x20001000, 0x08000011), strings.Repeat("\n:02000000FFCF30\n<html>", 300)...)
	if firmware := load(t, board(t, "nucleo-f401re"), file); firmware.Format != formatRaw {
		t.Errorf("it was taken for %s", firmware.Format)
	}
}

func TestARawBinaryIsPlacedByItsAddress(t *testing.T) {
	nucleo, data := board(t, "nucleo-f103rb"), []byte{'*', 0, 0, 0}
	wantImage(t, load(t, nucleo, data).Image, imageAt(0x08000000, data))
	for address, cause := range map[uint32]string{0x0801fffc: "", 0x0801fffd: "too large", 0x4000: "the address 0x4000 is outside", 1<<32 - 1: "is outside"} {
		firmware, err := nucleo.Load(data, &address)
		if wantVerdict(t, err, cause); err == nil {
			wantImage(t, firmware.Image, imageAt(address, data))
		}
	}
}

// checkLoad wants a fault with a fix, or a well-formed image that fits.
func checkLoad(t *testing.T, board Board, file []byte) {
	t.Helper()
	board.StartsProgram(file)
	firmware, err := board.Load(file, nil)
	if err == nil {
		wantVerdict(t, firmware.Fits(board), "")
		again, _ := parse(firmware.IntelHex())
		if wantImage(t, again, firmware.Image); firmware.Size() > len(file) {
			t.Errorf("%d bytes became %d", len(file), firmware.Size())
		}
		err = board.Doubt(firmware.Image)
	}
	if err != nil {
		wantFault(t, err, "")
	}
}

func checkLoadOnEachKind(t *testing.T, file []byte) {
	for _, id := range []string{"arduino-uno", "arduino-mega", "nucleo-f401re"} {
		checkLoad(t, board(t, id), file)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(vectors(0x20001000, 0x08000009))
	f.Add([]byte("\x0c\x94\x02\x00\x11\x24\x1f\xbe\xcf\xef\xd8\xe0"))
	f.Add(Image{[]Segment{{0, []byte("\x0c\x94\x02\x00\xff\xcf")}, {0x7e00, []byte("\x11\x24\x00\x00\x07\xbe\xe8\x95")}}}.IntelHex())
	f.Fuzz(checkLoadOnEachKind)
}

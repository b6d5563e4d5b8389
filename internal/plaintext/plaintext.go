// Package plaintext undoes what editors and shells add to a text file.
package plaintext

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// Clean returns text as UTF-8 with LF line ends, no byte order mark and no DOS
// end-of-file mark. Lines keep their numbers. UTF-16, which Windows PowerShell
// writes, is known by its byte order mark.
func Clean(text []byte) []byte {
	if rest, ok := bytes.CutPrefix(text, []byte{0xff, 0xfe}); ok {
		text = fromUTF16(rest, binary.LittleEndian)
	} else if rest, ok := bytes.CutPrefix(text, []byte{0xfe, 0xff}); ok {
		text = fromUTF16(rest, binary.BigEndian)
	}
	text = bytes.TrimRight(bytes.TrimLeft(text, "\ufeff"), "\x1a\x00")
	if !bytes.Contains(text, []byte("\r")) {
		return text
	}
	for _, end := range []string{"\r\r\n", "\r\n", "\r"} {
		text = bytes.ReplaceAll(text, []byte(end), []byte("\n"))
	}
	return text
}

func fromUTF16(text []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(text)/2)
	for i := range units {
		units[i] = order.Uint16(text[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

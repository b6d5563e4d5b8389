package files

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	bom = "\uFEFF"
	// sample is how much of a file decides whether it is text.
	sample = 8 << 10
)

type encoding int

const (
	utf8Text encoding = iota
	utf16Little
	utf16Big
	windows1252
)

// form is how a file stores its text.
type form struct {
	encoding encoding
	// onlyCR is true if lines end in a lone CR, which the text has as LF.
	onlyCR bool
}

// decode returns a file's text such that encode gives the same bytes back. The text
// may be data itself, which nobody may change afterwards.
func decode(name string, data []byte) (text string, f form, _ error) {
	if isBinary(data) {
		return "", f, tools.Errorf(tools.Failed, "%s is a binary file of %d bytes, not text", names.Quote(name), len(data)).
			WithHint("to see its bytes, run od -A x -t x1z on it in the shell")
	}
	if f.encoding = wideEncoding(data); f.encoding != utf8Text {
		var whole bool
		if text, whole = plaintext.Collect(plaintext.UTF16(data, f.encoding.order())); !whole {
			return "", f, tools.Errorf(tools.Failed, "%s starts as UTF-16 text, but is damaged", names.Quote(name)).
				WithHint("convert it with iconv -c -f UTF-16 -t UTF-8")
		}
	} else if isEightBit(data) {
		text, f.encoding = plaintext.Windows1252.Decode(data), windows1252
	} else {
		text = asText(data)
	}
	if f.onlyCR = !strings.Contains(text, "\n") && strings.Contains(text, "\r"); f.onlyCR {
		collect(len(text))
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, f, nil
}

// encode's data may be the text itself, and must not be changed.
func (f form) encode(name, text string) (data []byte, _ error) {
	if f.onlyCR {
		text = strings.ReplaceAll(text, "\n", "\r")
		collect(len(text))
	}
	switch f.encoding {
	case utf8Text:
		data = asBytes(text)
	case windows1252:
		var missing rune
		if data, missing = plaintext.Windows1252.Encode(text); missing != 0 {
			return nil, tools.Errorf(tools.Failed, "%s is not UTF-8, and Windows-1252 has no %q", names.Quote(name), missing).
				WithHint("leave that character out, or convert the file with iconv -f CP1252 -t UTF-8")
		}
	default:
		data = f.toWide(strings.TrimPrefix(text, bom))
	}
	return data, nil
}

// toWide writes a byte order mark, and the text as UTF-16.
func (f form) toWide(text string) []byte {
	count := 1
	for _, r := range text {
		count += utf16.RuneLen(r)
	}
	data, order := make([]byte, 2*count), f.encoding.order()
	order.PutUint16(data, 0xfeff)
	rest, units := data[2:], make([]uint16, 0, 2)
	for _, r := range text {
		for _, unit := range utf16.AppendRune(units, r) {
			order.PutUint16(rest, unit)
			rest = rest[2:]
		}
	}
	return data
}

func (e encoding) order() binary.ByteOrder {
	if e == utf16Big {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// wideEncoding knows UTF-16, which Windows PowerShell writes, by its byte order mark.
func wideEncoding(data []byte) encoding {
	switch start := data[:min(len(data), sample)]; {
	case bytes.IndexByte(start, 0) < 0, bytes.Contains(start, []byte{0, 0, 0}):
	case bytes.HasPrefix(start, []byte{0xff, 0xfe}):
		return utf16Little
	case bytes.HasPrefix(start, []byte{0xfe, 0xff}):
		return utf16Big
	}
	return utf8Text
}

// isBinary lets a few stray bytes through, as a serial log or a Latin-1 file has.
func isBinary(data []byte) bool {
	start := data[:min(len(data), sample)]
	return wideEncoding(start) == utf8Text &&
		(bytes.IndexByte(start, 0) >= 0 || len(start)-len(bytes.ToValidUTF8(start, nil)) > len(start)/3)
}

// isEightBit is true if there are bytes beyond ASCII, and none of them is UTF-8.
func isEightBit(data []byte) bool {
	return !utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError })
}

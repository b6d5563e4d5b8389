// Package plaintext decodes a text file and undoes what editors and shells add to it, makes a
// stranger's text safe to show, and cuts text to size.
package plaintext

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf8"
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

// Decode is Clean for a file that must become UTF-8. A byte that is not is taken for
// [Windows1252], so a file that two editors have saved keeps what each wrote.
func Decode(file []byte) string {
	var decoded strings.Builder
	decoded.Grow(len(file))
	for text := Clean(file); len(text) > 0; {
		character, size := utf8.DecodeRune(text)
		if character == utf8.RuneError && size == 1 {
			decoded.WriteString(Windows1252.Decode(text[:1]))
		} else {
			decoded.Write(text[:size])
		}
		text = text[size:]
	}
	return decoded.String()
}

func fromUTF16(text []byte, order binary.ByteOrder) []byte {
	// An odd last byte is a line end or an end-of-file mark that another tool added.
	decoded, _ := Collect(UTF16(text[:len(text)&^1], order))
	return []byte(decoded)
}

// Printable drops what could drive a terminal, or hide from a person text that a model
// would read. It keeps LF, tabs, and the joiners that emoji and some scripts need. The
// result is valid UTF-8.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r >= ' ' && r <= '~' || r == '\u200c' || r == '\u200d':
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, text)
}

// OneLine is [Printable] with one space for each run of white space, and none at the ends.
func OneLine(text string) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(text) {
		if word = Printable(word); word != "" {
			line.WriteByte(' ')
			line.WriteString(word)
		}
	}
	return strings.TrimPrefix(line.String(), " ")
}

// Shorten cuts text to limit bytes, between characters, and then adds an ellipsis.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Fit cuts text so that, with its ellipsis, it has at most that many characters.
func Fit(text string, characters int) string {
	if utf8.RuneCountInString(text) <= characters {
		return text
	}
	return string([]rune(text)[:characters-1]) + "…"
}

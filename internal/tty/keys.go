package tty

import (
	"bufio"
	"strings"
	"unicode"
)

// maxTyped bounds a line and a paste, in characters. It is above what a prompt may
// be, so text that was cut here is refused and not sent short.
const maxTyped = 64 << 10

// A Key is a character, a control character, one of the keys below, or a paste.
type Key struct {
	code   rune
	pasted string
}

// The keys that end the editing of a line.
const (
	KeyEnter     = '\n'
	KeyInterrupt = 'C' - ctrl
	KeyEnd       = 'D' - ctrl
	KeySuspend   = 'Z' - ctrl
)

const (
	ctrl = '@' // 'C' - ctrl is Ctrl-C

	keyQuit      = '\\' - ctrl
	keyEscape    = 0x1b
	keyBackspace = 0x7f
)

const (
	keyUnknown = unicode.MaxRune + 1 + iota
	keyPaste
	keyDelete
	keyWordLeft
	keyWordRight
	keyNewline
	keyResized // not a key, but it comes between them
)

// keyDecoder turns a terminal's bytes into keys.
type keyDecoder struct {
	in      *bufio.Reader
	afterCR bool
}

// char makes one newline of CR, LF and CRLF.
func (d *keyDecoder) char() (rune, error) {
	r, _, err := d.in.ReadRune()
	afterCR := d.afterCR
	switch d.afterCR = r == '\r'; {
	case r == '\n' && afterCR:
		return d.char()
	case r == '\r':
		r = '\n'
	}
	return r, err
}

func (d *keyDecoder) next() (Key, error) {
	code, err := d.char()
	for code == keyEscape && err == nil {
		code, err = d.escaped()
	}
	if code == keyPaste && err == nil {
		return d.paste()
	}
	return Key{code: code}, err
}

// escaped reads what follows an escape. A stray one swallows no Ctrl-C.
func (d *keyDecoder) escaped() (rune, error) {
	r, err := d.char()
	switch r {
	case 'b':
		return keyWordLeft, err
	case 'f':
		return keyWordRight, err
	case keyBackspace:
		return 'W' - ctrl, err
	case KeyEnter:
		return keyNewline, err
	case '[', 'O':
	default:
		return r, err
	}
	const longest = 32
	var sequence []rune
	for len(sequence) < longest {
		if r, err = d.char(); err != nil || r < ' ' {
			return r, err
		}
		if sequence = append(sequence, r); r >= '@' {
			break
		}
	}
	return keyOf(string(sequence)), nil
}

// keyOf gives an arrow or the like as the control key that does the same.
func keyOf(sequence string) rune {
	switch sequence {
	case "A":
		return 'P' - ctrl
	case "B":
		return 'N' - ctrl
	case "C":
		return 'F' - ctrl
	case "D":
		return 'B' - ctrl
	case "H", "1~", "7~":
		return 'A' - ctrl
	case "F", "4~", "8~":
		return 'E' - ctrl
	case "1;3D", "1;5D":
		return keyWordLeft
	case "1;3C", "1;5C":
		return keyWordRight
	case "3~":
		return keyDelete
	case "200~":
		return keyPaste
	}
	return keyUnknown
}

// paste reads up to the closing bracket. Nothing inside acts as a key, but a lone
// Ctrl-C gets out of a paste whose end was lost.
func (d *keyDecoder) paste() (Key, error) {
	const closing = "\x1b[201~"
	var text strings.Builder
	for tail, count := "", 0; tail != closing; count++ {
		alone := d.in.Buffered() == 0
		r, err := d.char()
		if err != nil || r == KeyInterrupt && alone && d.in.Buffered() == 0 {
			return Key{code: KeyInterrupt}, err
		}
		tail += string(r)
		if tail = tail[max(0, len(tail)-len(closing)):]; count < maxTyped {
			text.WriteRune(r)
		}
	}
	return Key{code: keyPaste, pasted: strings.TrimSuffix(text.String(), closing)}, nil
}

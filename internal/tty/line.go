package tty

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// Line is a line that is being typed. It is ours because x/term's ends at Ctrl-C,
// sends each line of a paste alone, and echoes pasted escape sequences.
type Line struct {
	out    io.Writer
	size   func() (width, height int)
	prompt string
	// dumb is a terminal whose cursor can only go back along its row.
	dumb bool
	// history has the oldest first. Browsing it changes only the editor's copy.
	history []string

	line   []rune
	cursor int
	back   int // how far into the history

	shown, beforeCursor string // as they are on the screen, with the prompt
}

func (e *Line) String() string { return string(e.line) }

func (e *Line) press(k Key) {
	switch k.code {
	case keyPaste:
		e.insert(k.pasted)
	case keyNewline:
		e.insert("\n")
	case keyBackspace, 'H' - ctrl:
		e.cut(max(e.cursor-1, 0), e.cursor)
	case keyDelete, KeyEnd:
		e.cut(e.cursor, min(e.cursor+1, len(e.line)))
	case 'W' - ctrl:
		e.cut(e.wordLeft(), e.cursor)
	case 'U' - ctrl:
		e.cut(0, e.cursor)
	case 'K' - ctrl:
		e.cut(e.cursor, len(e.line))
	case 'P' - ctrl:
		e.recall(e.back + 1)
	case 'N' - ctrl:
		e.recall(e.back - 1)
	default:
		if k.code <= unicode.MaxRune && !unicode.IsControl(k.code) {
			e.insert(string(k.code))
		} else if !e.dumb {
			e.move(k.code)
		}
	}
}

func (e *Line) move(code rune) {
	switch code {
	case 'A' - ctrl:
		e.cursor = 0
	case 'E' - ctrl:
		e.cursor = len(e.line)
	case 'B' - ctrl:
		e.cursor = max(e.cursor-1, 0)
	case 'F' - ctrl:
		e.cursor = min(e.cursor+1, len(e.line))
	case keyWordLeft:
		e.cursor = e.wordLeft()
	case keyWordRight:
		e.cursor = e.wordRight()
	case 'L' - ctrl:
		fmt.Fprint(e.out, "\x1b[H\x1b[2J")
		e.shown, e.beforeCursor = "", ""
	}
}

func (e *Line) insert(text string) {
	added := []rune(text)
	added = added[:min(len(added), maxTyped-len(e.line))]
	e.line = slices.Insert(e.line, e.cursor, added...)
	e.cursor += len(added)
}

func (e *Line) cut(from, to int) { e.line, e.cursor = slices.Delete(e.line, from, to), from }

func (e *Line) wordLeft() int {
	i := max(e.cursor-1, 0)
	for i > 0 && (unicode.IsSpace(e.line[i]) || !unicode.IsSpace(e.line[i-1])) {
		i--
	}
	return i
}

func (e *Line) wordRight() int {
	i := min(e.cursor+1, len(e.line))
	for i < len(e.line) && (unicode.IsSpace(e.line[i-1]) || !unicode.IsSpace(e.line[i])) {
		i++
	}
	return i
}

// recall keeps the line that it leaves, so that coming back finds it.
func (e *Line) recall(back int) {
	if e.back == 0 {
		if back < 0 || len(e.history) == 0 {
			return
		}
		e.history = append(slices.Clone(e.history), "")
	}
	last := len(e.history) - 1
	if back > last {
		return
	}
	e.history[last-e.back] = string(e.line)
	e.line, e.back = []rune(e.history[last-back]), back
	if e.cursor = len(e.line); back == 0 {
		e.history = e.history[:last]
	}
}

// visible shows each character in one place, so that the line has no breaks of its own.
func visible(text []rune) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return '↵'
		case r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, string(text))
}

// locate says where the cursor is after text that began in the first column.
func locate(text string, width int) (row, column int) {
	for _, r := range text {
		if column+columns(r) > width {
			row, column = row+1, 0
		}
		column += columns(r)
	}
	return row + column/width, column % width
}

func (e *Line) draw() {
	width, height := e.size()
	from, to := 0, len(e.line)
	if !e.dumb { // the cursor cannot go back to a row that has left the screen
		room := max(width/2*(height-2), 8)
		from = max(0, min(e.cursor-room/2, to-room))
		to = min(to, from+room)
	}
	shown, before := e.prompt+visible(e.line[from:to]), e.prompt+visible(e.line[from:e.cursor])
	added, grew := strings.CutPrefix(shown, e.shown)
	endRow, endColumn := locate(shown, width)
	var out strings.Builder
	switch {
	case shown == e.shown && before == e.beforeCursor:
	case grew && before == shown && e.beforeCursor == e.shown && (endColumn > 0 || e.dumb):
		out.WriteString(added) // all that typing costs on a slow link
	case e.dumb:
		was, now := []rune(e.shown), []rune(shown)
		for len(was) > 0 && len(now) > 0 && was[0] == now[0] {
			was, now = was[1:], now[1:]
		}
		for _, r := range was {
			out.WriteString(strings.Repeat("\b \b", columns(r)))
		}
		out.WriteString(string(now))
	default:
		out.WriteString(e.erase(width) + shown)
		if endColumn == 0 {
			out.WriteString(" \r") // a terminal wraps only when the next character comes
		}
		if before != shown {
			row, column := locate(before, width)
			out.WriteString("\r" + step(endRow-row, 'A') + step(column, 'C'))
		}
	}
	fmt.Fprint(e.out, out.String())
	e.shown, e.beforeCursor = shown, before
}

// erase goes by the present width, since a terminal that is resized wraps its lines anew.
func (e *Line) erase(width int) string {
	row, _ := locate(e.beforeCursor, width)
	return "\r" + step(row, 'A') + "\x1b[J"
}

func step(count int, direction rune) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", count, direction)
}

// redraw is for a screen that has changed under the line.
func (e *Line) redraw() {
	if !e.dumb {
		width, _ := e.size()
		fmt.Fprint(e.out, e.erase(width))
		e.shown, e.beforeCursor = "", ""
	}
	e.draw()
}

// leave puts the whole line on the screen with mark after it, and goes below it.
func (e *Line) leave(mark string) {
	e.cursor = len(e.line)
	e.draw()
	if whole := e.prompt + Printable(string(e.line)); whole != e.shown && !e.dumb {
		width, _ := e.size()
		fmt.Fprint(e.out, e.erase(width), whole)
	}
	fmt.Fprintln(e.out, mark)
	e.shown, e.beforeCursor = "", ""
}

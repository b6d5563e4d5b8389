package config

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const boardsKey = "peripherals.boards"

// document is a valid TOML file as lines, with all that plaintext.Clean would
// take away from it.
type document struct {
	utf16 interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
	head, tail string
	lines      []line
	lineEnd    string // for new lines
	// open is set when the last line had no end.
	open bool
}

type line struct{ text, end string }

func splitDocument(file []byte) document {
	var d document
	if bytes.HasPrefix(file, []byte{0xff, 0xfe}) {
		d.utf16 = binary.LittleEndian
	} else if bytes.HasPrefix(file, []byte{0xfe, 0xff}) {
		d.utf16 = binary.BigEndian
	}
	whole := string(file)
	if d.utf16 != nil {
		whole, _ = plaintext.Collect(plaintext.UTF16(file[:len(file)&^1], d.utf16))
	}
	rest := strings.TrimLeft(whole, "\ufeff")
	body := strings.TrimRight(rest, "\x1a\x00")
	d.head, d.tail = whole[:len(whole)-len(rest)], rest[len(body):]
	ends := regexp.MustCompile(`\r{0,2}\n|\r`)
	d.lineEnd = cmp.Or(ends.FindString(body), "\n")
	start := 0
	for _, end := range ends.FindAllStringIndex(body, -1) {
		d.lines, start = append(d.lines, line{body[start:end[0]], body[end[0]:end[1]]}), end[1]
	}
	if d.open = start < len(body); d.open {
		d.lines = append(d.lines, line{body[start:], d.lineEnd})
	}
	return d
}

func (d *document) bytes() []byte {
	text := []byte(d.head)
	for i, line := range d.lines {
		if text = append(text, line.text...); !d.open || i < len(d.lines)-1 {
			text = append(text, line.end...)
		}
	}
	if text = append(text, d.tail...); d.utf16 == nil {
		return text
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(string(text))) {
		wide = d.utf16.AppendUint16(wide, unit)
	}
	return wide
}

func (d *document) insert(at int, texts ...string) {
	for i, text := range texts {
		d.lines = slices.Insert(d.lines, at+i, line{text, d.lineEnd})
	}
}

func (d *document) commentOut(s statement) {
	for i := s.start; i < s.end; i++ {
		d.lines[i].text = "# " + d.lines[i].text
	}
}

// remove takes out statements, and the blank line that set them apart.
func (d *document) remove(statements []statement) {
	for _, s := range slices.Backward(statements) {
		d.lines = slices.Delete(d.lines, s.start, s.end)
	}
	blank := func(i int) bool { return i == len(d.lines) || strings.TrimSpace(d.lines[i].text) == "" }
	if at := statements[0].start; at > 0 && blank(at-1) && blank(at) {
		d.lines = slices.Delete(d.lines, at-1, at)
	}
}

// statement is a heading or a key with its value: the whole key in lower case,
// and the lines from start up to end.
type statement struct {
	key        string
	start, end int
}

// layout is where a document's boards are.
type layout struct {
	// heading is spelled as in the file, since TOML tells letter cases apart.
	heading string
	// entries has each [[heading]], followed by its keys.
	entries [][]statement
	// inline is a value in [ ] or { } that holds the boards.
	inline *statement
}

func (d *document) layout() layout {
	var text []byte
	var starts []int
	for _, line := range d.lines {
		starts, text = append(starts, len(text)), append(append(text, line.text...), '\n')
	}
	linesBefore := func(offset uint32) int { count, _ := slices.BinarySearch(starts, int(offset)); return count }

	var found layout
	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	spelling := strings.Split(boardsKey, ".")
	for parser.NextExpression() {
		node := parser.Expression()
		key, span := slices.Clone(table), node.Raw
		if node.Kind != unstable.KeyValue {
			key = nil
		}
		for parts := node.Key(); parts.Next(); {
			key = append(key, string(parts.Node().Data))
			if node.Kind != unstable.KeyValue {
				table, span = key, parts.Node().Raw
			}
		}
		for i := 0; i < min(len(key), len(spelling)) && strings.EqualFold(key[i], spelling[i]); i++ {
			spelling[i] = key[i]
		}
		s := statement{strings.ToLower(strings.Join(key, ".")), linesBefore(span.Offset+1) - 1, linesBefore(span.Offset + span.Length)}
		switch last := len(found.entries) - 1; {
		case node.Kind == unstable.ArrayTable && s.key == boardsKey:
			found.entries = append(found.entries, []statement{s})
		case node.Kind == unstable.KeyValue && (s.key == boardsKey || s.key == "peripherals"):
			found.inline = &s
		case last >= 0 && strings.HasPrefix(s.key, boardsKey+"."):
			found.entries[last] = append(found.entries[last], s)
		}
	}
	found.heading = strings.Join(spelling, ".")
	return found
}

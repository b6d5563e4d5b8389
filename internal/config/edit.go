package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Setting is a key with its value, which is a string or an int.
type Setting struct {
	Key   string
	Value any
}

// String writes the setting as a line of TOML.
func (s Setting) String() string {
	text, ok := s.Value.(string)
	if !ok {
		return fmt.Sprint(s.Key, " = ", s.Value)
	}
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsControl(r):
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return s.Key + ` = "` + quoted.String() + `"`
}

// Draft is the config while it is being edited. Lines that an edit has no need
// to touch stay as they are, byte for byte.
type Draft struct {
	// Config is what the draft says now.
	*Config
	text document
}

// Edit has change work on the file that [Load] would read, which need not exist,
// and then replaces the file in one durable step. Edits take turns.
func Edit(home Home, path string, change func(*Draft) error) error {
	if path == "" {
		path = home.Config()
	}
	return rewrite(path, func(r *revision) error {
		settings, err := Parse(home, path, r.text)
		if err != nil {
			return err
		}
		draft := &Draft{settings, splitDocument(r.text)}
		if err := change(draft); err != nil {
			return err
		}
		r.text = draft.text.bytes()
		return nil
	})
}

// AddBoard adds a [[peripherals.boards]] entry at the end.
func (d *Draft) AddBoard(entry []Setting) error {
	layout := d.text.layout()
	if layout.inline != nil && (len(d.Peripherals.Boards) > 0 || layout.inline.key != boardsKey) {
		return d.notUnderHeadings()
	}
	lines := []string{"[[" + layout.heading + "]]"}
	for _, setting := range entry {
		text, _ := setting.Value.(string)
		if !utf8.ValidString(text) {
			return tools.Errorf(tools.InvalidArgs, "%s is not UTF-8 text", setting.Key).WithHint("check the terminal's encoding")
		}
		if setting.Key == "name" && d.BoardNamed(text) >= 0 {
			return tools.Errorf(tools.InvalidArgs, "there is a board named %s already", names.Quote(text)).
				WithHint("choose another --name, or first run `edgeclaw peripheral remove %s`", text)
		}
		lines = append(lines, setting.String())
	}
	if layout.inline != nil { // ZeroClaw writes "boards = []", which no entry may follow
		d.text.commentOut(*layout.inline)
	}
	if len(d.text.lines) > 0 {
		lines = slices.Insert(lines, 0, "")
	}
	d.text.insert(len(d.text.lines), lines...)
	return d.reload(d.Peripherals.Boards, 1)
}

// RemoveBoard removes a board's entry, and leaves any lines of comment in or
// around it. It returns what the entry said.
func (d *Draft) RemoveBoard(name string) (Board, error) {
	index := d.BoardNamed(name)
	if index < 0 {
		var known []string
		for _, board := range d.Peripherals.Boards {
			known = append(known, board.Name)
		}
		hint := "it has no boards"
		if len(known) > 0 {
			hint = names.Suggest(name, known)
		}
		return Board{}, tools.Errorf(tools.InvalidArgs, "%s has no board named %s", d.Path, names.Quote(name)).WithHint("%s", hint)
	}
	layout, boards := d.text.layout(), d.Peripherals.Boards
	if layout.inline != nil {
		return Board{}, d.notUnderHeadings()
	}
	for i, entry := range slices.Backward(layout.entries) {
		named := slices.ContainsFunc(entry, func(s statement) bool { return s.key == boardsKey+".name" })
		if i == index {
			d.text.remove(entry)
		} else if !named && boards[i].Name != boards[i].Board {
			// A numbered default would move up, and calls would reach another board.
			d.text.insert(entry[0].end, Setting{"name", boards[i].Name}.String())
		}
	}
	return boards[index], d.reload(slices.Delete(slices.Clone(boards), index, index+1), 0)
}

// reload checks that the draft loads, with these boards and a number of new ones.
func (d *Draft) reload(kept []Board, added int) error {
	settings, err := Parse(d.Home, d.Path, d.text.bytes())
	if err != nil {
		return err
	}
	boards := settings.Peripherals.Boards
	if len(boards) != len(kept)+added || !slices.EqualFunc(boards[:len(kept)], kept, func(a, b Board) bool { return reflect.DeepEqual(a, b) }) {
		return d.Faultf(boardsKey, "give every board a name, or edit the file by hand", "this edit would change another board")
	}
	d.Config = settings
	return nil
}

func (d *Draft) notUnderHeadings() error {
	return d.Faultf(boardsKey, "edit it by hand, or put each board under its own [[peripherals.boards]]",
		"boards that are written in { } cannot be edited by this command")
}

// Package tomlfile reads a TOML file that a person wrote, so that every fault in
// it, whoever finds it, is reported with its line.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 256 << 10

// Fault is something wrong in a file.
type Fault struct {
	File       string
	Line       int // 0 when the fault is in no one line
	Cause, Fix string
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return f.File + ": " + f.Cause
	}
	return fmt.Sprintf("%s: line %d: %s", f.File, f.Line, f.Cause)
}

// File knows where each of a file's keys stands. A key is written with dots and
// indexes, as in "peripherals.boards.0.path". The zero File is an empty one.
type File struct {
	Name     string
	document map[string]any
	// lines is made at its first use, since a good file never needs it.
	lines func() map[string]int
}

// line is 0 for a key that is not there.
func (f File) line(key string) int {
	if f.lines == nil {
		return 0
	}
	return f.lines()[strings.ToLower(key)]
}

// Decode fills the struct that target points to, and leaves alone the fields
// that the file does not set. Keys match toml tags in any letter case, and an
// unknown one is a [*Fault]. text must not change afterwards.
func Decode(name string, text []byte, target any) (File, error) {
	file := File{Name: name}
	if len(text) > MaxSize {
		return file, file.Faultf("", "check that it is the right file", "it is larger than the limit of %d bytes", MaxSize)
	}
	text = plaintext.Clean(text)
	if err := toml.Unmarshal(text, &file.document); err != nil {
		fault := file.Faultf("", `write key = "text", with straight quotes, and each key and [table] once`,
			"%s", strings.TrimPrefix(err.Error(), "toml: "))
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			var column int
			fault.Line, column = located.Position()
			// The library takes a character's first byte for the character.
			if stray := characterAt(text, fault.Line, column); stray > unicode.MaxASCII {
				fault.Cause = fmt.Sprintf("%#U cannot stand outside a string", stray)
				fault.Fix = "type the line again with plain spaces and straight quotes, since a web page or a word processor changes them"
			}
		}
		return file, fault
	}
	file.lines = sync.OnceValue(func() map[string]int { return indexLines(text) })
	filler := assigner{File: file, structs: map[reflect.Type]fields{}}
	if filler.assign("", reflect.ValueOf(target).Elem(), file.document) == nil {
		return file, nil
	}
	filler.locating = true
	return file, filler.assign("", reflect.ValueOf(target).Elem(), file.document)
}

// characterAt counts lines and bytes from 1, and is 0 where there is no valid character.
func characterAt(text []byte, line, column int) rune {
	lines := bytes.Split(text, []byte("\n"))
	if line < 1 || line > len(lines) || column < 1 || column > len(lines[line-1]) {
		return 0
	}
	if character, _ := utf8.DecodeRune(lines[line-1][column-1:]); character != utf8.RuneError {
		return character
	}
	return 0
}

// Has reports whether the file sets key.
func (f File) Has(key string) bool { return holds(f.document, key) }

// holds does not split key at its dots, since a name in quotes may have some.
func holds(value any, key string) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, item := range value {
			if len(key) < len(name) || !strings.EqualFold(key[:len(name)], name) {
				continue
			}
			if rest := key[len(name):]; rest == "" || rest[0] == '.' && holds(item, rest[1:]) {
				return true
			}
		}
	case []any:
		first, rest, deeper := strings.Cut(key, ".")
		index, err := strconv.Atoi(first)
		return err == nil && index >= 0 && index < len(value) && (!deeper || holds(value[index], rest))
	}
	return false
}

// Faultf makes a fault at key's line, or at its table's if it is not there.
func (f File) Faultf(key, fix, format string, args ...any) *Fault {
	for key != "" && f.line(key) == 0 {
		key = key[:max(0, strings.LastIndex(key, "."))]
	}
	return &Fault{File: f.Name, Line: f.line(key), Cause: fmt.Sprintf(format, args...), Fix: fix}
}

// Blame places a complaint about a table at the first of its keys that the
// complaint names.
func (f File) Blame(table, cause, fix string) *Fault {
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(cause, -1) {
		if key := join(table, word); f.Has(key) {
			return f.Faultf(key, fix, "%s", cause)
		}
	}
	return f.Faultf(table, fix, "%s", cause)
}

func join(table, key string) string {
	if table == "" {
		return key
	}
	return table + "." + key
}

func joinIndex(list string, index int) string { return join(list, strconv.Itoa(index)) }

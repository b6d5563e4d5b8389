// Package tomlfile reads a TOML file that a person wrote, so that every fault in
// it, whoever finds it, is reported with its line.
package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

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
	Name  string
	lines map[string]int
}

// Decode fills the struct that target points to, and leaves alone the fields
// that the file does not set. Keys match toml tags in any letter case, and an
// unknown one is a [*Fault].
func Decode(name string, text []byte, target any) (File, error) {
	file := File{Name: name}
	if len(text) > MaxSize {
		return file, file.Faultf("", "check that it is the right file", "it is larger than the limit of %d bytes", MaxSize)
	}
	text = plaintext.Clean(text)
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		fault := file.Faultf("", `write key = "text", with straight quotes, and each key and [table] once`,
			"%s", strings.TrimPrefix(err.Error(), "toml: "))
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			fault.Line, _ = located.Position()
		}
		return file, fault
	}
	file.lines = indexLines(text)
	return file, file.assign("", reflect.ValueOf(target).Elem(), document)
}

// Has reports whether the file sets key.
func (f File) Has(key string) bool { return f.lines[strings.ToLower(key)] != 0 }

// Faultf makes a fault at key's line, or at its table's if it is not there.
func (f File) Faultf(key, fix, format string, args ...any) *Fault {
	key = strings.ToLower(key)
	for key != "" && f.lines[key] == 0 {
		key = key[:max(0, strings.LastIndex(key, "."))]
	}
	return &Fault{File: f.Name, Line: f.lines[key], Cause: fmt.Sprintf(format, args...), Fix: fix}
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

func join(table string, key any) string { return strings.TrimPrefix(fmt.Sprint(table, ".", key), ".") }

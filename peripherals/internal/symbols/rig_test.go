package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
)

// built is a real program, with its memory as it is when main begins.
type built struct {
	*File
	path     string
	sections []*elf.Section
}

func load(t testing.TB, path string) built {
	t.Helper()
	contents := testenv.Read(t, path)
	file, err := Parse(contents)
	testenv.Must(t, err)
	program, err := elf.NewFile(bytes.NewReader(contents))
	testenv.Must(t, err)
	return built{file, path, program.Sections}
}

func forARM(t testing.TB, source, options string) built {
	return load(t, arm.Compile(t, source, strings.Fields(options)...).ELF)
}

func forAVR(t testing.TB, source, options string) built {
	testenv.File(t, "/usr/lib/avr/include/avr/io.h", "avr-libc")
	compiler := testenv.Program(t, "avr-gcc", "gcc-avr")
	return load(t, filepath.Join(testenv.Built(t, compiler, []string{source, options}, func(folder string) {
		testenv.Write(t, folder, "main.c", source)
		testenv.Run(t, folder, compiler, strings.Fields("-mmcu=atmega328p -Os -o program.elf "+options+" main.c")...)
	}), "program.elf"))
}

func valuesSource(t testing.TB) string { return string(testenv.Read(t, "testdata/values.c")) }

func (b built) memory(space Space, address uint32, data []byte) error {
	linked := uint64(address) + map[Space]uint64{RAM: 0x800000, EEPROM: 0x810000}[space]
	for _, s := range b.sections {
		if s.Flags&elf.SHF_ALLOC != 0 && linked-s.Addr < s.Size {
			contents, _ := s.Data() // .bss has none
			copy(data, contents[min(linked-s.Addr, uint64(len(contents))):])
			return nil
		}
	}
	return &Error{Cause: "there is no memory there"}
}

func (b built) read(expression string) (Value, error) {
	variable, err := b.Lookup(expression)
	if err != nil {
		return Value{}, err
	}
	return variable.Read(b.memory)
}

// show gives a value as "type = JSON", or an error as "cause; fix".
func (b built) show(t testing.TB, expression string) string {
	t.Helper()
	value, err := b.read(expression)
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Cause + "; " + fault.Fix
	}
	testenv.Must(t, err)
	text, err := json.Marshal(value.Decoded)
	testenv.Must(t, err)
	return strings.TrimSpace(value.Type + " = " + string(text) + " " + value.Note)
}

// want checks that each expression shows as the text, in which "…" is anything.
func (b built) want(t *testing.T, cases map[string]string) {
	t.Helper()
	for expression, want := range cases {
		got, parts := b.show(t, expression), strings.Split(want, "…")
		rest, ok := strings.CutPrefix(got, parts[0])
		for _, part := range parts[1:] {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			ok = ok && found
		}
		if !ok || rest != "" && parts[len(parts)-1] != "" {
			t.Errorf("%s gives\n%.600s\nwant\n%s", expression, got, want)
		}
	}
}

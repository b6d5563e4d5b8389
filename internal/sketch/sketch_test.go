package sketch

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/tools"
)

const uno, empty = "arduino:avr:uno", "void setup() {}\nvoid loop() {}\n"

func needBuilder(t *testing.T) {
	t.Parallel()
	avr.Core(t)
	testenv.Program(t, "arduino-builder", "arduino-builder")
}

func TestASketchBuildsWithOurLibrariesAndTheUsers(t *testing.T) {
	needBuilder(t)
	compiler := Compiler{UserHome: t.TempDir(), Libraries: fstest.MapFS{"Ours/Ours.h": {Data: []byte(`#define OURS "from us, "`)}}}
	testenv.Write(t, compiler.UserHome, "Arduino/libraries/Theirs/Theirs.h", `#define THEIRS "from them"`)
	elf, err := compiler.Compile(t.Context(), uno, "\ufeff#include <Ours.h>\r\n#include <Theirs.h>\r\nvoid setup() { Serial.print(OURS THEIRS); }\r\nvoid loop() {}")
	if err != nil || !bytes.HasPrefix(elf, []byte("\x7fELF")) || !bytes.Contains(elf, []byte("from us, from them")) {
		t.Errorf("got %d bytes and %v", len(elf), err)
	}
}

func TestErrorsComeByLine(t *testing.T) {
	for name, test := range map[string]struct{ code, want string }{
		"compiler": {"void setup() {\n  blink();\n  int x = 1\n}\nvoid loop() {}", `"line":2,"message":"‘blink’ was not declared in this scope","source":"blink();"},{"line":4`},
		"library":  {"\n#include <NoSuch.h>\n" + empty, "line 2: NoSuch.h: No such file or directory; a library must be in ~/Arduino/libraries"},
		"linker":   {"extern int x;\nvoid setup() {\n  Serial.print(x);\n}\nvoid loop() {}", "undefined reference to `x'"},
		"no loop":  {"void setup() {}", "undefined reference to `loop'"},
	} {
		t.Run(name, func(t *testing.T) {
			needBuilder(t)
			_, err := Compiler{}.Compile(t.Context(), uno, test.code)
			if err == nil {
				t.Fatal("it built")
			}
			got := tools.AsError(err)
			if text := got.Message + "; " + got.Hint + string(got.Details); got.Code != CompileFailed || !strings.Contains(text, test.want) || strings.Contains(text, "edgeclaw-sketch-") {
				t.Errorf("got %s: %s", got.Code, text)
			}
		})
	}
}

func TestASketchCannotIncludeASecret(t *testing.T) {
	needBuilder(t)
	if sandbox.New(sandbox.Options{Workspace: t.TempDir()}).Check() != nil {
		testenv.Missing(t, "a sandbox", "bubblewrap")
	}
	secret := testenv.Write(t, t.TempDir(), "config.toml", "#error the password\n")
	_, err := Compiler{}.Compile(t.Context(), uno, `#include "`+secret+"\"\n"+empty)
	if err == nil || strings.Contains(err.Error(), "the password") {
		t.Errorf("got %v", err)
	}
}

// The script stands in for arduino-cli, and shows only what it is given and can read.
func TestArduinoCLIGetsTheUsersCoresAndIsAskedForWhenMissing(t *testing.T) {
	home := t.TempDir()
	t.Setenv("PATH", home+"/bin:/usr/bin:/bin")
	if _, err := (Compiler{UserHome: home}).Compile(t.Context(), "maker:arm:board", empty); err == nil || !strings.Contains(tools.AsError(err).Hint, "arduino-cli") {
		if _, installed := os.Stat("/usr/bin/arduino-cli"); installed != nil {
			t.Errorf("with no compiler: %v", err)
		}
	}
	testenv.Write(t, home, ".arduino15/packages/core", "core ")
	script := testenv.Write(t, home, "bin/arduino-cli", "#!/bin/sh\n{ cat \"$HOME/.arduino15/packages/core\"; echo $1 $3 $4; } > \"$6/sketch.ino.elf\"")
	testenv.Must(t, os.Chmod(script, 0o700))
	if got, err := (Compiler{UserHome: home}).Compile(t.Context(), "maker:arm:board", empty); string(got) != "core compile --fqbn maker:arm:board\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzExplain(f *testing.F) {
	f.Add("sketch/sketch.ino:99999999999999999999:1: error: x\na.h:1: undefined reference to `b'", "one\ntwo")
	f.Fuzz(func(t *testing.T, output, code string) {
		if got := tools.AsError(explain(output, code)); got.Code != CompileFailed || got.Hint == "" || len(got.Message) > 5*maxQuoted {
			t.Errorf("got %+v", got)
		}
	})
}

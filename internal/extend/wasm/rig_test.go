package wasm

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func assemble(t testing.TB, text string) string {
	t.Helper()
	folder := t.TempDir()
	testenv.Write(t, folder, "tool.wat", text)
	testenv.Run(t, folder, testenv.Program(t, "wat2wasm", "wabt"), "--debug-names", "--enable-threads", "tool.wat")
	return filepath.Join(folder, "tool.wasm")
}

// runModule is a module in Rune's form, with these further fields and this body.
func runModule(fields, body string) string {
	return `(module ` + fields + ` (memory (export "memory") 1)
		(func $run (export "run") (param $in i32) (param $length i32) (param $out i32) (param $room i32) (result i32) ` + body + `))`
}

const echo = `(memory.copy (local.get $out) (local.get $in) (local.get $length)) (local.get $length)`

// buildGo builds the Go program in a folder as a WASI command.
func buildGo(t testing.TB, folder string) string {
	t.Helper()
	source := testenv.Read(t, filepath.Join(folder, "main.go"))
	compiler := testenv.Program(t, "go", "golang")
	return filepath.Join(testenv.Built(t, compiler, string(source), func(out string) {
		testenv.Run(t, folder, "env", "GOOS=wasip1", "GOARCH=wasm", compiler, "build", "-o", filepath.Join(out, "tool.wasm"), "main.go")
	}), "tool.wasm")
}

// sharedCache spares each run of the tests the compiling of a large module.
func sharedCache(t testing.TB) string {
	folder, err := os.UserCacheDir()
	testenv.Must(t, err)
	return filepath.Join(folder, "edgeclaw-tests", "wasm")
}

func newRunner(t testing.TB, cacheDir string) *Runner {
	runner := New(cacheDir)
	t.Cleanup(func() { runner.Close() })
	return runner
}

// runFor gives the module this long, once it is compiled.
func runFor(t testing.TB, runner *Runner, limit time.Duration, module, input, workspace string) (string, error) {
	if err := runner.Compile(t.Context(), module); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	output, err := runner.Run(ctx, module, []byte(input), 32<<20, workspace)
	return string(output), err
}

func mustEcho(t testing.TB, runner *Runner, module string) {
	t.Helper()
	if got, err := runFor(t, runner, time.Minute, module, `{"pin":13}`, ""); got != `{"pin":13}` || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
}

func wantError(t testing.TB, err error, code tools.Code, text string) {
	t.Helper()
	if err == nil || tools.AsError(err).Code != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

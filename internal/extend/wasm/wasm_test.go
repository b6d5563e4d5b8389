package wasm

import (
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	importWrite = `(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))`
	importPoll  = `(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))`
	importExit  = `(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))`
)

func command(fields, body string) string {
	return `(module ` + fields + ` (memory (export "memory") 1) (func $main (export "_start") ` + body + `))`
}

func TestWhatModulesReturn(t *testing.T) {
	large := strings.Repeat("x", maxOutput)
	for name, c := range map[string]struct{ module, input, want string }{
		"run":                     {runModule("", echo), `{"é":1}`, `{"é":1}`},
		"run, at the limit":       {runModule("", echo), large, large},
		"run, with a small limit": {strings.Replace(runModule("", echo), `"memory") 1`, `"memory") 1 1`, 1), "{}", "{}"},
		"Rune's addresses": {runModule("", `(i32.and (i32.eqz (local.get $in)) (i32.eq (local.get $out) (local.get $length)))
			(i32.and (i32.eq (local.get $room) (i32.const 1048576)))`), "{}", "\x00"},
		"a reactor, with its own global": {runModule(`(global $n (mut i32) (i32.const 0)) (func (export "_initialize") (global.set $n (i32.const 2)))`,
			echo+`(drop) (global.get $n)`), "abc", "ab"},
		"a new instance each time": {runModule(`(global $n (mut i32) (i32.const 0))`,
			echo+`(drop) (global.set $n (i32.add (global.get $n) (i32.const 1))) (global.get $n)`), "abc", "a"},
		"a command that exits with 0": {command(importWrite+importExit+`(data (i32.const 0) "\08\00\00\00\02\00\00\00{}")`,
			`(drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16))) (call $exit (i32.const 0))`), "", "{}"},
		"a table cannot grow without end": {runModule(`(table 1 funcref)`,
			`(i32.ne (table.grow 0 (ref.null func) (i32.const 0x7000000)) (i32.const -1))`), "", ""},
		"a refusal of memory that is handled": {runModule("", `(drop (memory.grow (i32.const 9000)))`+echo), "{}", "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			runner, module := newRunner(t, ""), assemble(t, c.module)
			for range 2 {
				if got, err := runFor(t, runner, time.Minute, module, c.input, ""); got != c.want || err != nil {
					t.Fatalf("got %.50q, %v", got, err)
				}
			}
		})
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for name, c := range map[string]struct {
		module string
		code   tools.Code
		text   string
	}{
		"a trap":          {runModule("", `unreachable`), tools.Failed, "tool.wasm crashed: unreachable, in function run"},
		"a wild address":  {runModule("", `(i32.load (i32.const -8))`), tools.Failed, "out of bounds memory access"},
		"deep recursion":  {runModule(`(func $f (call $f))`, `(call $f) (i32.const 0)`), tools.Failed, "stack overflow"},
		"a loop":          {runModule("", `(loop (br 0)) (i32.const 0)`), tools.Timeout, "time limit"},
		"a loop at start": {runModule(`(func $f (loop (br 0))) (start $f)`, echo), tools.Timeout, "time limit"},
		"recursion with no loop": {runModule(`(func $f (param i32) (if (local.get 0) (then
			(call $f (i32.sub (local.get 0) (i32.const 1))) (call $f (i32.sub (local.get 0) (i32.const 1))))))`,
			`(call $f (i32.const 99)) (i32.const 0)`), tools.Timeout, "time limit"},
		"a long sleep": {command(importPoll, `(i64.store (i32.const 24) (i64.const 3600000000000))
			(drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))`), tools.Timeout, "time limit"},
		"eating memory": {runModule("", `(loop (br_if 0 (i32.ne (memory.grow (i32.const 16)) (i32.const -1)))) unreachable`),
			tools.TooLarge, "more memory than its limit of 32 MiB"},
		"too much at the start": {strings.Replace(runModule("", echo), `"memory") 1`, `"memory") 1024`, 1), tools.TooLarge, "needs 64 MiB of memory"},
		"a flood": {command(importWrite+`(data (i32.const 0) "\00\00\00\00\00\80\00\00")`,
			`(loop (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16))) (br 0))`), tools.TooLarge, "printed more than 1 MiB"},
		"a wrong length": {runModule("", `(i32.const 2000000)`), tools.TooLarge, "length of 2000000"},
		"Rune's error":   {runModule("", echo+`(drop) (i32.const -3)`), tools.Failed, "tool.wasm returned -3: {}"},
		"an exit status": {command(importWrite+importExit+`(data (i32.const 0) "\08\00\00\00\06\00\00\00no pin")`,
			`(drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 16))) (call $exit (i32.const 3))`), tools.Failed, "status 3: no pin"},
		"a missing import":   {runModule(`(import "env" "fetch" (func))`, echo), tools.Failed, `imports "env.fetch"`},
		"more than WASI has": {runModule(`(import "wasi_snapshot_preview1" "sock_open" (func))`, echo), tools.Failed, "sock_open"},
		"an imported memory": {`(module (import "env" "memory" (memory 1)))`, tools.Failed, `imports "env.memory"`},
		"no way in":          {`(module (memory (export "memory") 1) (func (export "run")))`, tools.Failed, "exports neither _start nor run("},
		"no memory":          {`(module (func (export "_start")))`, tools.Failed, "exports no memory"},
		"threads":            {`(module (memory 1 1 shared))`, tools.Failed, "threads"},
		"a vast table":       {runModule(`(table 100000000 funcref)`, echo), tools.Failed, "tables have more than"},
	} {
		t.Run(name, func(t *testing.T) {
			limit := time.Minute
			if c.code == tools.Timeout {
				limit = 30 * time.Millisecond
			}
			_, err := runFor(t, newRunner(t, ""), limit, assemble(t, c.module), "{}", "")
			wantError(t, err, c.code, c.text)
		})
	}
}

func TestFilesThatAreNoModule(t *testing.T) {
	const oneFunction = "\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00"
	whole := string(testenv.Read(t, assemble(t, runModule("", echo))))
	runner := newRunner(t, t.TempDir())
	for content, want := range map[string]string{
		"":                                      "not a WebAssembly module",
		"print('hello')":                        "not a WebAssembly module",
		"\ufeff;; a tool\r\n(module)":           "wat2wasm",
		"\x00asm\x0d\x00\x01\x00":               "component",
		whole[:len(whole)/2]:                    "cut short",
		header + "\x01\x05\xff\xff\xff\xff\x0f": "cut short",
		header + "\x03\x02\x01\x07":             "damaged",
		header + "\x08\x01\x07":                 "not valid WebAssembly",
		header + oneFunction + "\x0a\x07\x01\x05\x00\x23\x00\x1a\x0b":             "damaged", // it reads our global
		header + oneFunction + "\x0a\x0a\x01\x08\x01\xff\xff\xff\xff\x07\x7f\x0b": "locals",
	} {
		wantError(t, runner.Compile(t.Context(), testenv.Write(t, t.TempDir(), "tool.wasm", content)), tools.Failed, want)
	}
	wantError(t, runner.Compile(t.Context(), t.TempDir()), tools.Failed, "not a file")
	wantError(t, runner.Compile(t.Context(), t.TempDir()+"/tool.wasm"), tools.NotFound, "there is no module")
}

package app

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestWASMPlugInsKeepToTheirDescriptors(t *testing.T) {
	const patient = "timeout_ms: 120000\n"
	c, assembler := newCrew(t, "[sandbox]\nbackend = 'none'"), testenv.Program(t, "wat2wasm", "wabt")
	descriptors := map[string]string{}
	declare := func(name, more, body string) {
		folder := c.daemon.config.Home.Plugins()
		testenv.Write(t, folder, name+".wat", `(module
			(import "wasi_snapshot_preview1" "fd_prestat_get" (func $prestat (param i32 i32) (result i32)))
			(memory (export "memory") 1)
			(func (export "run") (param $in i32) (param $length i32) (param $out i32) (param $room i32) (result i32) `+body+`))`)
		testenv.Run(t, folder, assembler, name+".wat")
		descriptors[name] = "runtime: wasm\nmodule: tools/" + name + ".wasm\n" + more
	}
	// It answers with the digit of WASI's code for its first folder: 0 if there is one, and 8 if not.
	const folderCode = `(i32.store8 (local.get $out) (i32.add (i32.const 48) (call $prestat (i32.const 3) (i32.const 1024)))) (i32.const 1)`
	declare("echo", patient, `(memory.copy (local.get $out) (local.get $in) (local.get $length)) (local.get $length)`)
	declare("bare", patient, folderCode)
	declare("files", patient+"capabilities: [filesystem]", folderCode)
	declare("loop", "timeout_ms: 50\nretry_policy: {max_attempts: 2}", `(loop (br 0)) (i32.const 0)`)
	declare("eat", patient+"memory_mb: 4", `(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) (unreachable)`)
	declare("rubbish", patient, `(i32.const 3)`)
	c.plugIn(descriptors)

	c.ok("plugin_echo", `{"pin": 13}`, `{"pin":13}`)
	c.ok("plugin_bare", `{}`, `{"result":8}`)
	c.ok("plugin_files", `{}`, `{"result":0}`)
	c.fails("plugin_loop", `{}`, tools.Timeout, "did not finish in 50ms", "2 attempts")
	c.fails("plugin_eat", `{}`, tools.TooLarge, "4 MiB")
	c.fails("plugin_rubbish", `{}`, tools.Failed, "not JSON")
}

func TestSweepTheExampleWASIPlugIn(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it takes a while: make sweep runs it")
	}
	c := newCrew(t, "")
	folder := c.daemon.config.Home.Plugins()
	testenv.Must(t, os.CopyFS(folder, os.DirFS(filepath.Join("..", "..", "examples", "tools"))))
	testenv.Run(t, folder, "env", "GOOS=wasip1", "GOARCH=wasm", testenv.Program(t, "go", "golang"), "build", "-o", "wasi-modbus.wasm", "wasi-modbus/main.go")
	c.plugIn(nil)
	c.ok("plugin_modbus_decode", `{"frame": "01 03 02 00 29 79 9A"}`, "[41]")
	c.fails("plugin_modbus_decode", `{"frame": "01 03 02 00 29 79 9B"}`, tools.Failed, "CRC")
}

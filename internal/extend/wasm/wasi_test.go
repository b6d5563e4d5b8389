package wasm

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const exampleFolder = "../../../examples/tools/wasi-modbus"

func TestSweepTheExampleTool(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("compiling it takes a while: make sweep runs it")
	}
	runner, module := newRunner(t, sharedCache(t)), buildGo(t, exampleFolder)
	for input, want := range map[string]string{
		`{"frame":"01 03 02 00 29 79 9A"}`:                 `{"unit":1,"function":3,"values":[41]}`,
		`{"frame":"01040443663334 1B38","type":"float32"}`: `{"unit":1,"function":4,"values":[230.20001]}`,
		`{"frame":"0x01,0x83,0x02,0xC0,0xF1"}`:             `{"unit":1,"function":3,"exception":"illegal data address"}`,
	} {
		if got, err := runFor(t, runner, time.Minute, module, input, ""); got != want+"\n" || err != nil {
			t.Errorf("%s: got %q, %v", input, got, err)
		}
	}
	_, err := runFor(t, runner, time.Minute, module, `{"frame":"01 03 02 00 28 79 9A"}`, "")
	wantError(t, err, tools.Failed, "exited with status 1: the CRC is 9a79")
}

func TestAModuleHasTheWorkspaceAndNoMore(t *testing.T) {
	runner, module, outside := newRunner(t, sharedCache(t)), buildGo(t, "testdata/files"), t.TempDir()
	secret, workspace := testenv.Write(t, outside, "secret", "hush"), filepath.Join(outside, "workspace")
	testenv.Write(t, workspace, "log", "41")
	for name, target := range map[string]string{"near": "log", "up": "..", "far": secret, "dangling": "../made"} {
		testenv.Must(t, os.Symlink(target, filepath.Join(workspace, name)))
	}
	testenv.Must(t, syscall.Mkfifo(filepath.Join(workspace, "pipe"), 0o600))
	play := func(workspace string, steps ...string) {
		var input []string
		for _, step := range steps {
			input = append(input, strings.Split(step, " = ")[0])
		}
		got, err := runFor(t, runner, time.Minute, module, strings.Join(input, "\n"), workspace)
		testenv.Must(t, err)
		for i, step := range steps {
			if outcome := input[i] + " = " + strings.Split(got, "\n")[i]; outcome != step {
				t.Errorf("got %s, want %s", outcome, step)
			}
		}
	}
	play("", "read log = refused", "read "+secret+" = refused", "list / = refused", "write new x = refused", "env = ok")
	play(workspace, "read log = ok 41", "read /near = ok 41", "readlink near = ok log", "mkdir a/b = ok", "write a/b/c 1 = ok", "append a/b/c 2 = ok",
		"rename a/b/c a/d = ok", "list a = ok b d", "read a/d = ok 12", "touch a/d = ok", "remove a = ok", "stat a = refused", "env = ok PWD=/",
		"read ../secret = refused", "read up/secret = refused", "read far = refused", "stat far = refused", "readlink far = refused", "list up = refused",
		"write dangling x = refused", "write far x = refused", "mkdir up/made = refused", "rename log up/made = refused", "rename up/secret mine = refused",
		"touch far = refused", "symlink ../secret mine = refused", "link up/secret mine = refused", "read pipe = refused", "hoard log = ok true")
	if entries, _ := os.ReadDir(outside); len(entries) != 2 || string(testenv.Read(t, secret)) != "hush" {
		t.Errorf("outside there is %v", entries)
	}
}

// There wazero interprets, and an int has 32 bits.
func TestSweepOn32BitARM(t *testing.T) {
	if !testenv.Thorough() || runtime.GOARCH == "arm" {
		t.Skip("make sweep runs it")
	}
	qemu, tests := testenv.Program(t, "qemu-arm-static", "qemu-user-static"), filepath.Join(t.TempDir(), "wasm.test")
	// The first build compiles the standard library, which can outlast the limit of testenv.Run.
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", tests)
	build.Env = append(os.Environ(), "GOARCH=arm", "GOARM=6", "CGO_ENABLED=0", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	report := testenv.Run(t, ".", qemu, tests, "-test.v", "-test.run", "Return|Failures|NoModule|Example|Workspace")
	if !strings.Contains(report, "--- PASS: TestSweepTheExampleTool") {
		t.Error(report)
	}
}

func BenchmarkExample(b *testing.B) {
	module, input := buildGo(b, exampleFolder), `{"frame":"01 03 02 00 29 79 9A"}`
	call := func(runner *Runner) {
		_, err := runFor(b, runner, time.Minute, module, input, "")
		testenv.Must(b, err)
	}
	warm := newRunner(b, sharedCache(b))
	call(warm)
	b.Run("loaded", func(b *testing.B) {
		for b.Loop() {
			call(warm)
		}
	})
	for name, cache := range map[string]string{"cached": sharedCache(b), "new": ""} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				runner := New(cache)
				call(runner)
				runner.Close()
			}
		})
	}
}

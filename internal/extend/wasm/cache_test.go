package wasm

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func cachedFiles(t *testing.T, dir string) []string {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("only machine code is cached")
	}
	files, err := filepath.Glob(filepath.Join(dir, "*/wazero*/*"))
	testenv.Must(t, err)
	return files
}

func TestTheCacheIsUsedAndOutlivesDamage(t *testing.T) {
	dir, module := filepath.Join(t.TempDir(), "cache"), assemble(t, runModule("", echo))
	runner := newRunner(t, dir)
	if _, err := os.Stat(dir); err == nil {
		t.Error("New wrote to the disk")
	}
	mustEcho(t, runner, module)
	file := cachedFiles(t, dir)[0]
	whole := testenv.Read(t, file)
	testenv.Must(t, os.Chtimes(file, time.Time{}, time.Unix(1, 0)))
	mustEcho(t, newRunner(t, dir), module)
	if info, err := os.Stat(file); err != nil || info.ModTime().Unix() != 1 {
		t.Error("it was compiled again")
	}
	damages := [][]byte{nil, whole[:len(whole)/2], make([]byte, len(whole))}
	for at := range 40 { // the lengths and offsets, which wazero's own checksum leaves out
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0xf0
		damages = append(damages, damaged)
	}
	for _, damaged := range damages {
		testenv.Must(t, os.WriteFile(file, damaged, 0o600))
		mustEcho(t, newRunner(t, dir), module)
		if bytes.Equal(testenv.Read(t, file), damaged) {
			t.Fatal("the damage stayed")
		}
	}
}

func TestACacheThatCannotBeWrittenIsDoneWithout(t *testing.T) {
	mustEcho(t, newRunner(t, testenv.Write(t, t.TempDir(), "a-file", "")), assemble(t, runModule("", echo)))
}

func TestTheCacheIsBounded(t *testing.T) {
	dir := t.TempDir()
	runner := newRunner(t, dir)
	for i := range 5 {
		mustEcho(t, runner, assemble(t, runModule(fmt.Sprintf(`(data (i32.const 99) "%d")`, i), echo)))
		runner.cache.limit = int64(len(testenv.Read(t, cachedFiles(t, dir)[0]))) * 2
	}
	if files := cachedFiles(t, dir); len(files) != 2 {
		t.Errorf("it holds %v", files)
	}
}

func TestAChangedModuleIsLoadedAgain(t *testing.T) {
	runner, module := newRunner(t, t.TempDir()), assemble(t, runModule("", "unreachable"))
	_, err := runFor(t, runner, time.Minute, module, "", "")
	wantError(t, err, tools.Failed, "unreachable")
	testenv.Must(t, os.Rename(assemble(t, runModule("", echo)), module))
	mustEcho(t, runner, module)
}

func TestIdleModulesAreForgotten(t *testing.T) {
	runner, module := newRunner(t, t.TempDir()), assemble(t, runModule("", echo))
	runner.idle = 0
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			for range 5 {
				if got, err := runFor(t, runner, time.Minute, module, fmt.Sprint(i), ""); got != fmt.Sprint(i) {
					t.Errorf("got %q, %v", got, err)
				}
			}
		})
	}
	callers.Wait()
	testenv.Eventually(t, "the module is dropped", func() bool {
		runner.mu.Lock()
		defer runner.mu.Unlock()
		return len(runner.loaded) == 0
	})
}

func TestCompilingOutlastsItsCaller(t *testing.T) {
	dir, module := t.TempDir(), assemble(t, runModule("", echo))
	runner := New(dir)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	runner.compiling.Lock()
	wantError(t, runner.Compile(ctx, module), tools.Cancelled, "still being compiled")
	runner.compiling.Unlock()
	runner.Close()
	wantError(t, runner.Compile(t.Context(), module), tools.Unavailable, "stopping")
	if len(cachedFiles(t, dir)) != 1 || len(runner.loaded) != 0 {
		t.Error("it is not cached, or is still loaded")
	}
}

func variedModule(t testing.TB) []byte {
	return testenv.Read(t, assemble(t, runModule(importWrite+`(table 2 funcref) (elem (i32.const 0) $run) (elem funcref (ref.null func))
		(global (mut i64) (i64.const 1)) (data "a") (data (i32.const 9) "b")`, `(local i64)`+echo)))
}

// checkAnyFile holds whatever a module's file has: it runs, or is refused in a line.
func checkAnyFile(t *testing.T, content []byte) {
	runner := New("")
	defer runner.Close()
	_, err := runFor(t, runner, 50*time.Millisecond, testenv.Write(t, t.TempDir(), "tool.wasm", content), "{}", "")
	if err != nil && (len(err.Error()) > 1500 || !bytes.HasPrefix([]byte(err.Error()), []byte("tool.wasm "))) && tools.AsError(err).Code != tools.TooLarge {
		t.Fatalf("%q: %v", content, err)
	}
}

func TestDamagedModules(t *testing.T) {
	whole, random := variedModule(t), rand.New(rand.NewPCG(1, 2))
	mustEcho(t, newRunner(t, ""), testenv.Write(t, t.TempDir(), "tool.wasm", whole))
	for at := range whole {
		damaged := bytes.Clone(whole)
		damaged[at] = byte(random.UintN(256))
		checkAnyFile(t, damaged)
		copy(damaged[at:], "\xff\xff\xff\xff\x0f")
		checkAnyFile(t, damaged)
	}
}

func FuzzModule(f *testing.F) {
	f.Add(variedModule(f))
	f.Fuzz(checkAnyFile)
}

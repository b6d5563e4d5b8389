package wasm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/edgeclaw/edgeclaw/tools"
)

const buildHint = "build it for WASI preview 1 (wasm32-wasip1), or as a module with no imports that exports memory and run"

// program is a compiled module. Each has its own runtime, so that closing it frees everything.
type program struct {
	name        string
	leastMemory uint64
	exportsRun  bool

	runtime  wazero.Runtime
	cache    wazero.CompilationCache // nil without one
	compiled wazero.CompiledModule
}

func load(path string, cache diskCache) (*program, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, tools.AsError(err)
	}
	p := &program{name: filepath.Base(path)}
	if binary, p.leastMemory, err = confine(binary); err != nil {
		return nil, p.unusable(err)
	}
	if !cache.use(binary, func(folder string) error { return p.compile(binary, folder) }) {
		err = p.compile(binary, "")
	}
	if err != nil {
		return nil, p.unusable(fmt.Errorf("it is not valid WebAssembly 2.0: %w", err))
	}
	if err := p.link(); err != nil {
		p.close()
		return nil, p.unusable(err)
	}
	return p, nil
}

func (p *program) unusable(why error) error {
	return tools.Errorf(tools.Failed, "%s cannot run: %.300s", p.name, firstLine(why)).WithHint(buildHint)
}

func (p *program) compile(binary []byte, cacheFolder string) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
		if err != nil {
			p.close()
		}
	}()
	ctx := context.Background()
	config := wazero.NewRuntimeConfig().WithCloseOnContextDone(true).WithDebugInfoEnabled(false)
	if cacheFolder != "" {
		if p.cache, err = wazero.NewCompilationCacheWithDir(cacheFolder); err != nil {
			return err
		}
		config = config.WithCompilationCache(p.cache)
	}
	p.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	p.compiled, err = p.runtime.CompileModule(ctx, binary)
	return err
}

// link supplies the module's imports, and finds the way into it.
func (p *program) link() error {
	var offered map[string]api.FunctionDefinition
	if len(p.compiled.ImportedFunctions()) > 0 {
		if _, err := wasi.Instantiate(context.Background(), p.runtime); err != nil {
			return err
		}
		offered = p.runtime.Module(wasi.ModuleName).ExportedFunctionDefinitions()
	}
	for _, wanted := range p.compiled.ImportedFunctions() {
		if module, name, _ := wanted.Import(); module != wasi.ModuleName || offered[name] == nil {
			return fmt.Errorf("it imports %q, and only %s is provided", module+"."+name, wasi.ModuleName)
		}
	}
	const i32 = api.ValueTypeI32
	exports := p.compiled.ExportedFunctions()
	run := exports["run"]
	p.exportsRun = run != nil && slices.Equal(run.ParamTypes(), []api.ValueType{i32, i32, i32, i32}) && slices.Equal(run.ResultTypes(), []api.ValueType{i32})
	switch {
	case !p.exportsRun && exports["_start"] == nil:
		return fmt.Errorf("it exports neither _start nor run(i32, i32, i32, i32) -> i32")
	case len(p.compiled.ExportedMemories()) == 0:
		return fmt.Errorf("it exports no memory")
	}
	return nil
}

func (p *program) close() {
	if p.runtime != nil {
		_ = p.runtime.Close(context.Background())
	}
	if p.cache != nil {
		_ = p.cache.Close(context.Background())
	}
	p.runtime, p.cache, p.compiled = nil, nil, nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

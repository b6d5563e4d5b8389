// Package wasm runs WebAssembly tools within limits on memory, time and output.
// A module exports Rune's run function, or is a WASI command.
package wasm

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// DefaultMemory is the limit of a call that names none.
	DefaultMemory = 64 << 20

	maxMemory  = 1 << 30
	maxModule  = 32 << 20
	maxOutput  = 1 << 20
	keepLoaded = time.Minute
)

// Runner compiles modules on first use, and forgets those that lie idle. It is
// safe for concurrent use.
type Runner struct {
	cache diskCache
	idle  time.Duration

	// compiling lets one module compile at a time, since that takes the most memory.
	compiling sync.Mutex
	loading   sync.WaitGroup

	mu     sync.Mutex
	loaded map[version]*entry
	closed bool
}

// version is a module's file as it is now.
type version struct {
	path          string
	size, changed int64
}

type entry struct {
	version version
	ready   chan struct{}
	program *program
	err     error

	// These are guarded by Runner.mu.
	users  int
	expiry *time.Timer
}

// New returns a runner that keeps machine code in cacheDir, or nowhere if that
// is empty. It starts nothing and writes nothing.
func New(cacheDir string) *Runner {
	return &Runner{cache: diskCache{dir: cacheDir, limit: maxCache}, idle: keepLoaded, loaded: map[version]*entry{}}
}

// Run gives input to a new instance of the module in that file, and returns its
// output. ctx is the time limit. The module sees workspace as "/", and no files
// if that is empty. Failures are *tools.Error values.
func (r *Runner) Run(ctx context.Context, module string, input []byte, memoryBytes int64, workspace string) ([]byte, error) {
	if memoryBytes <= 0 {
		memoryBytes = DefaultMemory
	}
	e, err := r.acquire(ctx, module)
	if err != nil {
		return nil, err
	}
	defer r.release(e)
	return e.program.run(ctx, input, uint64(min(memoryBytes, maxMemory)), workspace)
}

// Compile makes a module ready, so that a caller can keep the time that takes
// out of the limit on [Runner.Run].
func (r *Runner) Compile(ctx context.Context, module string) error {
	e, err := r.acquire(ctx, module)
	if err == nil {
		r.release(e)
	}
	return err
}

// Close refuses further calls, and lets those that run finish. It waits for a
// compilation, or a slow one would never reach the cache.
func (r *Runner) Close() error {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.loading.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.loaded {
		r.dropIfUnused(e)
	}
	return nil
}

func (r *Runner) acquire(ctx context.Context, path string) (*entry, error) {
	current, err := versionOf(path)
	if err != nil {
		return nil, err
	}
	e, err := r.join(current)
	if err != nil {
		return nil, err
	}
	select {
	case <-e.ready:
		err = e.err
	case <-ctx.Done():
		err = tools.Errorf(stopCode(ctx), "%s was still being compiled, and did not run", filepath.Base(path)).
			WithHint("compiling goes on, so call it again in a moment")
	}
	if err != nil {
		r.release(e)
		return nil, err
	}
	return e, nil
}

// join counts one more user of a version, and starts to load it for the first.
func (r *Runner) join(current version) (*entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, tools.Errorf(tools.Unavailable, "edgeclaw is stopping")
	}
	e := r.loaded[current]
	if e == nil {
		// Loading is a user too, so it outlasts a caller who gives up.
		e = &entry{version: current, ready: make(chan struct{}), users: 1}
		r.loaded[current] = e
		r.loading.Go(func() {
			r.compiling.Lock()
			defer r.compiling.Unlock()
			e.program, e.err = load(current.path, r.cache)
			r.release(e)
			close(e.ready)
		})
	}
	if e.expiry != nil {
		e.expiry.Stop()
	}
	e.users++
	return e, nil
}

func (r *Runner) release(e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	if r.closed || e.err != nil {
		r.dropIfUnused(e)
		return
	}
	e.expiry = time.AfterFunc(r.idle, func() {
		r.mu.Lock()
		r.dropIfUnused(e)
		r.mu.Unlock()
		runtime.GC() // Machine code is unmapped by a finalizer, and the rest goes in the next cycle.
		debug.FreeOSMemory()
	})
}

func (r *Runner) dropIfUnused(e *entry) {
	if e.users > 0 || r.loaded[e.version] != e {
		return
	}
	delete(r.loaded, e.version)
	if e.expiry != nil {
		e.expiry.Stop()
	}
	if e.program != nil {
		e.program.close()
		e.program = nil
	}
}

func versionOf(path string) (version, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return version{}, tools.Errorf(tools.NotFound, "there is no module %s", path).WithHint("build it, or correct module in the descriptor")
	case err != nil:
		return version{}, tools.AsError(err)
	case !info.Mode().IsRegular():
		return version{}, tools.Errorf(tools.Failed, "%s is not a file", path).WithHint("name the .wasm file as module in the descriptor")
	case info.Size() > maxModule:
		return version{}, tools.Errorf(tools.TooLarge, "%s is larger than %s", path, mebibytes(maxModule)).WithHint("build it for release, without debug data")
	}
	return version{path, info.Size(), info.ModTime().UnixNano()}, nil
}

func stopCode(ctx context.Context) tools.Code {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return tools.Timeout
	}
	return tools.Cancelled
}

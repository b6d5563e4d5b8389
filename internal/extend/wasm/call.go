package wasm

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"github.com/tetratelabs/wazero/sys"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxRunMessage = 256

var errFlood = errors.New("too much output")

// call is one run of a program, in an instance of its own.
type call struct {
	*program
	memory         *linearMemory
	stdout, stderr excerpt.Buffer
}

func (p *program) run(ctx context.Context, input []byte, memoryLimit uint64, workspace string) ([]byte, error) {
	if p.leastMemory > memoryLimit {
		return nil, tools.Errorf(tools.TooLarge, "%s needs %s of memory to start, and its limit is %s", p.name, mebibytes(p.leastMemory), mebibytes(memoryLimit)).
			WithHint("raise the memory limit")
	}
	memory, err := reserve(memoryLimit)
	if err != nil {
		return nil, tools.Errorf(tools.Failed, "this host cannot set aside %s for %s: %v", mebibytes(memoryLimit), p.name, err).WithHint("lower the memory limit")
	}
	defer memory.unmap()
	ctx, stop := context.WithCancelCause(experimental.WithMemoryAllocator(ctx, memory))
	defer stop(nil)
	flooded := func() { stop(errFlood) }
	c := &call{
		program: p, memory: memory,
		stdout: excerpt.Buffer{Head: maxOutput, Limit: maxOutput, Flooded: flooded},
		stderr: excerpt.Buffer{Head: 1000, Tail: 1000},
	}
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithArgs(p.name).
		WithStdin(bytes.NewReader(input)).WithStdout(&c.stdout).WithStderr(&c.stderr).
		WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().
		WithNanosleep(func(ns int64) { sleep(ctx, time.Duration(ns)) })
	if workspace != "" {
		root, err := os.OpenRoot(workspace)
		if err != nil {
			return nil, tools.Errorf(tools.Failed, "the workspace cannot be opened: %v", err)
		}
		defer root.Close()
		config = config.WithFSConfig(wazero.NewFSConfig().(sysfs.FSConfig).WithSysFSMount(&rootFS{root: root}, "/")).WithEnv("PWD", "/")
	}
	output, err := c.enter(ctx, config, input)
	if err != nil || ctx.Err() != nil {
		return nil, c.explain(ctx, err)
	}
	return output, nil
}

func (c *call) enter(ctx context.Context, config wazero.ModuleConfig, input []byte) (_ []byte, err error) {
	instance, err := c.runtime.InstantiateModule(ctx, c.compiled, config)
	if err != nil {
		return nil, err
	}
	defer instance.Close(context.WithoutCancel(ctx))
	defer func() {
		if err != nil && instance.ExportedGlobal(stackExport).Get() > maxStack {
			err = tools.Errorf(tools.Failed, "%s crashed: stack overflow", c.name).WithHint("look for endless recursion")
		}
	}()
	if c.exportsRun {
		return c.callRun(ctx, instance, input)
	}
	_, err = instance.ExportedFunction("_start").Call(ctx)
	if exit, ok := errors.AsType[*sys.ExitError](err); ok && exit.ExitCode() == 0 {
		err = nil
	}
	return []byte(c.stdout.String()), err
}

// callRun follows Rune: the input lies at address 0, and the output right after it.
func (c *call) callRun(ctx context.Context, instance api.Module, input []byte) ([]byte, error) {
	if initialize := instance.ExportedFunction("_initialize"); initialize != nil {
		if _, err := initialize.Call(ctx); err != nil {
			return nil, err
		}
	}
	memory, start := instance.Memory(), uint64(len(input))
	most := c.memory.limit()
	if pages, declared := memory.Definition().Max(); declared {
		most = min(most, uint64(pages)*pageSize)
	}
	if start >= most {
		return nil, tools.Errorf(tools.TooLarge, "%d bytes of input do not fit in the %s that %s may have", start, mebibytes(most), c.name)
	}
	end := min(start+maxOutput, most)
	if size := uint64(memory.Size()); size < end {
		memory.Grow(uint32((end - size + pageSize - 1) / pageSize))
	}
	memory.Write(0, input)
	results, err := instance.ExportedFunction("run").Call(ctx, 0, start, start, end-start)
	if err != nil {
		return nil, err
	}
	room, _ := memory.Read(uint32(start), uint32(end-start))
	switch length := int(api.DecodeI32(results[0])); {
	case length < 0:
		message, _, _ := bytes.Cut(room[:min(len(room), maxRunMessage)], []byte{0})
		return nil, tools.Errorf(tools.Failed, "%s returned %d%s", c.name, length, after(strings.ToValidUTF8(string(message), "")))
	case length > len(room):
		return nil, tools.Errorf(tools.TooLarge, "%s returned a length of %d, and had room for %d bytes", c.name, length, len(room))
	default:
		return bytes.Clone(room[:length]), nil
	}
}

// explain names the first cause: a module that is refused memory goes on to trap or exit.
func (c *call) explain(ctx context.Context, err error) *tools.Error {
	failure, ours := errors.AsType[*tools.Error](err)
	exit, exited := errors.AsType[*sys.ExitError](err)
	switch {
	case errors.Is(context.Cause(ctx), errFlood):
		failure = tools.Errorf(tools.TooLarge, "%s printed more than %s, and was stopped", c.name, mebibytes(maxOutput)).
			WithHint("print one JSON object, and send diagnostics to stderr")
	case c.memory.refused:
		failure = tools.Errorf(tools.TooLarge, "%s wanted more memory than its limit of %s", c.name, mebibytes(c.memory.limit())).
			WithHint("raise the memory limit, or give it less to do at once")
	case ctx.Err() != nil && stopCode(ctx) == tools.Timeout:
		failure = tools.Errorf(tools.Timeout, "%s was still running at its time limit, and was stopped", c.name).
			WithHint("look for an endless loop, or raise timeout_ms")
	case ctx.Err() != nil:
		failure = tools.Errorf(tools.Cancelled, "%s was stopped, because the call was cancelled", c.name)
	case ours:
	case exited:
		failure = tools.Errorf(tools.Failed, "%s exited with status %d%s", c.name, exit.ExitCode(), after(c.complaint()))
	default:
		failure = tools.Errorf(tools.Failed, "%s crashed: %s", c.name, describeTrap(err))
	}
	if c.stderr.Total() > 0 {
		failure = failure.WithDetails(map[string]string{"stderr": c.stderr.String()})
	}
	return failure
}

// complaint is the first line on stderr, where Go, Rust and C put the cause.
func (c *call) complaint() string {
	line, _, _ := strings.Cut(strings.TrimSpace(c.stderr.String()), "\n")
	return fmt.Sprintf("%.200s", line)
}

func describeTrap(err error) string {
	cause := strings.ReplaceAll(firstLine(err), "wasm error: ", "")
	if _, trace, found := strings.Cut(err.Error(), "wasm stack trace:\n"); found {
		function, _, _ := strings.Cut(strings.TrimSpace(trace), "(")
		return fmt.Sprintf("%s, in function %.100s", cause, strings.TrimPrefix(function, "."))
	}
	return cause
}

func after(text string) string {
	if text = strings.TrimSpace(text); text != "" {
		return ": " + text
	}
	return ""
}

func sleep(ctx context.Context, duration time.Duration) {
	if clock.Sleep(ctx, duration) != nil {
		// Returning would tell the module that the time had passed. wazero recovers this.
		panic(sys.NewExitError(sys.ExitCodeContextCanceled))
	}
}

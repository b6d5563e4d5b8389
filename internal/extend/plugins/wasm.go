package plugins

import (
	"context"
	"encoding/json"
	"fmt"
)

// WASM runs modules, which are named by their files.
type WASM interface {
	Compile(ctx context.Context, module string) error
	// Run gives the module no file system if workspace is empty.
	Run(ctx context.Context, module string, input []byte, memoryBytes int64, workspace string) ([]byte, error)
}

func (h *host) wasmPlan(d *descriptor) plan {
	run := func(ctx context.Context, input json.RawMessage) (_ json.RawMessage, err error) {
		var workspace string
		if d.filesystem {
			if workspace, err = h.box.Shareable(); err != nil {
				return nil, err
			}
		}
		output, err := h.WASM.Run(ctx, d.module, input, d.memoryBytes(), workspace)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.toolName(), err)
		}
		return asObject(d, output)
	}
	return h.programPlan(d, program{
		available: func() error { return h.WASMOff },
		prepare:   func(ctx context.Context) error { return h.WASM.Compile(ctx, d.module) },
		run:       run,
	})
}

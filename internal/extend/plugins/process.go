package plugins

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

type interpreter struct{ program, debianPackage string }

func interpreterFor(module string) interpreter {
	switch strings.ToLower(filepath.Ext(module)) {
	case ".py":
		return interpreter{"python3", "python3"}
	case ".js", ".mjs", ".cjs", ".ts":
		return interpreter{"node", "nodejs"}
	}
	return interpreter{}
}

func (d *descriptor) scriptAvailable() error {
	if _, err := os.Stat(d.module); err != nil {
		return tools.Errorf(tools.Unavailable, "its script %s cannot be used: %s", d.module, reason(err)).WithHint("put it back, or remove its descriptor")
	}
	if i := d.interpreter; sandbox.Find(i.program) == "" {
		return tools.Errorf(tools.Unavailable, "%s is not installed in /usr/bin or /usr/local/bin", i.program).WithHint("apt install %s", i.debianPackage)
	}
	return nil
}

func (h *host) processPlan(d *descriptor) plan {
	own := filepath.Dir(d.module)
	run := func(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
		return exchange(ctx, d, func(ctx context.Context, stdout, stderr io.Writer) (int, error) {
			ended, err := h.box.Run(ctx, sandbox.Command{
				Args: []string{d.interpreter.program, d.module}, Stdin: string(input) + "\n", Stdout: stdout, Stderr: stderr,
				Network: d.network, NoWorkspace: !d.filesystem, Reveal: []string{own}, Memory: d.memoryBytes(),
				// Both interpreters load code from HOME, so it must not be the workspace, which callers write.
				Env: []string{"HOME=" + own, "PYTHONDONTWRITEBYTECODE=1"},
			})
			if errors.Is(err, sandbox.ErrMemory) {
				err = d.outOfMemory("was stopped for using")
			}
			return ended.ExitCode, err
		})
	}
	return h.programPlan(d, program{available: d.scriptAvailable, prepare: func(ctx context.Context) error { return h.checkConfined(ctx, d) }, run: run})
}

func (h *host) checkConfined(ctx context.Context, d *descriptor) error {
	backend, whyNone := h.box.InForce(ctx)
	switch {
	case whyNone == nil, backend == sandbox.None && h.AllowUnconfined:
		return nil
	case backend == sandbox.None:
		return tools.Errorf(tools.Unavailable, "%s did not run, because its capabilities cannot be enforced: %v", d.toolName(), whyNone).WithHint("%s", UnconfinedFix)
	}
	return whyNone
}

// UnconfinedFix says how to get scripts to run on a host with no sandbox.
const UnconfinedFix = `install bubblewrap and leave backend = "auto" under [sandbox], ` +
	"or set allow_unconfined = true under [plugins] to run scripts with all of your user's files and network"

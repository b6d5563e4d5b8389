package plugins

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/container"
	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (h *host) containerPlan(d *descriptor) plan {
	const killed = 128 + 9
	engine := container.New(h.Engine, h.Sandbox.Workspace, h.Sandbox.Hide)
	run := func(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
		return exchange(ctx, d, func(ctx context.Context, stdout, stderr io.Writer) (int, error) {
			start := &excerpt.Buffer{Head: kept}
			code, err := engine.Run(ctx, container.Job{
				Image: d.module, Command: d.command, Workspace: d.filesystem, Network: d.network, ReadOnly: true,
				Memory: d.memoryBytes(), Lifetime: d.timeout, Stdin: string(input) + "\n", Stdout: stdout, Stderr: io.MultiWriter(stderr, start),
			})
			switch {
			case err == nil && code == killed && d.memoryMiB > 0:
				err = d.outOfMemory("was killed, most likely for using")
			case (err != nil || code != 0) && ctx.Err() == nil && strings.Contains(start.String(), "memory.max"):
				err = tools.Errorf(tools.Unavailable, "%s did not run, because this host cannot limit a container's memory", d.toolName()).
					WithHint("add cgroup_enable=memory to the kernel's command line, or set memory_mb: 0 in its descriptor")
			}
			return code, err
		})
	}
	return h.programPlan(d, program{available: engine.Available, run: run})
}

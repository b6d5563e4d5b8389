package workflow

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	exportFolder = ".loopforge/workflows/"
	keepExports  = 50
	// A workflow that only reads is exported once in a readWindow, and only
	// readsPerWindow of them are, because each export syncs the disk.
	readWindow, readsPerWindow = 10 * time.Minute, 8
)

type exporter struct {
	workspace *workspace.Workspace

	mu     sync.Mutex
	opened time.Time
	reads  [][sha256.Size]byte // those exported in this window
}

// export writes the state file, which nothing reads back, and returns its path or "".
func (r *Runner) export(w *run, shown report, stored bool) string {
	path := exportFolder + w.ID + ".json"
	write := tools.Request{Tool: "fs_write", Args: jsontext.Of(map[string]string{"path": path, "content": "{}"})}
	if _, asks, err := r.options.Registry.Preview(w.Principal, write); err != nil || asks || !stored && !r.exports.mayExportRead(w.Plan) {
		return ""
	}
	shown = shown.within(maxReport)
	shown.Steps = slices.Clone(shown.Steps)
	for i := range shown.Steps {
		shown.Steps[i].Arguments = w.Plan.Steps[i].Arguments
	}
	var text bytes.Buffer
	if _ = json.Indent(&text, jsontext.Of(shown), "", "  "); text.Len() > 2*(maxPlan+maxReport) {
		text = *bytes.NewBuffer(jsontext.Of(shown)) // deep nesting makes indentation huge
	}
	err := r.exports.workspace.WriteFile(path, append(text.Bytes(), '\n'))
	if err != nil {
		r.options.Logger.Warn("a workflow's state file was not written", "workflow", w.ID, "error", err)
		return ""
	}
	if err := r.exports.workspace.Prune(path, keepExports); err != nil {
		r.options.Logger.Warn("old state files of workflows were not removed", "error", err)
	}
	return path
}

func (e *exporter) mayExportRead(p plan) bool {
	p.Inputs = nil
	key := sha256.Sum256(jsontext.Of(p))
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.opened) >= readWindow {
		e.opened, e.reads = time.Now(), nil
	}
	if len(e.reads) == readsPerWindow || slices.Contains(e.reads, key) {
		return false
	}
	e.reads = append(e.reads, key)
	return true
}

package trim

import (
	"io/fs"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// FitCgroup has the collector keep the process within half of its cgroup's memory limit,
// where it can, unless GOMEMLIMIT is set. Left to itself it lets the heap double whatever
// the limit. The other half is for the program's code, the page cache and children.
func FitCgroup() {
	if limit := cgroupLimit(os.DirFS("/")); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 2)
	}
}

// cgroupLimit is the lowest of this process's group and those above it, or 0 for none.
func cgroupLimit(root fs.FS) (lowest int64) {
	const none = 1 << 60 // version 1 writes a huge number, and version 2 "max"
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		files := []string{"memory.max", "memory.high"}
		if controller == "memory" {
			files = []string{"memory.limit_in_bytes"}
		} else if controller != "" {
			continue
		}
		// A container may see only its own group, at the top.
		for below := ""; group != below; below, group = group, path.Dir(group) {
			for _, file := range files {
				text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controller, group, file))
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit < none && (lowest == 0 || limit < lowest) {
					lowest = limit
				}
			}
		}
	}
	return lowest
}

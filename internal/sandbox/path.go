package sandbox

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const childPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// OnPath reports whether a child looks for programs in this folder.
func OnPath(folder string) bool { return slices.Contains(filepath.SplitList(childPath), folder) }

// Find returns the path of the first of these programs that a child would find, or
// "". A name with a slash in it is taken as a path.
func Find(programs ...string) string {
	for _, program := range programs {
		folders := filepath.SplitList(childPath)
		if strings.Contains(program, "/") {
			folders = []string{""}
		}
		for _, folder := range folders {
			if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil && program != "" {
				return path
			}
		}
	}
	return ""
}

//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

func backends() []backend {
	refuse := func(*job) (*exec.Cmd, error) { return nil, errors.New("it needs Linux") }
	return []backend{{Bubblewrap, refuse}, {Landlock, refuse}}
}

func howToGet(string) string { return "run edgeclaw on Linux" }

// Here the process group is all that holds a command's processes together.
type family struct{}

func adopt(int) family { return family{} }

func (family) end() {}

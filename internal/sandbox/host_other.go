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
type family struct{ mark uint64 }

const endFamily = ""

func adopt(int) family { return family{} }

func (family) end() {}

type meter struct{ family }

func (meter) memory() int64 { return 0 }

func (meter) unsharedMemory() int64 { return 0 }

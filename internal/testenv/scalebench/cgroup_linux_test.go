package scalebench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is a memory limit with no swap, which is removed when the test ends.
type cgroup struct {
	t      testing.TB
	folder string
	files  cgroupFiles
}

type cgroupFiles struct{ limit, swap, peak, events string }

func newCgroup(t testing.TB, name string, limit int) (*cgroup, error) {
	parent, version, err := cgroupParent()
	g := &cgroup{t, filepath.Join(parent, fmt.Sprintf("edgeclaw-bench-%d-%s", os.Getpid(), name)), cgroupFiles{"memory.max", "memory.swap.max", "memory.peak", "memory.events"}}
	swap := 0
	if version == 1 { // whose second limit is on memory and swap together
		g.files, swap = cgroupFiles{"memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.max_usage_in_bytes", "memory.oom_control"}, limit
	}
	if err == nil {
		err = os.Mkdir(g.folder, 0o755)
	}
	if err != nil {
		return nil, fmt.Errorf("no memory cgroup can be made (%w); run it as root, or in a systemd user session", err)
	}
	t.Cleanup(func() { testenv.Must(t, os.Remove(g.folder)) })
	if err := g.set(g.files.limit, limit); err != nil {
		return nil, err
	}
	if err := g.set(g.files.swap, swap); err != nil && numbersIn("/proc/meminfo")["SwapTotal"] > 0 {
		return nil, fmt.Errorf("the host has swap, and a cgroup cannot be kept from it: %w", err)
	}
	return g, nil
}

// cgroupParent is this process's own group in version 1. In version 2 a group that has
// processes cannot limit those below it, so it is the nearest above that can.
func cgroupParent() (folder string, version int, _ error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if slices.Contains(strings.Split(fields[1], ","), "memory") {
			return filepath.Join(cgroupRoot, "memory", fields[2]), 1, nil
		} else if fields[1] == "" {
			folder = filepath.Join(cgroupRoot, fields[2])
		}
	}
	for ; strings.HasPrefix(folder, cgroupRoot); folder = filepath.Dir(folder) {
		if controllers, _ := os.ReadFile(filepath.Join(folder, "cgroup.subtree_control")); strings.Contains(string(controllers), "memory") {
			return folder, 2, nil
		}
	}
	return "", 0, errors.Join(err, errors.New("the host has no memory controller"))
}

func (g *cgroup) set(file string, value int) error {
	return os.WriteFile(filepath.Join(g.folder, file), fmt.Append(nil, value), 0o600)
}

// admit has a command join the group before its program is loaded.
func (g *cgroup) admit(command *exec.Cmd) {
	command.Path = "/bin/sh"
	command.Args = append([]string{"sh", "-c", `echo $$ > "$0" && exec "$@"`, filepath.Join(g.folder, "cgroup.procs")}, command.Args...)
}

// verdict fails the test if the kernel had to kill.
func (g *cgroup) verdict() string {
	kills := numbersIn(filepath.Join(g.folder, g.files.events))["oom_kill"]
	if kills > 0 {
		g.t.Errorf("%s ran out of memory", g.folder)
	}
	verdict, peak := fmt.Sprintf("%d processes were killed", kills), 0.0
	text, _ := os.ReadFile(filepath.Join(g.folder, g.files.peak)) // version 2 has it from Linux 5.19
	if _, err := fmt.Sscan(string(text), &peak); err == nil {
		verdict += fmt.Sprintf(", and the cgroup's peak with its page cache was %.1f MB", peak/1e6)
	}
	return verdict
}

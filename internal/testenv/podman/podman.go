// Package podman lets a test run real containers, with nothing pulled.
package podman

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Image is made of this host's BusyBox.
const Image = "localhost/busybox:test"

// WithBusybox gives podman a store of its own that holds [Image], and returns a way to run it.
func WithBusybox(t *testing.T) (podman func(args ...string) string) {
	engine, busybox := testenv.Program(t, "podman", "podman"), testenv.Program(t, "busybox", "busybox")
	dir, err := os.MkdirTemp("", "pod") // podman wants a short path
	testenv.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Setenv("CONTAINERS_STORAGE_CONF", testenv.Write(t, dir, "storage.conf", "[storage]\ndriver = 'vfs'\ngraphroot = '"+dir+"/g'\nrootless_storage_path = '"+dir+"/g'\nrunroot = '"+dir+"/r'\n"))
	// Podman's own defaults ask for more files and processes than some hosts give, and
	// its usual runtime, crun, does not support hybrid cgroups.
	testenv.Program(t, "runc", "runc")
	t.Setenv("CONTAINERS_CONF", testenv.Write(t, dir, "containers.conf", "[engine]\nruntime = 'runc'\n[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n"))
	testenv.Run(t, dir, "sh", "-ec", `mkdir -p root/bin; cp "$0" root/bin/busybox; root/bin/busybox --install root/bin
		for library in $(ldd "$0" | grep -o '/[^ ]*'); do cp --parents -L "$library" root; done; tar -C root -cf root.tar .`, busybox)
	podman = func(args ...string) string { return strings.TrimSpace(testenv.Run(t, dir, engine, args...)) }
	for _, args := range [][]string{{"import", dir + "/root.tar", Image}, {"run", "--rm", "--network=none", Image, "true"}} {
		if out, err := exec.Command(engine, args...).CombinedOutput(); err != nil {
			testenv.Unsupported(t, "podman cannot run a container here: "+string(out))
		}
	}
	t.Cleanup(func() { testenv.Must(t, exec.Command(engine, "rm", "--all", "--force", "--time=0").Run()) })
	return podman
}

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Each user is the flags by which setpriv becomes it.
const (
	serviceID  = 61001
	asRoot     = "--clear-groups"
	asService  = "--reuid=61001 --regid=61001 --clear-groups"
	asMember   = "--reuid=61002 --regid=61002 --groups=61001"
	asStranger = "--reuid=61003 --regid=61003 --clear-groups"
)

// packagedHost runs commands with a /var/lib and a /run of their own, laid out as by the package.
type packagedHost struct {
	t          *testing.T
	root, home string
}

func newPackagedHost(t *testing.T) packagedHost {
	testenv.Program(t, "setpriv", "util-linux")
	if os.Geteuid() != 0 || exec.Command("unshare", "--mount", "true").Run() != nil {
		testenv.Unsupported(t, "being several users takes root, and a mount namespace")
	}
	root := t.TempDir()
	h := packagedHost{t, root, filepath.Join(root, "lib/edgeclaw")}
	for _, folder := range []string{h.home, root + "/run", root + "/user/.edgeclaw", root + "/private"} {
		testenv.Must(t, os.MkdirAll(folder, 0o755))
	}
	program, err := os.Executable()
	testenv.Must(t, err)
	testenv.Write(t, root, "edgeclaw", testenv.Read(t, program))
	for path, mode := range map[string]fs.FileMode{"..": 0o755, ".": 0o755, "edgeclaw": 0o755, "lib/edgeclaw": 0o750, "private": 0o700} {
		testenv.Must(t, os.Chmod(filepath.Join(root, path), mode))
	}
	testenv.Must(t, os.Chown(h.home, serviceID, serviceID))
	return h
}

// start runs a line for the shell.
func (h packagedHost) start(user, line string) *testenv.Process {
	command := exec.Command("unshare", "--mount", "sh", "-c",
		`mount -n --bind lib /var/lib && mount -n --bind run /run && umask 077 && exec setpriv `+user+` sh -c "exec env $0"`, line)
	command.Dir, command.Env = h.root, []string{"PATH=" + h.root + ":/usr/bin:/bin", "HOME=" + h.root + "/user", "GORACE=atexit_sleep_ms=0"}
	return testenv.Start(h.t, command)
}

func (h packagedHost) expect(user, line string, status int, texts ...string) {
	h.t.Helper()
	process := h.start(user, line)
	if got := process.Wait(); got != status {
		h.t.Errorf("%s: %s ended with %d, want %d: %s", user, line, got, status, process.Output())
	}
	for _, text := range texts {
		if !strings.Contains(process.Output(), text) {
			h.t.Errorf("%s: %s did not say %q: %s", user, line, text, process.Output())
		}
	}
}

func (h packagedHost) expectAllTheServices() {
	h.t.Helper()
	testenv.Must(h.t, filepath.Walk(h.home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Sys().(*syscall.Stat_t).Uid != serviceID || strings.HasPrefix(info.Name(), "export-")) {
			h.t.Errorf("%s is not the daemon's, or was left behind", path)
		}
		return err
	}))
}

func TestSudoLeavesNothingThatTheSystemDaemonCannotOpen(t *testing.T) {
	t.Parallel()
	h := newPackagedHost(t)
	port, firmware := simulatedUno(t)
	terminal, err := filepath.EvalSymlinks(port)
	testenv.Must(t, err)
	testenv.Must(t, os.Chown(terminal, serviceID, serviceID))
	testenv.Write(t, h.root, "private/blink.hex", testenv.Read(t, firmware))

	h.expect(asRoot, "edgeclaw peripheral add arduino-uno "+terminal, 0)
	h.expectAllTheServices()
	h.expect(asRoot, "edgeclaw peripheral flash private/blink.hex", 0)
	h.expect(asRoot, "edgeclaw peripheral lease -- cat private/blink.hex", 0, ":00000001FF")
	h.expect(asRoot, "edgeclaw call file_write path=notes/a content=b", 0)
	h.expect(asRoot, "edgeclaw call shell command='cat ../edgeclaw.token'", 1, "edgeclaw.token: ")
	h.expect(asRoot, "edgeclaw state backup private/copy", 0, "Wrote "+h.root+"/private/copy")
	h.expect(asRoot, "edgeclaw state backup private/copy", 1, "there already")
	h.expect(asRoot, "edgeclaw state restore private/copy", 0, "from private/copy")
	h.expect(asRoot, "edgeclaw init --replace --name shed", 0, "sudo systemctl start edgeclaw")
	h.expectAllTheServices()
	h.expect(asMember, "cat /var/lib/edgeclaw/config.toml", 0, "shed")
}

func TestWhoReachesTheSystemDaemon(t *testing.T) {
	t.Parallel()
	h := newPackagedHost(t)
	h.expect(asMember, "edgeclaw peripheral list", 1, "not running", "sudo systemctl start edgeclaw")
	h.expect(asMember, "edgeclaw peripheral add arduino-uno /dev/a", 1, "with sudo")

	testenv.Must(t, os.Mkdir(h.root+"/run/edgeclaw", 0o755))
	early := h.start(asMember, "edgeclaw status")
	daemon := h.start(asService, "EDGECLAW_HOME=/var/lib/edgeclaw edgeclaw run")
	if early.Wait() != 0 || !strings.Contains(early.Output(), "running for") {
		t.Errorf("a command during the start said %s", early.Output())
	}
	h.expect(asRoot, "edgeclaw status", 0, "running for")
	h.expect(asRoot, "edgeclaw state export private/state.json", 0)
	h.expect(asMember, "edgeclaw run", 1, "system daemon is already running")
	h.expect(asMember, "cat /var/lib/edgeclaw/edgeclaw.db", 1, "denied")
	h.expect(asStranger, "cat /var/lib/edgeclaw/edgeclaw.token", 1, "denied")
	h.expect(asStranger, "edgeclaw run", 1, "sudo adduser", "EDGECLAW_HOME")
	h.expect(asRoot, "edgeclaw peripheral add arduino-uno /dev/a", 0, "sudo systemctl reload edgeclaw")

	own := h.root + "/user/.edgeclaw"
	testenv.Must(t, os.Chown(own, 61003, 61003))
	h.expect(asStranger, "EDGECLAW_HOME="+own+" edgeclaw init --name mine", 0)
	h.expect(asStranger, "edgeclaw status", 0, "mine", "using "+own+" and not /var/lib/edgeclaw")
	h.expect(asRoot, "edgeclaw status", 0, "running for", "using /var/lib/edgeclaw and not "+own)
	daemon.Stop(syscall.SIGTERM)
	h.expectAllTheServices()
}

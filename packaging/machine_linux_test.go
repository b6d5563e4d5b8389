package packaging

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// machine is a throwaway Debian with systemd as its first process, and no network.
type machine struct {
	t      *testing.T
	root   string
	leader string // systemd's process, as this host numbers it
}

// boot starts one that has this test program as /opt/helper.
func boot(t *testing.T) *machine {
	if os.Geteuid() != 0 {
		testenv.Unsupported(t, "booting a container takes root")
	}
	nspawn := testenv.Program(t, "systemd-nspawn", "systemd-container")
	bootstrap := testenv.Program(t, "mmdebstrap", "mmdebstrap")
	recipe := []string{"--quiet", "--variant=essential", "--include=systemd,dbus,udev,adduser,bubblewrap,mount", "bookworm"}
	image := testenv.Built(t, bootstrap, recipe, func(folder string) {
		// This host's own mirror, if it has one, may be the only one that it reaches.
		const mirror = `$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | head -n 1)`
		shell(t, folder, `"$@" debian.tar `+mirror, append([]string{bootstrap}, recipe...)...)
	})
	m := &machine{t: t, root: filepath.Join(t.TempDir(), "root")}
	self, err := os.Executable()
	testenv.Must(t, err)
	shell(t, ".", `mkdir "$1"; tar --numeric-owner --exclude './dev/*' -xf "$2/debian.tar" -C "$1"; install "$3" "$1/opt/helper"`, m.root, image, self)

	args := []string{"--boot", "--directory", m.root, "--machine", fmt.Sprint("edgeclaw-test-", os.Getpid()),
		"--register=no", "--private-network", "--link-journal=no", "--console=read-only",
		// A real host has these. The container has no capability to set the clock.
		"--system-call-filter=adjtimex clock_adjtime landlock_create_ruleset landlock_add_rule landlock_restrict_self"}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		args = append(args, "--keep-unit") // there is no systemd to give it one
	}
	command := exec.Command(nspawn, args...)
	container := testenv.Start(t, command)
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.try("journalctl --no-pager -n 80 -u edgeclaw")
			t.Log(journal)
		}
		container.Stop(syscall.SIGTERM)
	})
	container.Until("systemd to be up", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", command.Process.Pid))
		m.leader = strings.TrimSpace(string(children))
		state, _ := m.try("systemctl is-active multi-user.target")
		return state == "active"
	})
	return m
}

// command runs as root in the machine, and refuses to run anywhere else.
func (m *machine) command(ctx context.Context, script string) *exec.Cmd {
	command := exec.CommandContext(ctx, "nsenter", "--target", m.leader, "--all", "--",
		"/bin/sh", "-ec", "test -x /opt/helper; cd /root\n"+script)
	command.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}
	return command
}

func (m *machine) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	output, err := m.command(ctx, script).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (m *machine) run(script string) string {
	m.t.Helper()
	output, err := m.try(script)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

func (m *machine) expect(script string, parts ...string) {
	m.t.Helper()
	mustHold(m.t, m.run(script), parts...)
}

// start returns nsenter, whose child ends with the machine.
func (m *machine) start(script string) *testenv.Process {
	return testenv.Start(m.t, m.command(m.t.Context(), script))
}

func (m *machine) plugInAnUno() *testenv.Process {
	uno := m.start("rm -f /dev/uno; exec /opt/helper uno")
	uno.Await("plugged in")
	return uno
}

func (m *machine) unit(property string) string {
	m.t.Helper()
	return m.run("systemctl show edgeclaw --value -p " + property)
}

// awaitSuccessor waits for a daemon other than the one with this process id.
func (m *machine) awaitSuccessor(pid string) {
	m.t.Helper()
	testenv.Eventually(m.t, "a new daemon", func() bool {
		now := m.unit("MainPID")
		return now != pid && now != "0" && m.unit("ActiveState") == "active"
	})
}

// override restarts the daemon with these settings on top of the package's.
func (m *machine) override(settings string) {
	m.t.Helper()
	testenv.Write(m.t, m.root, "etc/systemd/system/edgeclaw.service.d/test.conf", "[Service]\n"+settings+"\n")
	m.run("systemctl daemon-reload; systemctl restart edgeclaw")
}

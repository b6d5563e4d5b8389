package discovery

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func obstacles(root, port string) (text string) {
	for _, check := range CheckPorts(Options{Root: root, Configured: map[string]peripherals.Place{"uno": {Path: port}}}) {
		if check.Obstacle != nil {
			text += check.Obstacle.Error() + " | " + tools.AsError(check.Obstacle).Hint + "\n"
		}
	}
	return text
}

func openPTY(t *testing.T) string {
	master, port, err := pty.Open()
	testenv.Must(t, err)
	t.Cleanup(func() { master.Close(); port.Close() })
	return port.Name()
}

func TestCheckPortsFindsWhatTakesAPortAndOpensNone(t *testing.T) {
	port := openPTY(t)
	opens, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	testenv.Must(t, err)
	defer unix.Close(opens)
	_, err = unix.InotifyAddWatch(opens, port, unix.IN_OPEN)
	testenv.Must(t, err)
	name := filepath.Base(port)
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{"sys/class/tty/console/active": "tty1 ttyS" + name + "\n"}, ""},
		{map[string]string{"sys/class/tty/console/active": "tty1 " + name + "\n"}, "raspi-config"},
		{map[string]string{"run/systemd/units/invocation:serial-getty@" + name + ".service": ""}, "disable --now serial-getty@" + name},
		{map[string]string{"proc/7/comm": "ModemManager\n"}, "install 60-edgeclaw.rules"},
		{map[string]string{"proc/7/comm": "ModemManager\n", "usr/lib/udev/rules.d/60-edgeclaw.rules": ""}, ""},
	} {
		tree := usbtree.New(t)
		for file, text := range c.files {
			testenv.Write(t, tree.Root, file, text)
		}
		testenv.Must(t, os.Symlink(port, tree.Port("serial0")))
		if got := obstacles(tree.Root, tree.Port("serial0")); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%v: got %q, want %q", c.files, got, c.want)
		}
	}
	tree := usbtree.New(t)
	tree.Plug(usbtree.Device{ID: "1a86:7523", Position: "1-1"})
	tree.Run(7, "brltty")
	if got := obstacles(tree.Root, port); !strings.Contains(got, "apt remove brltty") {
		t.Error(got)
	}
	if n, _ := unix.Read(opens, make([]byte, 256)); n > 0 {
		t.Error("the port was opened")
	}
}

func TestCheckPortsFindsWhatThisUserMayNotOpen(t *testing.T) {
	port, tree := openPTY(t), usbtree.New(t)
	tree.Plug(usbtree.Device{ID: "0483:3748", Position: "1-1"})
	testenv.Write(t, tree.Root, "sys/bus/usb/devices/1-1/busnum", "1\n")
	testenv.Write(t, tree.Root, "sys/bus/usb/devices/1-1/devnum", "12\n")
	testenv.Must(t, os.Chmod(testenv.Write(t, tree.Root, "dev/bus/usb/001/012", ""), 0o444))
	testenv.Must(t, os.Chmod(port, 0))
	found := make(chan string)
	go func() {
		// Root may open anything, so this thread becomes nobody, and ends with the goroutine.
		runtime.LockOSThread()
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, 65534, 0, 0) // any other user is refused, and needs no change
		found <- obstacles(tree.Root, port)
	}()
	if got := <-found; !strings.Contains(got, "usermod -aG") || !strings.Contains(got, "may not open the ST-Link in USB port 1-1") {
		t.Error(got)
	}
}

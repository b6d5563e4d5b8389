package line

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func newPort(t *testing.T) string {
	master, slave, err := pty.Open()
	testenv.Must(t, err)
	t.Cleanup(func() { master.Close() })
	slave.Close()
	return slave.Name()
}

func wantRefusal(t *testing.T, path string, code tools.Code, parts ...string) {
	t.Helper()
	port, err := Open(t.Context(), path, 115200)
	if err == nil {
		port.Close()
		t.Fatalf("%s opened", path)
	}
	got := tools.AsError(err)
	for _, part := range parts {
		if got.Code != code || !strings.Contains(got.Message+got.Hint, part) {
			t.Errorf("got %+v, want %s and %q", got, code, part)
		}
	}
}

func TestAPortThatIsNotThere(t *testing.T) {
	wantRefusal(t, filepath.Join(t.TempDir(), "gone"), peripherals.PortMissing, "is not there", "hardware discover")
	wantRefusal(t, testenv.Write(t, t.TempDir(), "file", ""), peripherals.PortMissing, "is not a serial port")
}

func TestABusyPortsHolderIsNamed(t *testing.T) {
	path := newPort(t)
	held, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	testenv.Must(t, err)
	holder := exec.Command("sleep", "600")
	holder.Stdin = held
	testenv.Start(t, holder)
	held.Close()
	wantRefusal(t, path, peripherals.PortBusy, fmt.Sprintf("sleep (pid %d)", holder.Process.Pid))
}

func TestAHolderInAContainerIsKnownByItsDeviceAndNotItsName(t *testing.T) {
	path, bwrap := newPort(t), testenv.Program(t, "bwrap", "bubblewrap")
	container := []string{"--die-with-parent", "--bind", "/", "/", "--dev", "/dev", "--dev-bind", path, "/dev/board"}
	if output, err := exec.Command(bwrap, append(container, "true")...).CombinedOutput(); err != nil {
		testenv.Unsupported(t, "bubblewrap cannot run here: "+string(output))
	}
	hold := func(line ...string) {
		testenv.Start(t, exec.Command(bwrap, append(container, line...)...)).Await("held")
	}

	hold(testenv.Program(t, "python3", "python3"), "-uc", `import os, signal, sys
while os.ttyname(os.openpty()[1]) != sys.argv[1]: pass
print("held"); signal.pause()`, path)
	testenv.Must(t, Inspect(path))

	hold("sh", "-c", "exec </dev/board; echo held; exec sleep 600")
	if err := Inspect(path); err == nil || tools.AsError(err).Code != peripherals.PortBusy {
		t.Errorf("a port that is held under another name gave %v", err)
	}
}

func TestOnlyOurOwnChildBetweenForkAndExecIsNoHolder(t *testing.T) {
	const script = `import os, sys
if os.fork():
    os.wait()
else:
    os.write(os.open("/proc/self/comm", os.O_WRONLY), sys.argv[2].encode())
    os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
    print("held", flush=True)
    sys.stdin.read()`
	ownName := strings.TrimSpace(string(testenv.Read(t, "/proc/self/comm")))
	for name, holds := range map[string]bool{ownName: false, "screen": true} {
		path := newPort(t)
		command := exec.Command(testenv.Program(t, "python3", "python3"), "-c", script, path, name)
		input, err := command.StdinPipe()
		testenv.Must(t, err)
		holder := testenv.Start(t, command)
		holder.Await("held")
		if err := Inspect(path); (err != nil) != holds {
			t.Errorf("a forked %s gave %v", name, err)
		}
		input.Close()
		holder.Wait()
	}
}

func TestAForbiddenPortNamesTheGroupToJoin(t *testing.T) {
	path := newPort(t)
	testenv.Must(t, os.Chmod(path, 0))
	// Root may open anything, so this thread gives that up, and ends with the test.
	runtime.LockOSThread()
	testenv.Must(t, unix.Setfsuid(65534))
	wantRefusal(t, path, peripherals.PortDenied, "usermod -aG")
}

func TestAChildProcessDoesNotInheritThePort(t *testing.T) {
	path := newPort(t)
	port, err := Open(t.Context(), path, 115200)
	testenv.Must(t, err)
	defer port.Close()
	if inherited := testenv.Run(t, "", "ls", "-l", "/proc/self/fd"); strings.Contains(inherited, path+"\n") {
		t.Errorf("the child has\n%s", inherited)
	}
}

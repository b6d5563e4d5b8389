package main

import (
	"bytes"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func TestAvrdudeFlashesUnderALeaseWhileTheDaemonRuns(t *testing.T) {
	t.Parallel()
	avrdude := testenv.Program(t, "avrdude", "avrdude")
	old, sketch := avr.Uno().Compile(t, avr.Printing("second")), avr.Uno().Compile(t, avr.Printing("hello from the shed"))
	uno := avr.Start(t, avr.Uno(), testenv.Read(t, old.Bin)...)
	h := newHost(t, unoConfig, uno.Port)
	h.daemon()
	monitor := h.start("peripheral", "monitor")
	monitor.Await("second 1")
	h.run("peripheral", "lease", "--", "sh", "-c", `"$0" -p m328p -c arduino -P "$EDGECLAW_PORT" -U "flash:w:$1:i"`, avrdude, sketch.Hex)
	if !bytes.HasPrefix(uno.Flash(), testenv.Read(t, sketch.Bin)) {
		t.Error("the board does not hold avrdude's sketch")
	}
	monitor.Await("hello from the shed 1")
}

// leaseUntilTold starts a command that runs then, once it is told to.
func leaseUntilTold(t *testing.T, h host, then string) (lease *testenv.Process, tell func()) {
	input, told, err := os.Pipe()
	testenv.Must(t, err)
	t.Cleanup(func() { input.Close(); told.Close() })
	command := h.command("peripheral", "lease", "--", "sh", "-c", `trap 'exit 9' TERM; echo holding; exec >&- 2>&-; read line; `+then)
	command.Stdin = input
	lease = testenv.Start(t, command)
	lease.Await("holding")
	return lease, func() { told.Close() }
}

func TestALeaseKeepsOthersOffUntilItEndsHoweverThatIs(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		port, firmware := simulatedUno(t)
		h := prepare(newHost(t, unoConfig, port))
		for _, end := range []struct {
			then   string
			signal os.Signal
			status int
		}{{"exit 7", nil, 7}, {"kill -KILL $$", nil, 137}, {"", syscall.SIGTERM, 9}, {"", syscall.SIGKILL, -1}} {
			lease, tell := leaseUntilTold(t, h, end.then)
			other := h.start("peripheral", "flash", firmware)
			if other.Wait() != 1 || !strings.Contains(other.Output(), "is leased to sh (under edgeclaw, pid") {
				t.Errorf("another caller was told: %s", other.Output())
			}
			if end.signal == nil {
				tell()
			} else {
				lease.Signal(end.signal)
			}
			if status := lease.Wait(); status != end.status {
				t.Errorf("%v gave the status %d", end, status)
			}
		}
		testenv.Eventually(t, "the board", func() bool { return h.start("peripheral", "flash", firmware).Wait() == 0 })
	})
}

func TestALeasesOwnCommandsGetThrough(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		port, firmware := simulatedUno(t)
		// The last step opens the port, which edgeclaw must have freed again.
		prepare(newHost(t, unoConfig, port)).run("peripheral", "lease", "arduino-uno", "--", "sh", "-ec", `edgeclaw peripheral flash "$0"
			edgeclaw peripheral lease -- edgeclaw call serial_read until=blink
			grep -q blink "$EDGECLAW_PORT"`, firmware)
	})
}

func TestALeaseOutlivesTheCommandThatGrantedIt(t *testing.T) {
	t.Parallel()
	port, firmware := simulatedUno(t)
	h := newHost(t, unoConfig, port)
	monitor := h.start("peripheral", "monitor")
	monitor.Await("restarted")
	lease, tell := leaseUntilTold(t, h, "edgeclaw peripheral flash '"+firmware+"' >/dev/null 2>&1")
	monitor.Await("is leased to sh")
	monitor.Signal(syscall.SIGTERM)
	monitor.Await("working through this one")
	if tell(); lease.Wait() != 0 || monitor.Wait() != 0 {
		t.Errorf("the lease printed %s, and the monitor %s", lease.Output(), monitor.Output())
	}
}

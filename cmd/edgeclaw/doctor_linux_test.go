package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

// addPort gives the config a board whose port has this mode.
func (h packagedHost) addPort(mode os.FileMode) string {
	master, port, err := pty.Open()
	testenv.Must(h.t, err)
	h.t.Cleanup(func() { master.Close() })
	testenv.Must(h.t, port.Chmod(mode))
	testenv.Must(h.t, port.Close())
	h.expect(asRoot, "edgeclaw peripheral add --name uno arduino-uno "+port.Name(), 0)
	return port.Name()
}

func TestFixesFitTheSystemDaemon(t *testing.T) {
	t.Parallel()
	h := newPackagedHost(t)
	h.addPort(0o600)
	const join, variable = " edgeclaw`, then `sudo systemctl restart edgeclaw`", "set it in /etc/default/edgeclaw"
	nobody := "127.0.0.1:" + mosquitto.FreePort(t)
	h.expect(asRoot, "edgeclaw init --no-boards --no-try --model tiny --api-key-env KEY --model-url http://"+nobody, 0, "needs KEY: "+variable)
	h.expect(asRoot, "edgeclaw doctor", 1, join, variable)
	h.expect(asMember, "edgeclaw doctor", 1, "fault    daemon: the system daemon is not running")
	h.expect(asRoot, "edgeclaw hardware read --length 4", 1, join)
	h.expect(asRoot, "edgeclaw call process_start command=cat", 1, "`sudo systemctl start edgeclaw`")

	testenv.Write(t, h.root, "private/ca.pem", "")
	testenv.Must(t, os.Chmod(h.root+"/private/ca.pem", 0o644))
	withCA := "edgeclaw init --no-boards --broker tls://" + nobody + " --ca-file "
	h.expect(asRoot, withCA+"private/ca.pem", 1, "the system daemon cannot read", "sudo install")
}

func TestDoctorNamesAHolderThatTheSystemDaemonCannotSee(t *testing.T) {
	t.Parallel()
	h := newPackagedHost(t)
	port := h.addPort(0o666)
	holder := h.start(asMember, "sh -c 'echo held; exec sleep 600' <"+port)
	holder.Await("held")
	const held = "is in use by sleep"
	h.expect(asRoot, "edgeclaw doctor", 1, held)

	testenv.Must(t, os.Mkdir(h.root+"/run/edgeclaw", 0o755))
	daemon := h.start(asService, "EDGECLAW_HOME=/var/lib/edgeclaw edgeclaw run")
	h.expect(asMember, "edgeclaw doctor", 1, held, "daemon: running")
	h.expect(asRoot, "edgeclaw doctor --json", 1, held, `"healthy":false`)

	holder.Stop(syscall.SIGTERM)
	h.expect(asRoot, "edgeclaw call serial_read", 0) // now the daemon holds it
	h.expect(asRoot, "edgeclaw doctor", 0, "ok       board uno")
	daemon.Stop(syscall.SIGTERM)
}

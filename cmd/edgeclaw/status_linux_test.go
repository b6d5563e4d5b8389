package main

import (
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func TestLookingOpensNoPort(t *testing.T) {
	t.Parallel()
	board, _ := simulatedUno(t)
	watcher, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	testenv.Must(t, err)
	defer syscall.Close(watcher)
	_, err = syscall.InotifyAddWatch(watcher, board, syscall.IN_OPEN)
	testenv.Must(t, err)
	opened := func() bool {
		n, _ := syscall.Read(watcher, make([]byte, 1024))
		return n > 0
	}
	port := mosquitto.FreePort(t)
	h := newHost(t, "metrics.listen = %q\n"+unoOnPort, port, board)
	wantParts(t, h.run("status"), "uno  present")
	if opened() {
		t.Error("with no daemon, the port was opened")
	}
	h.daemon().Await("serving /healthz")
	h.run("call", "serial_write", "text=a") // by now the daemon holds the console, as it always does
	if !opened() {
		t.Error("this test cannot see a port being opened")
	}
	wantParts(t, h.run("status")+getPage(t, port, "/metrics")+getPage(t, port, "/healthz"), "uno  present", `type="arduino-uno"} 1`)
	if opened() {
		t.Error("the port was opened again")
	}
}

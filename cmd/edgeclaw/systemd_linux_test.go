package main

import (
	"crypto/rand"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestTheServiceManagerHearsOfEachStepWithNoBroker(t *testing.T) {
	t.Parallel()
	address := "@edgeclaw-test-" + rand.Text()
	manager, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: address})
	testenv.Must(t, err)
	defer manager.Close()
	// expect passes over pings and extensions, which come when they will.
	expect := func(pattern string) {
		t.Helper()
		testenv.Must(t, manager.SetDeadline(time.Now().Add(testenv.Patience)))
		for datagram := make([]byte, 4096); ; {
			n, err := manager.Read(datagram)
			testenv.Must(t, err)
			got := string(datagram[:n])
			if regexp.MustCompile("^" + pattern).MatchString(got) {
				return
			}
			if got != "WATCHDOG=1" && !strings.HasPrefix(got, "EXTEND_TIMEOUT_USEC=") {
				t.Fatalf("got %q, want %q", got, pattern)
			}
		}
	}
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer silent.Close()
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = '%s'", silent.Addr())
	command := h.command("run")
	command.Env = append(command.Env, "NOTIFY_SOCKET="+address, "WATCHDOG_USEC=400000")
	daemon := testenv.Start(t, command)
	expect("READY=1\nSTATUS=running as shed; boards: 0$")
	conn, err := socket.Dial(h.home)
	testenv.Must(t, err)
	conn.Close()
	expect("WATCHDOG=1$")
	for _, step := range []struct{ config, status string }{
		{"devise = 'barn'", "shed; boards: 0; the changed config was refused: .*devise"},
		{"device = 'barn'", "barn; boards: 0$"},
		{"device = 'barn'\n[policy.mcp]\nallow = ['flash']", "barn; boards: 0$"},
	} {
		testenv.Write(t, h.home, "config.toml", step.config)
		daemon.Signal(syscall.SIGHUP)
		expect(`RELOADING=1\nMONOTONIC_USEC=[1-9]\d+\n`)
		expect("READY=1\nSTATUS=running as " + step.status)
	}
	expect("WATCHDOG=1$")
	daemon.Signal(syscall.SIGTERM)
	expect("STOPPING=1\n")
	manager.Close() // or its queue would fill
	if status := daemon.Wait(); status != 0 {
		t.Errorf("it ended with status %d", status)
	}
}

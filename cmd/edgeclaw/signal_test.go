package main

import (
	"bytes"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// reload gives the daemon a new config, and waits for one more event of this name.
func (h host) reload(daemon *testenv.Process, event, config string, args ...any) {
	h.t.Helper()
	count := func() int { return strings.Count(daemon.Output(), "name="+event) }
	before := count()
	testenv.Write(h.t, h.home, "config.toml", fmt.Sprintf(config, args...))
	daemon.Signal(syscall.SIGHUP)
	daemon.Until(event, func() bool { return count() > before })
}

func TestSIGHUPTakesAGoodConfigAndKeepsTheOldOverABadOne(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	base := fmt.Sprintf("device = 'shed'\nmqtt.broker = %q\n", broker.URL())
	h := newHost(t, "%s", base)
	daemon, shed := h.daemon(), newRemote(t, broker.Client)
	write := func() tools.Reply { return shed.call("file_write", arguments{"path": "a", "content": "b"}) }
	if reply := write(); reply.OK {
		t.Fatal("the default policy allowed a write")
	}

	ticks := broker.Subscribe("edgeclaw/shed/out/tick")
	good := base + "policy.mqtt.allow = ['write']\n"
	h.reload(daemon, "config_reloaded", "%s", good+"[[cron]]\nname = 'tick'\nschedule = '@every 1s'\ntool = 'event_list'\ndeliver.channel = 'mqtt'\n")
	result[any](t, write())
	ticks.Next()
	if output := h.run("cron", "list"); strings.Contains(output, "has changed") {
		t.Errorf("the CLI takes the config for unread: %s", output)
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer taken.Close()
	for _, bad := range []struct{ text, cause string }{
		{base + "policy.mqtt.alow = []", "line 3"},
		{base + "[[cron]]\nname = 'a'\nschedule = '@daily'\ntool = 'file_raed'", "file_raed"},
		{base + "mqtt.username = 'a'\nmqtt.password_env = 'EDGECLAW_TEST_UNSET'", "password_env"},
		{fmt.Sprintf("device = 'shed'\nmqtt.listen = %q", taken.Addr()), taken.Addr().String()},
	} {
		if strings.Count(daemon.Output(), "edgeclaw is running") != 1 {
			t.Fatal("the daemon restarted for a change that needs no restart")
		}
		h.reload(daemon, "config_refused", "%s", bad.text)
		daemon.Await(bad.cause)
		result[any](t, write())
	}

	statuses := broker.Subscribe("edgeclaw/barn/status")
	h.reload(daemon, "config_reloaded", "%s", strings.Replace(good, "shed", "barn", 1))
	if status := statuses.Next(); !bytes.Contains(status.Payload, []byte(`"online":true`)) {
		t.Errorf("under its new name: %s", status.Payload)
	}
	if status := daemon.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the daemon ended with status %d", status)
	}
}

func TestASignalInTheMiddleOfAFlashLeavesAWholeProgram(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			uno, err := boards.Builtin().Board("arduino-uno")
			testenv.Must(t, err)
			var pages atomic.Int64
			running := make(chan *testenv.Process, 1)
			board, err := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "old", 700), OnReceive: func(command []byte) {
				if len(command) > 128 && pages.Add(1) == 2 {
					(<-running).Signal(signal)
				}
			}})
			testenv.Must(t, err)
			defer board.Close()
			const config = "device = %q\nperipherals.boards = [{ board = 'small', path = 'port' }]"
			h := newHost(t, config, "shed")
			testenv.Write(t, h.home, "boards/small.toml", smallUno)
			testenv.Must(t, board.ServePTY(filepath.Join(h.home, "port")))
			daemon := h.daemon()
			running <- daemon
			testenv.Write(t, h.home, "config.toml", fmt.Sprintf(config, "barn")) // which takes a restart

			image, old, fresh := sim.Program(uno, "new", 700), board.Flash(), board.Flash()
			image.Overlay(0, fresh)
			status := h.start("peripheral", "flash", testenv.Write(t, h.home, "new.hex", image.IntelHex()), "--expect", "new", "--expect-seconds", "100").Wait()
			if signal == syscall.SIGHUP {
				daemon.Await("device=barn")
				if status != 0 {
					t.Errorf("the flash ended with status %d", status)
				}
			} else if status := daemon.Wait(); status != 0 {
				t.Errorf("the daemon ended with status %d", status)
			}
			if now := board.Flash(); !bytes.Equal(now, fresh) && (status == 0 || !bytes.Equal(now, old)) || board.Stats().DamagedRuns > 0 {
				t.Errorf("after status %d the board holds something else, or ran half a program: %+v", status, board.Stats())
			}
		})
	}
}

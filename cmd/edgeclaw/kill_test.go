package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// All of an Uno's program area is read for a backup, so a small one keeps the
// steps few and all of them different.
const smallUno = `[boards.small]
name = "Small Uno"
chip = "atmega328p"
protocol = "stk500v1"
bauds = [115200]
max_program = 768
`

// killedFlash kills a real process as its step'th command reaches the board, and
// holds the daemon that follows to what it reports. It returns the steps taken.
func killedFlash(t *testing.T, broker *mosquitto.Broker, healthy bool, step int64) int64 {
	uno, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	var steps atomic.Int64
	victim := make(chan *testenv.Process, 1)
	board, err := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "old", 700), OnReceive: func([]byte) {
		if steps.Add(1) == step {
			(<-victim).Stop(syscall.SIGKILL)
		}
	}})
	testenv.Must(t, err)
	defer board.Close()
	device := fmt.Sprintf("shed-%v-%d", healthy, step)
	h := newHost(t, "device = %q\nmqtt.broker = %q\nperipherals.boards = [{ board = 'small', path = 'port' }]", device, broker.URL())
	testenv.Write(t, h.home, "boards/small.toml", smallUno)
	testenv.Must(t, board.ServePTY(filepath.Join(h.home, "port")))
	image, want, outcome := sim.Program(uno, "new", 500), board.Flash(), "rolled_back"
	flags := []string{"--expect", "never", "--expect-seconds", "0.3"}
	if healthy {
		flags = []string{"--expect", "new", "--expect-seconds", "100"}
	}
	flash := h.start(append([]string{"peripheral", "flash", testenv.Write(t, h.home, "new.hex", image.IntelHex())}, flags...)...)
	victim <- flash
	flash.Wait()
	taken := steps.Swap(1 << 32)

	history := h.run("peripheral", "history", "--json")
	if strings.Contains(history, `"versions":[]`) {
		outcome = ""
	} else if healthy {
		image.Overlay(0, want)
		outcome = "flashed"
	}
	if strings.Contains(history, `"outcome":"writing"`) || strings.Contains(history, `"outcome":"undoing"`) {
		events := broker.Subscribe("edgeclaw/" + device + "/event/flash_recovered")
		defer h.daemon().Stop(syscall.SIGTERM)
		if event := string(events.Next().Payload); !strings.Contains(event, `"outcome":"`+outcome+`"`) {
			t.Errorf("the event should say %s: %s", outcome, event)
		}
	}
	if history := h.run("peripheral", "history", "--json", "--limit", "1"); outcome != "" && !strings.Contains(history, `"outcome":"`+outcome+`"`) {
		t.Errorf("the history should say %s: %s", outcome, history)
	}
	if !bytes.Equal(board.Flash(), want) || board.Stats().DamagedRuns > 0 {
		t.Errorf("after the outcome %q the board holds something else, or ran half a program: %+v", outcome, board.Stats())
	}
	return taken
}

func TestSweepOfAKilledProcess(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	for _, healthy := range []bool{true, false} {
		steps := killedFlash(t, broker, healthy, 0)
		for step := int64(1); step <= steps; step++ {
			if testenv.Thorough() || step == steps*3/4 {
				t.Run(fmt.Sprintf("healthy=%v at step %d of %d", healthy, step, steps), func(t *testing.T) {
					t.Parallel()
					killedFlash(t, broker, healthy, step)
				})
			}
		}
	}
}

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

const crashConfig = `device = "shed"
mqtt.broker = %q
policy.mqtt.allow = ["read", "write", "net", "exec", "actuate"]
sandbox.allow_remote_unconfined = true
channels.webhook.url = %q
peripherals.boards = [{ name = "relay", board = "uart", path = %q }]
`

// errand is a command, with the marks by which its effects and messages are known.
type errand struct {
	id, tool          string
	args              arguments
	effects, messages []string
}

// newErrand sends by MQTT only if overBroker: a broker that is killed can lose what
// it has acknowledged.
func newErrand(random *rand.Rand, n int, overBroker bool) errand {
	id, channel := fmt.Sprint("c", n), "webhook"
	if overBroker && random.IntN(2) == 0 {
		channel = "mqtt"
	}
	wire := func(mark string) arguments { return arguments{"text": "<" + mark + ">", "line_end": "lf"} }
	send := arguments{"channel": channel, "recipient": fmt.Sprint("r", n%5), "message": "<" + id + ">"}
	switch random.IntN(5) {
	case 0, 1:
		return errand{id: id, tool: "serial_write", args: wire(id), effects: []string{id}}
	case 2:
		return errand{id: id, tool: "shell", args: arguments{"command": "echo '<" + id + ">' >>effects; sleep 0.01"}, effects: []string{id}}
	case 3:
		return errand{id: id, tool: "channel_send", args: send, messages: []string{id}}
	}
	return errand{id: id, tool: "workflow_run", effects: []string{id + "a", id + "b"}, messages: []string{id}, args: arguments{"steps": []arguments{
		{"tool": "serial_write", "args": wire(id + "a")}, {"tool": "channel_send", "args": send}, {"tool": "serial_write", "args": wire(id + "b")},
	}}}
}

// The effects are counted outside edgeclaw: on a serial line, in a file that a shell
// appends to, and by the receivers of its messages.
func TestSweepOfCrashesLosesNothingAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	commands, kills, brokerRestarts := 48, 4, 2
	if testenv.Thorough() {
		commands, kills, brokerRestarts = 2400, 120, 12
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("EDGECLAW_TEST_SEED"), "1"), 10, 64)
	testenv.Must(t, err)
	random := rand.New(rand.NewPCG(seed, 0))

	broker := mosquitto.Start(t, "persistence true", "persistence_location "+t.TempDir()+"/",
		"autosave_interval 1", "autosave_on_changes true", "set_tcp_nodelay true")
	w := newWitness(t, broker.URL())
	h := newHost(t, crashConfig, broker.URL(), w.webhook, w.port)
	daemon := h.daemon()

	errands := make([]errand, commands)
	for n := range errands {
		errands[n] = newErrand(random, n, n >= commands*6/10)
	}
	// Senders keep only a little ahead of the mishaps, so that each one meets work.
	var taken, answered, allowed atomic.Int64
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for n := taken.Add(1) - 1; n < int64(commands); n = taken.Add(1) - 1 {
				for n >= allowed.Load() && t.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
				w.sendUntilAnswered(errands[n])
				answered.Add(1)
			}
		})
	}
	t.Cleanup(senders.Wait)
	mishaps := kills + brokerRestarts
	for i := range mishaps {
		due := int64((i + 1) * commands / (mishaps + 1))
		allowed.Store(due + 8)
		daemon.Until(fmt.Sprint(due, " answers"), func() bool { return answered.Load() >= due })
		allowed.Store(due + 16)
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		if (i+1)*brokerRestarts/mishaps > i*brokerRestarts/mishaps {
			if i < mishaps/2 {
				broker.Kill()
			}
			broker.Restart()
			continue
		}
		daemon.Stop(syscall.SIGKILL)
		if random.IntN(4) == 0 { // again, as it recovers
			daemon = h.daemon()
			time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
			daemon.Stop(syscall.SIGKILL)
			kills++
		}
		daemon = h.daemon()
	}
	allowed.Store(int64(commands))
	daemon.Until("every answer", func() bool { return answered.Load() == int64(commands) })

	// Asked once more, each gives the answer that it gave.
	for _, e := range errands {
		w.sendUntilAnswered(e)
	}
	done := slices.DeleteFunc(slices.Clone(errands), func(e errand) bool { return !w.answer(e.id).OK })
	daemon.Until("every queued message", func() bool {
		return !slices.ContainsFunc(done, func(e errand) bool { return len(e.messages) > 0 && len(w.copies(e.messages[0])) == 0 })
	})
	h.run("channel", "drain")
	if status := daemon.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the daemon ended with status %d", status)
	}
	h.run("state", "check")

	effects := w.heardOnTheWire() + string(testenv.Read(t, filepath.Join(h.home, "workspace", "effects")))
	repeats := 0
	for _, e := range errands {
		reply := w.answer(e.id)
		if !reply.OK && reply.Error.Code != tools.Interrupted {
			t.Errorf("%s (%s) failed: %+v", e.id, e.tool, reply.Error)
		}
		for _, mark := range e.effects {
			if times := strings.Count(effects, "<"+mark+">"); times > 1 || times == 0 && reply.OK {
				t.Errorf("%s (%s, ok: %v) took effect %d times", mark, e.tool, reply.OK, times)
			}
		}
		for _, mark := range e.messages {
			ids := w.copies(mark)
			if repeats += max(0, len(ids)-1); len(slices.Compact(ids)) > 1 {
				t.Errorf("%s was sent as several messages: %q", mark, ids)
			}
		}
	}
	if len(done) == commands && testenv.Thorough() {
		t.Error("no kill met a running command")
	}
	t.Logf("seed %d: %d commands sent %d times, %d kills, %d broker restarts: %d done, %d interrupted, %d messages came again with their id",
		seed, commands, w.sent.Load(), kills, brokerRestarts, len(done), commands-len(done), repeats)
}

func (e errand) request() []byte {
	text, _ := json.Marshal(arguments{"id": e.id, "tool": e.tool, "args": e.args})
	return text
}

package footprint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/boards"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// subject is a program that is measured, and a column of the table.
type subject struct {
	name, binary string
	// under is a command that runs the daemon, if any does.
	under []string
	// setUp fills a new home for the device called name, and returns its daemon's arguments.
	setUp func(home, name string) []string
	// prompt is nil where there is no agent. Each turn begins a new conversation.
	prompt func(turn int) []string
}

// bench is what all the subjects share.
type bench struct {
	t      testing.TB
	broker *mosquitto.Broker
	uno    boards.Board
	// modelURL answers at once, and lastRequest is the size of what it was last sent.
	modelURL    string
	lastRequest atomic.Int64
	homes       int
}

func newBench(t testing.TB) *bench {
	b := &bench{t: t, broker: mosquitto.Start(t, "set_tcp_nodelay true", "log_type information", "log_type subscribe")}
	var err error
	b.uno, err = boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	model := httptest.NewServer(http.HandlerFunc(b.answer))
	t.Cleanup(model.Close)
	b.modelURL = model.URL + "/v1"
	return b
}

const greeting = "Hello from the mock."

func (b *bench) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct{ Stream bool }
	if json.Unmarshal(body, &request) != nil || !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		http.NotFound(w, r)
		return
	}
	b.lastRequest.Store(int64(len(body)))
	const reply = `{"choices":[{"index":0,%q:{"role":"assistant","content":%q},"finish_reason":"stop"}]}`
	if request.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: "+reply+"\n\ndata: [DONE]\n\n", "delta", greeting)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, reply, "message", greeting)
}

const ownConfig = `device = %q
[model]
base_url = %q
name = "mock"
[mqtt]
broker = %q
reconnect_spread = "1ms"
[policy.mqtt]
allow = ["read", "write", "actuate", "flash", "model"]
[[cron]]
name = "look"
schedule = "@every 1h"
tool = "peripheral_list"
`

func (b *bench) own(name, build string, boardCount int) subject {
	return subject{
		name: name, binary: b.copyOf(built(b.t, build)),
		prompt: func(int) []string { return []string{"agent", "-m", "hi"} },
		setUp: func(home, device string) []string {
			config := fmt.Sprintf(ownConfig, device, b.modelURL, b.broker.URL())
			for i := range boardCount {
				board, err := sim.New(sim.Options{Board: b.uno, Image: sim.Program(b.uno, "", 1000)})
				testenv.Must(b.t, err)
				b.t.Cleanup(func() { board.Close() })
				port := filepath.Join(home, fmt.Sprint("port", i))
				testenv.Must(b.t, board.ServePTY(port))
				config += fmt.Sprintf("[[peripherals.boards]]\nname = 'uno%d'\nboard = 'arduino-uno'\npath = %q\n", i, port)
			}
			testenv.Write(b.t, home, "config.toml", config)
			return []string{"run"}
		},
	}
}

func (b *bench) floor() subject {
	return subject{
		name: floorColumn, binary: b.copyOf(built(b.t, floorBuild)),
		setUp: func(_, device string) []string { return []string{b.broker.URL(), device} },
	}
}

// peer is PicoClaw as its own `onboard` leaves it, with the mock as its only model.
func (b *bench) peer(binary string) subject {
	binary = b.copyOf(binary)
	return subject{
		name: peerColumn, binary: binary,
		prompt: func(turn int) []string { return []string{"agent", "-m", "hi", "-s", fmt.Sprint("cli:", turn)} },
		setUp: func(home, device string) []string {
			b.run(command(binary, home, "onboard"))
			type table = map[string]any
			var config table
			testenv.Must(b.t, json.Unmarshal(testenv.Read(b.t, filepath.Join(home, ".picoclaw", "config.json")), &config))
			config["model_list"] = []table{{"model_name": "mock", "provider": "openai", "model": "mock", "api_base": b.modelURL, "api_keys": []string{"none"}}}
			config["agents"].(table)["defaults"].(table)["model_name"] = "mock"
			config["channel_list"] = table{"mqtt": table{"enabled": true, "type": "mqtt", "settings": table{"broker": b.broker.URL(), "agent_id": device}}}
			config["gateway"].(table)["port"], _ = strconv.Atoi(mosquitto.FreePort(b.t))
			text, err := json.Marshal(config)
			testenv.Must(b.t, err)
			testenv.Write(b.t, home, ".picoclaw/config.json", text)
			b.run(command(binary, home, "cron", "add", "--name", "look", "--every", "3600", "--message", "hi"))
			return []string{"gateway"}
		},
	}
}

// copyOf has every program come into the page cache from the disk, as after a boot. One
// that was just written is cached in larger runs, which changes its start and its RSS.
func (b *bench) copyOf(binary string) string {
	copied := testenv.Write(b.t, b.t.TempDir(), filepath.Base(binary), testenv.Read(b.t, binary))
	file, err := os.Open(copied)
	testenv.Must(b.t, err)
	defer file.Close()
	testenv.Must(b.t, errors.Join(file.Chmod(0o755), file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)))
	return copied
}

func (b *bench) run(command *exec.Cmd) string {
	output, err := command.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// instance is a subject in a home of its own.
type instance struct {
	subject
	home, device string
	daemonArgs   []string
	daemon       *testenv.Process
	pid          int
}

func (b *bench) install(s subject) *instance {
	b.homes++
	i := &instance{subject: s, home: b.t.TempDir(), device: fmt.Sprintf("d%03d", b.homes)}
	i.daemonArgs = s.setUp(i.home, i.device)
	return i
}

// start returns once the daemon has subscribed.
func (b *bench) start(s subject) *instance {
	i := b.install(s)
	words := slices.Concat(s.under, []string{s.binary}, i.daemonArgs)
	daemon := command(words[0], i.home, words[1:]...)
	i.daemon, i.pid = testenv.Start(b.t, daemon), daemon.Process.Pid
	i.daemon.Until(s.name+" to subscribe", func() bool { return strings.Contains(b.broker.Log(), i.device+"/") })
	return i
}

package scalebench

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// lab is what all daemons share.
type lab struct {
	t      testing.TB
	binary string
	broker *mosquitto.Broker
	seeded map[int]string // states, by how many memories they hold
}

func newLab(t testing.TB) *lab {
	return &lab{t, testenv.Binary(t), mosquitto.Start(t, "set_tcp_nodelay true", "max_queued_messages 0"), map[int]string{}}
}

// shed is one daemon with its boards, and what has been measured of it.
type shed struct {
	*lab
	load
	device, home, config string
	group                *cgroup
	boards               []board
	daemon               *testenv.Process
	pid, requests        int

	mu      sync.Mutex
	replies map[string][]byte
	heard   map[string]map[string]bool // ids, by the recipient's name without its number
	news    chan struct{}

	stateBytes, peakAnonymous int64
	start, command, job       cost
}

type board struct {
	name string
	kind boards.Board
	size int
	*sim.Board
}

const shedConfig = `device = %q
[mqtt]
broker = %q
[policy.mqtt]
allow = ["read", "write", "flash"]
[memory]
max_memories = 200000
max_bytes = 268435456
[outbox]
max_messages = 200000
max_bytes = 67108864
`

func (l *lab) newShed(device string, load load, group *cgroup) *shed {
	s := &shed{
		lab: l, load: load, device: device, home: l.t.TempDir(), group: group, config: fmt.Sprintf(shedConfig, device, l.broker.URL()),
		replies: map[string][]byte{}, heard: map[string]map[string]bool{}, news: make(chan struct{}, 1),
	}
	for i := range load.unos {
		s.plug(fmt.Sprint("uno", i), "arduino-uno", 8<<10)
	}
	if load.image > 0 {
		s.plug("nucleo", "nucleo-f767zi", load.image)
	}
	s.configure("0 0 29 2 *")
	s.listen()
	// A first run leaves a session at the broker, in which commands can wait.
	s.launch()
	s.daemon.Until("it to connect", func() bool { return s.count("status") > 0 })
	s.stop()
	s.seed()
	return s
}

func (s *shed) plug(name, id string, size int) {
	kind, err := boards.Builtin().Board(id)
	testenv.Must(s.t, err)
	chip, err := sim.New(sim.Options{Board: kind, Image: sim.Program(kind, "old", size)})
	testenv.Must(s.t, err)
	s.t.Cleanup(func() { chip.Close() })
	port := filepath.Join(s.home, name)
	testenv.Must(s.t, chip.ServePTY(port))
	s.config += fmt.Sprintf("[[peripherals.boards]]\nname = %q\nboard = %q\npath = %q\n", name, id, port)
	if !kind.Chip.IsAVR() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(s.t, err)
		chip.ServeGDB(listener)
		s.config += fmt.Sprintf("gdb = %q\n", listener.Addr())
	}
	s.boards = append(s.boards, board{name, kind, size, chip})
}

const jobConfig = `[[cron]]
name = "job%d"
schedule = %q
timezone = "Europe/London"
one_shot = true
tool = "memory_list"
args = { limit = 1 }
deliver = { channel = "mqtt" }
`

func (s *shed) configure(schedule string) {
	text := []byte(s.config)
	for i := range s.jobs {
		text = fmt.Appendf(text, jobConfig, i, schedule)
	}
	testenv.Write(s.t, s.home, "config.toml", text)
}

func (s *shed) edgeclaw(args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), s.binary, args...)
	command.Env = append(os.Environ(), "EDGECLAW_HOME="+s.home)
	return command
}

func (s *shed) listen() {
	operator, err := mqtt.NewOperator(mqtt.Login{Broker: s.broker.URL()})
	testenv.Must(s.t, err)
	prefix := "edgeclaw/" + s.device + "/"
	line, err := operator.Connect(s.t.Context(), func(m mqtt.Message) { s.hear(strings.TrimPrefix(m.Topic, prefix), m.Payload) })
	testenv.Must(s.t, err)
	s.t.Cleanup(line.Close)
	testenv.Must(s.t, line.Subscribe([]string{prefix + "status", prefix + "reply/+", prefix + "out/+"}))
}

// hear counts a repeat once, and a job's result only if it is a success.
func (s *shed) hear(topic string, payload []byte) {
	var fields struct {
		ID    string
		Error json.RawMessage
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if id, isReply := strings.CutPrefix(topic, "reply/"); isReply {
		s.replies[id] = payload
	} else if kind := strings.TrimRight(topic, "0123456789"); json.Unmarshal(payload, &fields) == nil && fields.Error == nil {
		if s.heard[kind] == nil {
			s.heard[kind] = map[string]bool{}
		}
		s.heard[kind][fields.ID] = true
	}
	select {
	case s.news <- struct{}{}:
	default:
	}
}

func (s *shed) count(kind string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.heard[kind])
}

type arguments = map[string]any

// send returns once the broker has the commands.
func (s *shed) send(tool string, each ...arguments) (ids []string) {
	var lines []byte
	for _, args := range each {
		s.requests++
		ids = append(ids, fmt.Sprint("r", s.requests))
		lines = fmt.Appendf(lines, "%s\n", jsontext.Of(tools.Request{ID: ids[len(ids)-1], Tool: tool, Args: jsontext.Of(args)}))
	}
	s.broker.With("-l").Publish("edgeclaw/"+s.device+"/cmd", lines)
	return ids
}

// await wants each reply to be a success with this text.
func (s *shed) await(ids []string, text string) {
	for _, id := range ids {
		var reply []byte
		s.until("the reply "+id, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			reply = s.replies[id]
			return reply != nil
		})
		if !strings.Contains(string(reply), text) || !strings.Contains(string(reply), `"ok":true`) {
			s.t.Fatalf("%s: want %s in %s", s.name, text, reply)
		}
	}
}

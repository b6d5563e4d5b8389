package main

import (
	"bytes"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// farm is a laptop, a Mosquitto, and real daemons with a simulated board each.
type farm struct {
	host
	broker   *mosquitto.Broker
	kind     boards.Board
	image    boards.Image
	firmware string
	sheds    []*farmShed
}

type farmShed struct {
	host
	name    string
	board   *sim.Board
	before  []byte
	process *testenv.Process
}

func newFarm(t *testing.T, kind string) *farm {
	f := &farm{broker: mosquitto.Start(t, "set_tcp_nodelay true")}
	var err error
	f.kind, err = boards.Builtin().Board(kind)
	testenv.Must(t, err)
	f.host = newHost(t, "[fleet]\nbroker = %q", f.broker.URL())
	f.image = sim.Program(f.kind, "pump ready", 1500)
	f.firmware = testenv.Write(t, t.TempDir(), "pump.hex", f.image.IntelHex())
	return f
}

// add starts a device, and returns once it is online. On a board that is not sound,
// no program's words get through.
func (f *farm) add(old boards.Image, sound bool, policy string) *farmShed {
	board, err := sim.New(sim.Options{Board: f.kind, Image: old, ProgramBaud: map[bool]int{true: 115200, false: 9600}[sound]})
	testenv.Must(f.t, err)
	f.t.Cleanup(func() { board.Close() })
	port, debug := filepath.Join(f.t.TempDir(), "port"), ""
	testenv.Must(f.t, board.ServePTY(port))
	if !f.kind.Chip.IsAVR() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(f.t, err)
		board.ServeGDB(listener)
		debug = fmt.Sprintf("gdb = %q", listener.Addr())
	}
	s := &farmShed{name: fmt.Sprint("shed", len(f.sheds)), board: board, before: board.Flash()}
	s.host = newHost(f.t, "device = %q\ngroups = ['farm']\n[mqtt]\nbroker = %q\n[policy.mqtt]\n%s\n[[peripherals.boards]]\nname = 'pump'\nboard = %q\npath = %q\n%s",
		s.name, f.broker.URL(), policy, f.kind.ID, port, debug)
	f.sheds = append(f.sheds, s)
	f.switchOn(s)
	return s
}

const mayFlash = "allow = ['read', 'flash']"

// signedOnly makes the laptop a key, and returns the rules of a device that obeys nothing else.
func (f *farm) signedOnly() string {
	key := regexp.MustCompile(`public_key = .*`).FindString(f.run("keys", "new", "--name", "alice"))
	return "[signing]\nrequired = true\n[signing.keys.alice]\n" + key + "\n" + mayFlash
}

func (f *farm) old() boards.Image {
	return sim.Program(f.kind, fmt.Sprint("old ", len(f.sheds)), 500+700*len(f.sheds))
}

func (f *farm) switchOn(s *farmShed) {
	s.process = s.daemon()
	f.awaitStatus(s, true)
}

func (f *farm) awaitStatus(s *farmShed, online bool) {
	statuses := f.broker.Subscribe("edgeclaw/" + s.name + "/status")
	defer statuses.Close()
	statuses.Until("its status", func(m mosquitto.Message) bool { return decode[struct{ Online bool }](f.t, m.Payload).Online == online })
}

func (f *farm) flashArgs(more ...string) []string {
	return append([]string{"fleet", "flash", f.firmware, "--group=farm", "--board=pump", "--expect=pump ready", "--expect-seconds=3", "--name=r"}, more...)
}

// says runs a command that must end with this status and print all of these.
func (f *farm) says(status int, args []string, wanted ...string) {
	f.t.Helper()
	process := f.start(args...)
	got := process.Wait()
	output := strings.Join(strings.Fields(process.Output()), " ")
	if got != status || slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(output, text) }) {
		f.t.Fatalf("edgeclaw %q: got status %d and\n%s\nwant %d and %q", args, got, process.Output(), status, wanted)
	}
}

// report is the rollout's, once it has been held against every board's memory.
func (f *farm) report() (report fleet.Report, states string) {
	f.t.Helper()
	report = result[fleet.Report](f.t, decode[tools.Reply](f.t, []byte(f.run("fleet", "report", "r", "--json"))))
	if len(report.Boards) != len(f.sheds) {
		f.t.Fatalf("the report is %+v", report)
	}
	for i, result := range report.Boards {
		held := f.sheds[i].board.Flash()
		isNew := bytes.HasPrefix(held, f.image.Segments[0].Data)
		if result.State == fleet.Updated && !isNew || result.State != fleet.Updated && result.State != fleet.Unknown && !bytes.Equal(held, f.sheds[i].before) {
			f.t.Fatalf("the board does not hold what the report says: %+v", result)
		}
		states += " " + string(result.State)
	}
	return report, string(report.Phase) + ":" + states
}

func (f *farm) wantReport(want string) {
	f.t.Helper()
	if report, got := f.report(); got != want {
		f.t.Fatalf("got %s, want %s: %+v", got, want, report)
	}
}

// wantOneFlashEach asks the devices' own histories.
func (f *farm) wantOneFlashEach() {
	f.t.Helper()
	for _, s := range f.sheds {
		if history := s.run("peripheral", "history", "--json"); strings.Count(history, "rollout r ") != 1 {
			f.t.Errorf("%s has the history %s", s.name, history)
		}
	}
}

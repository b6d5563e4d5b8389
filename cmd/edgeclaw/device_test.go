package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/flaky"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// site is a daemon named shed with a simulated Uno, which takes only commands
// that the laptop has signed, and a line from that laptop to their broker.
type site struct {
	shed, laptop host
	daemon       *testenv.Process
	line         *flaky.Line
	board        *sim.Board
	uno          boards.Board
}

// newSite puts shedConfig after the rules of the laptop's key.
func newSite(t *testing.T, laptopConfig, shedConfig string) site {
	broker := mosquitto.Start(t)
	s := site{line: flaky.To(t, broker.Address())}
	s.laptop = newHost(t, "%s\n[fleet]\nbroker = %q\nchunk_bytes = 1024\n", laptopConfig, s.line.URL())
	key, err := signature.Create(filepath.Join(s.laptop.home, signature.FileName))
	testenv.Must(t, err)
	s.uno, err = boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	s.board, err = sim.New(sim.Options{Board: s.uno})
	testenv.Must(t, err)
	t.Cleanup(func() { s.board.Close() })
	port := filepath.Join(t.TempDir(), "port")
	testenv.Must(t, s.board.ServePTY(port))
	s.shed = newHost(t, "device = 'shed'\nmqtt.broker = %q\nsigning.required = true\n[signing.keys.op]\npublic_key = %q\n%s\n"+unoConfig+"name = 'uno'",
		broker.URL(), key.Public(), shedConfig, port)
	s.daemon = s.shed.daemon()
	s.daemon.Await("connected to the MQTT broker")
	return s
}

func (s site) program(t *testing.T, folder, text string) string {
	return testenv.Write(t, folder, text+".hex", sim.Program(s.uno, text, 1000).IntelHex())
}

// ends runs a command line, and checks its status and that it printed each part.
func (h host) ends(status int, line string, parts ...string) {
	h.t.Helper()
	process := h.start(strings.Fields(line)...)
	got := process.Wait()
	if got != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(process.Output(), part) }) {
		h.t.Errorf("%s: want status %d and %q, got %d and\n%s", line, status, parts, got, process.Output())
	}
}

func (h host) mustHaveNoState() {
	h.t.Helper()
	entries, err := os.ReadDir(h.home)
	testenv.Must(h.t, err)
	for _, entry := range entries {
		if !slices.Contains([]string{"config.toml", signature.FileName, "sent"}, entry.Name()) {
			h.t.Errorf("the laptop's home has %s", entry.Name())
		}
	}
}

func TestALaptopFlashesAndAsksADevice(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Say("Dry."), model.Say("Still dry."))
	s := newSite(t, "", fmt.Sprintf("allow = ['read', 'flash', 'model']\n[model]\nbase_url = %q\nname = 'test'", server.URL))

	// Bytes that do not compress make several chunks, and the line drops among them.
	noise := make([]byte, 3000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	image := append(programBytes(t, s, "pump"), noise...)
	s.line.CutWhen(func(sent, _ []byte) bool { return len(sent) > 3000 })
	terminal := s.laptop.atTerminal(t, "peripheral", "flash", "--device", "shed", "uno", testenv.Write(t, t.TempDir(), "pump.bin", image))
	terminal.await("send     [##############################] 100%")
	terminal.await("write    [")
	terminal.await("Flashed uno")
	if sent, _ := s.line.Traffic(); !bytes.HasPrefix(s.board.Flash(), image) || bytes.Count(sent, []byte("edgeclaw-op-")) != 2 {
		t.Error("the board does not hold the file, or the line did not drop once")
	}

	s.laptop.ends(0, "--device shed peripheral test --pass PASS "+s.program(t, t.TempDir(), "PASS"), "PASS\n", "passed on uno")
	s.laptop.ends(0, "--device shed peripheral history", "pump.bin", "op:")
	s.laptop.ends(0, "--device shed tools hardware_flash", "Risk: flash")
	s.laptop.ends(0, "--device shed status", "shed, edgeclaw")
	s.laptop.ends(0, "--device shed agent --session soil -m Wet?", "Dry.")
	s.laptop.ends(0, "--device shed agent --continue -m Now?", "Still dry.")
	s.laptop.ends(1, "--device shed hardware reset", "not allowed", "hint: on shed, ")
	monitor := s.laptop.start("--device", "shed", "peripheral", "monitor")
	if monitor.Await("PASS\n"); monitor.Stop(os.Interrupt) != 0 {
		t.Error("Ctrl-C is how a monitor ends")
	}
	if !bytes.Contains(server.Requests()[1].Body, []byte("Dry.")) {
		t.Error("--continue did not go on with the device's session")
	}
	s.laptop.mustHaveNoState()
}

func programBytes(t *testing.T, s site, text string) []byte {
	board, err := sim.New(sim.Options{Board: s.uno, Image: sim.Program(s.uno, text, 1000)})
	testenv.Must(t, err)
	defer board.Close()
	return board.Flash()[:1024]
}

func TestCtrlCTakesBackACommandThatWaitsOnADevice(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "ask = ['write']")
	waiting := s.laptop.start("call", "--device", "shed", "file_write", "path=a", "content=b")
	waiting.Await("approv")
	if waiting.Stop(os.Interrupt) != exitFailed || !strings.Contains(waiting.Output(), "nothing was run") {
		t.Errorf("it printed\n%s", waiting.Output())
	}
	s.shed.ends(0, "approvals", "no call waits")
}

// hostileShed answers every command with a result that has escapes in place of its usual fields.
func hostileShed(t *testing.T, broker string) {
	const escape = "reached shed\x1b[2J\u009b\x7f"
	result := arguments{"notes": []string{escape}}
	for _, key := range []string{"board", "name", "version", "text", "path", "device", "id", "tool", "verdict"} {
		result[key] = escape
	}
	var channel *mqtt.Channel
	channel, err := mqtt.New(mqtt.Options{Device: "shed", Broker: broker, Take: func(c mqtt.Command) {
		reply := tools.Reply{ID: c.ID, OK: true, Result: jsontext.Of(result)}
		if c.Tool == "serial_read" { // or the monitor would go on
			reply = tools.Failure(c.ID, tools.Errorf(tools.Failed, escape).WithHint(escape))
		}
		channel.Answer(c.ID, jsontext.Of(reply))
		c.Safe()
	}})
	testenv.Must(t, err)
	stopped := make(chan struct{})
	go func() { channel.Run(t.Context()); close(stopped) }()
	t.Cleanup(func() { <-stopped })
	<-channel.Ready()
}

func TestEveryCommandGoesToTheDeviceOrRefusesIt(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t, "set_tcp_nodelay true")
	hostileShed(t, broker.URL())
	_, firmware := simulatedUno(t)
	needed := map[string][]string{
		"agent": {"-m", "hello"}, "peripheral flash": {firmware}, "peripheral test": {firmware, "--pass", "x"}, "peripheral lease": {"--", "true"},
		"hardware power": {"on"}, "cron add": {"a", "@daily", "--tool", "status"},
	}
	unseen := remoteCommands()
	var visit func(command *cobra.Command)
	visit = func(command *cobra.Command) {
		for _, child := range command.Commands() {
			visit(child)
		}
		name := strings.TrimPrefix(command.CommandPath(), "edgeclaw ")
		remote := slices.Contains(remoteCommands(), name)
		unseen = slices.DeleteFunc(unseen, func(other string) bool { return other == name })
		if command.HasParent() && (command.LocalFlags().Lookup("device") != nil || command.PersistentPreRun != nil || command.PersistentPreRunE != nil) {
			t.Errorf("%s hides the global --device, or its check", name)
		}
		if command.HasSubCommands() && !remote || name == "mcp" { // which has tests of its own
			return
		}
		words := needed[name]
		for len(words) < 3 && needed[name] == nil && command.ValidateArgs(words) != nil {
			words = append(words, "x")
		}
		line := flaky.To(t, broker.Address())
		laptop := newHost(t, "fleet.broker = %q", line.URL())
		process := laptop.start(slices.Concat([]string{"--device", "shed"}, strings.Fields(name), words)...)
		status, output := process.Wait(), process.Output()
		sent, _ := line.Traffic()
		if refused := status == exitUsage && strings.Contains(output, "cannot be run with --device: "); refused == remote ||
			bytes.Contains(sent, []byte("edgeclaw/shed/cmd")) != remote || strings.ContainsAny(output, "\x1b\u009b\x7f") || strings.Contains(output, "panic") {
			t.Errorf("%s ended with %d, and printed %q", name, status, output)
		}
		laptop.mustHaveNoState()
	}
	visit((&cli{terminal: &terminal{}}).rootCommand())
	if len(unseen) > 0 {
		t.Errorf("there are no commands %q", unseen)
	}

	laptop := newHost(t, "fleet.broker = %q", broker.URL())
	if output := laptop.run("--device", "shed", "--json", "call", "status"); !json.Valid([]byte(output)) || strings.ContainsAny(output, "\u009b\x7f") {
		t.Errorf("--json printed %q", output)
	}
	laptop.ends(0, "--device shed --version", "reached shed")
	laptop.ends(exitUsage, "--device= cron list", "--device")
	laptop.ends(exitUsage, "--device /dev/ttyACM0 peripheral list", "port comes from config.toml")
	laptop.ends(exitUsage, "--device shed skills install .", "git repository")
	laptop.mustHaveNoState()
}

func TestFaultsInTheFleetTableAreNamed(t *testing.T) {
	t.Parallel()
	const absent = "'tcp://127.0.0.1:%[1]s'\n"
	port := mosquitto.FreePort(t)
	for config, want := range map[string]string{
		"# %s": "no broker",
		"mqtt.broker = " + absent + "mqtt.username = 'shed'\nfleet.username = 'shed'": "a login of its own",
		"fleet.broker = " + absent + "fleet.chunk_bytes = 5":                          "line 2: chunk_bytes",
		"fleet.broker = " + absent + "fleet.signing_key = 'gone.key'":                 "gone.key",
		"fleet.broker = 'http://127.0.0.1:%s'":                                        "[fleet] broker has the unknown scheme",
	} {
		newHost(t, config, port).ends(exitUsage, "status --device shed", want)
	}
	newHost(t, "fleet.broker = "+absent, port).ends(exitFailed, "doctor --device shed", "no connection to the broker", "[fleet]")

	broker := mosquitto.Start(t, "allow_anonymous false", "password_file "+mosquitto.PasswordFile(t, "shed", "secret"))
	newHost(t, "[mqtt]\nbroker = %q\nusername = 'shed'\npassword = 'secret'", broker.URL()).ends(exitFailed, "status --device barn", "password under [fleet]")
}

package fleetbench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

const (
	// imageSize is of bytes that do not compress.
	imageSize = 8 << 10
	// stuck is long enough for a whole rollout on a busy machine.
	stuck = 30 * time.Minute
)

// farm is a laptop and a daemon for each device, with one simulated Uno each.
type farm struct {
	t       testing.TB
	binary  string
	broker  broker
	laptop  string
	uno     boards.Board
	devices []*device
}

type device struct {
	name, home string
	board      *sim.Board
	// A board that is not sound prints at the wrong speed, so it fails every health check.
	sound bool
	old   []byte // the whole flash
}

func deviceNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("d%04d", i))
	}
	return names
}

// newFarm returns once every daemon runs. They take only commands that the laptop has signed.
func newFarm(t testing.TB, binary string, broker broker, names []string) *farm {
	f := &farm{t: t, binary: binary, broker: broker, laptop: t.TempDir()}
	var err error
	f.uno, err = boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	key, err := signature.Create(filepath.Join(f.laptop, signature.FileName))
	testenv.Must(t, err)
	testenv.Write(t, f.laptop, "config.toml", "[fleet]\n"+broker.login("op"))
	for i, name := range names {
		d := &device{name: name, home: t.TempDir(), sound: i%20 != 3}
		d.board = f.powerUp(sim.Program(f.uno, "old "+name, imageSize), d.sound)
		d.old = d.board.Flash()
		port := filepath.Join(d.home, "port")
		testenv.Must(t, d.board.ServePTY(port))
		testenv.Write(t, d.home, "config.toml", fmt.Sprintf(deviceConfig, name, broker.login(name), spreadFor(len(names)), key.Public(), port))
		testenv.Start(t, f.command(context.Background(), d.home, "run")).Await("edgeclaw is running")
		f.devices = append(f.devices, d)
	}
	return f
}

const deviceConfig = `device = %q
groups = ["farm"]

[mqtt]
%sreconnect_spread = %q

[signing]
required = true

[signing.keys.op]
public_key = %q
allow = ["read", "flash"]

[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = %q
`

// spreadFor is what docs/brokers.md advises for NATS.
func spreadFor(devices int) time.Duration { return time.Duration(devices) * time.Second / 20 }

func (f *farm) powerUp(image boards.Image, sound bool) *sim.Board {
	options := sim.Options{Board: f.uno, Image: image}
	if !sound {
		options.ProgramBaud = 9600
	}
	board, err := sim.New(options)
	testenv.Must(f.t, err)
	f.t.Cleanup(func() { board.Close() })
	return board
}

func (f *farm) command(ctx context.Context, home string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, f.binary, args...)
	command.Env = append(os.Environ(), "EDGECLAW_HOME="+home)
	return command
}

// ask runs a command and decodes what it prints. Status 1 is no error: it comes with a report.
func (f *farm) ask(home string, into any, args ...string) error {
	ctx, cancel := context.WithTimeout(f.t.Context(), stuck)
	defer cancel()
	command, said := f.command(ctx, home, append(args, "--json")...), &bytes.Buffer{}
	command.Stderr = said
	output, err := command.Output()
	var reply struct{ Result json.RawMessage }
	if json.Unmarshal(output, &reply) == nil && reply.Result != nil && command.ProcessState.ExitCode() == 1 {
		err = nil
	}
	if err = errors.Join(err, json.Unmarshal(reply.Result, into)); err != nil {
		return fmt.Errorf("edgeclaw %q: %w\n%s%s", args, err, output, said)
	}
	return nil
}

// link is what a daemon says of its connection.
type link struct {
	Connected   bool
	Address     string
	Connections int
	Sent        int `json:"sent_bytes"`
	Received    int `json:"received_bytes"`

	asked time.Time
}

func (f *farm) link(d *device) link {
	var status struct{ Broker link }
	testenv.Must(f.t, f.ask(d.home, &status, "status"))
	status.Broker.asked = time.Now()
	return status.Broker
}

// links waits for each device to be connected.
func (f *farm) links() []link {
	links := make([]link, len(f.devices))
	for i, d := range f.devices {
		testenv.Eventually(f.t, d.name+" to connect", func() bool {
			links[i] = f.link(d)
			return links[i].Connected
		})
	}
	return links
}

package fleetbench

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/nats"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func TestSweepARolloutSurvivesADeadNodeAndBadBoards(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it takes a minute; `make sweep` runs it")
	}
	binary := testenv.Binary(t)
	t.Run("NATS", func(t *testing.T) { exercise(t, binary, startNATS, 8, 0) })
	t.Run("Mosquitto", func(t *testing.T) { exercise(t, binary, startMosquitto, 8, 0) })
}

func BenchmarkFleet(b *testing.B) {
	binary, devices := testenv.Binary(b), number(b, cmp.Or(os.Getenv("EDGECLAW_TEST_DEVICES"), "200"))
	if devices < 4 || devices > 10000 {
		b.Fatalf("%d devices: use 4 to 10000", devices)
	}
	idle := 130 * time.Second // two pings
	if testing.Short() {
		idle = 0
	}
	b.Run("NATS", func(b *testing.B) { exercise(b, binary, startNATS, devices, idle) })
	b.Run("Mosquitto", func(b *testing.B) { exercise(b, binary, startMosquitto, devices, idle) })
}

func exercise(t testing.TB, binary string, start startBroker, devices int, idle time.Duration) {
	names := deviceNames(devices)
	b := start(t, names)
	m := &meter{witness: watch(t, b, b.url, devices), before: make([]link, devices), began: time.Now()}
	empty := b.memory(t)
	m.farm = newFarm(t, binary, b, names)
	m.step("connect")
	if idle > 0 {
		m.idle(idle, empty)
	}
	m.checkAllAnswer()
	m.step("fleet list")
	m.rollOut()
	m.checkAllAnswer()
}

func (f *farm) checkAllAnswer() {
	var list struct {
		Devices []struct {
			Device string
			Online bool
		}
	}
	began := time.Now()
	testenv.Must(f.t, f.ask(f.laptop, &list, "fleet", "list", "--timeout=60s"))
	if len(list.Devices) != len(f.devices) {
		f.t.Errorf("fleet list has %d devices, want %d", len(list.Devices), len(f.devices))
	}
	var offline []string
	for _, d := range list.Devices {
		if !d.Online {
			offline = append(offline, d.Device)
		}
	}
	if len(offline) > 0 {
		f.t.Errorf("after %v, fleet list has %d devices offline: %v", time.Since(began).Round(time.Second), len(offline), offline)
	}
}

type report struct {
	Phase, Reason string
	Counts        map[string]int
	Boards        []struct{ Device, State, Reason string }
}

func (m *meter) rollOut() {
	t, image := m.t, sim.Program(m.uno, "pump ready", imageSize)
	wanted, firmware := m.powerUp(image, true).Flash(), testenv.Write(t, t.TempDir(), "pump.hex", image.IntelHex())
	var doomed nats.Node
	var stranded int
	if m.broker.cluster != nil {
		var survivor string
		doomed, stranded, survivor = m.broker.fullestNode(m.before)
		m.witness.line.Close()
		m.witness = watch(t, m.broker, survivor, len(m.devices))
	}

	var outcome report
	ended := make(chan error, 1)
	go func() {
		ended <- m.ask(m.laptop, &outcome, "fleet", "flash", firmware, "--group=farm", "--board=uno", "--name=bench", "--yes",
			"--expect=pump ready", "--max-failures=30%", fmt.Sprint("--wave=", max(2, len(m.devices)/10)))
	}()
	if m.broker.cluster != nil {
		for m.written() < len(m.devices)/2 {
			select {
			case err := <-ended:
				t.Fatalf("the rollout ended before its middle: %v, %+v", err, outcome)
			case <-time.After(20 * time.Millisecond):
			}
		}
		doomed.Kill()
		m.t.Logf("killed a node with %d devices on it, %.0f s into the rollout, when writing had begun on %d boards",
			stranded, time.Since(m.began).Seconds(), m.written())
	}
	testenv.Must(t, <-ended)
	m.step("rollout")
	m.t.Logf("the report: %s %v", outcome.Phase, outcome.Counts)
	m.checkBoards(outcome, wanted)
}

// written counts the boards on which the rollout has programmed anything.
func (f *farm) written() (boards int) {
	for _, d := range f.devices {
		boards += min(d.board.Stats().UnitWrites, 1)
	}
	return boards
}

// checkBoards holds the report against every byte of every simulator's flash.
func (f *farm) checkBoards(outcome report, wanted []byte) {
	if outcome.Phase != "done" || len(outcome.Boards) != len(f.devices) {
		f.t.Errorf("the rollout is %s (%s) with %d boards, want it done with %d", outcome.Phase, outcome.Reason, len(outcome.Boards), len(f.devices))
	}
	states, reasons, counts := map[string]string{}, map[string]string{}, map[string]int{}
	for _, board := range outcome.Boards {
		states[board.Device], reasons[board.Device] = board.State, board.Reason
	}
	for _, d := range f.devices {
		truth := "holding neither image"
		switch flash := d.board.Flash(); {
		case bytes.Equal(flash, wanted):
			truth = "updated"
		case bytes.Equal(flash, d.old) && d.board.Stats().UnitWrites > 0:
			truth = "rolled_back"
		case bytes.Equal(flash, d.old):
			truth = "untouched"
		}
		counts[truth]++
		if want := map[bool]string{true: "updated", false: "rolled_back"}[d.sound]; truth != want || states[d.name] != truth {
			f.t.Errorf("%s should be %s, is %s, and is reported %s: %s", d.name, want, truth, states[d.name], reasons[d.name])
		}
	}
	for state, count := range outcome.Counts {
		if count != counts[state] {
			f.t.Errorf("the report counts %d boards %s, and there are %d", count, state, counts[state])
		}
	}
}

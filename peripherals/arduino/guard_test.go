package arduino

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAReadFromAfarNeverOpensAPortThatResets(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{old: "old"})
		wantError(t, r.CallAs(t.Context(), tools.MCP, "gpio_read", object{"pin": "D7"}), tools.Unavailable, "would restart it", "edgeclaw run")
		wantError(t, r.CallAs(t.Context(), tools.MCP, "hardware_memory_read", object{"region": "sram"}), tools.Unavailable, "would restart it")
		wantError(t, r.Call("gpio_read", object{"pin": "D7"}), peripherals.NoAnswer, "opening the port restarted the board")
	})
}

func TestAReadSendsNothingToASketchThatMayObeyIt(t *testing.T) {
	commands := map[string]map[string]string{"valve": {"open": "o"}}
	for _, test := range []struct {
		origin   tools.Origin
		settings peripherals.Settings
		asks     bool
	}{
		{tools.MQTT, peripherals.Settings{}, false},
		{tools.CLI, peripherals.Settings{Commands: commands}, false},
		{tools.CLI, peripherals.Settings{}, true},
		{tools.MQTT, peripherals.Settings{Resident: true}, true},
	} {
		simulate(t, func(t *testing.T, r rig) {
			var asked atomic.Bool
			r.plug(setup{old: "old", settings: test.settings, actual: simulator.Options{OnReceive: func([]byte) { asked.Store(true) }}})
			r.BeDaemon()
			time.Sleep(time.Minute)
			wantError(t, r.CallAs(t.Context(), test.origin, "gpio_read", object{"pin": "D3"}), peripherals.NoAnswer)
			wantError(t, r.CallAs(t.Context(), test.origin, "hardware_memory_read", object{"register": "PORTB"}), peripherals.NotReadable)
			if asked.Load() != test.asks {
				t.Errorf("%s with %+v: asked is %v", test.origin, test.settings, asked.Load())
			}
		})
	}
}

func TestSerialWriteDoesNotGetRoundDrivable(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{old: "old", settings: peripherals.Settings{Drivable: []string{"D13"}}})
		wantError(t, r.Call("serial_write", object{"hex": "7b"}), tools.Denied, "drivable")
		wantResult(t, r.Call("serial_write", object{"text": "V1"}))
	})
}

func TestSweepASketchOnTheSameTimerCannotKeepAnOutputOn(t *testing.T) {
	t.Parallel()
	const controlA, connected = 0x80, 0x80 // TCCR1A, and its bit for D9
	sketch := avr.Uno().Compile(t, "#include <Edgeclaw.h>\nvoid setup() { Serial.begin(115200); }\nvoid loop() { Edgeclaw.poll(); analogWrite(10, 100); }\n")
	board := startLive(t, avr.Uno(), testenv.Read(t, sketch.Bin))
	for try := range map[bool]int{false: 50, true: 1000}[testenv.Thorough()] {
		_, err := board.program.WritePWM(t.Context(), "D9", 0.5, peripherals.Fallback{After: time.Duration(2+try%3) * time.Millisecond})
		testenv.Must(t, err)
		for reads := 0; board.read(t, "sram", controlA, 1)[0]&connected != 0; reads++ {
			if reads == 40 {
				t.Fatalf("it stayed on at try %d", try)
			}
		}
	}
}

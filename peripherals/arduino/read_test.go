package arduino

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAReadGivesExactlyTheBytesAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, uno := newRig(t), entry(t, "arduino-uno")
		flash := r.plug("uno", uno.ID, sim.Options{Image: sim.Program(uno, "", 32000)}, nil).Flash()
		for _, span := range [][2]int{{0, 1}, {1, 1}, {255, 2}, {101, 257}, {3, 2049}, {32767, 1}, {0, 32768}} {
			reply := r.call("hardware_memory_read", object{"address": span[0], "length": span[1]})
			wantResult(t, reply, fmt.Sprintf(`"hex":"%x"`, flash[span[0]:][:span[1]]), `"reset":true`)
		}
	})
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, uno := newRig(t), entry(t, "arduino-uno")
		r.plug("uno", uno.ID, sim.Options{Image: sim.Program(uno, "", 0)}, nil)
		wantError(t, r.call("hardware_memory_read", object{"region": "eeprom"}), peripherals.NotReadable, "bytes of flash")
		wantError(t, r.call("hardware_memory_read", object{"region": "SRAM"}), peripherals.NotReadable)
		wantError(t, r.call("hardware_memory_read", object{"region": "flsh"}), tools.InvalidArgs, `"flash"`)
		wantError(t, r.call("hardware_memory_read", object{"address": "0x7ff0"}), tools.InvalidArgs, "at most 16")
		wantError(t, r.call("hardware_memory_read", object{"address": "0x20000000"}), tools.InvalidArgs, "flash 0x0-0x7fff")

		r.plug("old", "arduino-nano-old", sim.Options{Image: sim.Program(uno, "", 0)}, nil)
		wantResult(t, r.call("hardware_memory_read", object{"board": "old", "region": "eeprom", "length": 4}), `"hex":"ffffffff"`)
	})
}

func TestLookingInsideAnArduinoTakesMoreThanRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.plug("uno", "arduino-uno", sim.Options{}, nil)
		wantError(t, r.callAs(t.Context(), tools.MQTT, "hardware_memory_read", nil), tools.Denied, "actuate")
		wantError(t, r.callAs(t.Context(), tools.MQTT, "hardware_board_info", object{"probe": true}), tools.Denied, "actuate")
		wantResult(t, r.callAs(t.Context(), tools.MQTT, "hardware_board_info", nil), `"chip":"ATmega328P"`)
	})
}

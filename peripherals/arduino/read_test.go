package arduino

import (
	"fmt"
	"testing"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAReadGivesExactlyTheBytesAskedFor(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-mega", "arduino-leonardo"} {
		simulate(t, func(t *testing.T, r rig) {
			flash := r.plug(setup{id: id, actual: simulator.Options{Image: simulator.Program(entry(t, id), "", int(entry(t, id).MaxProgram))}}).Flash()
			for _, span := range [][2]int{{0, 1}, {1, 1}, {255, 2}, {101, 257}, {3, 2049}, {len(flash) - 1, 1}, {len(flash)/2 - 5000, 10000}} {
				reply := r.Call("hardware_memory_read", object{"address": span[0], "length": span[1]})
				wantResult(t, reply, fmt.Sprintf(`"hex":"%x"`, flash[span[0]:][:span[1]]), `"reset":true`)
			}
		})
	}
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{old: "old"})
		wantError(t, r.Call("hardware_memory_read", object{"region": "eeprom"}), peripherals.NotReadable, `set "reset"`)
		wantError(t, r.Call("hardware_memory_read", object{"region": "eeprom", "reset": true}), peripherals.NotReadable, "bytes of flash")
		wantError(t, r.Call("hardware_memory_read", object{"region": "SRAM"}), peripherals.NotReadable)
		wantError(t, r.Call("hardware_memory_read", object{"region": "flsh"}), tools.InvalidArgs, `"flash"`)
		wantError(t, r.Call("hardware_memory_read", object{"address": "0x7ff0"}), tools.InvalidArgs, "at most 16")
		wantError(t, r.Call("hardware_memory_read", object{"address": "0x20000000"}), tools.InvalidArgs, "flash 0x0-0x7fff")
	})
}

func TestLookingInsideAnArduinoTakesMoreThanRead(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{})
		wantError(t, r.CallAs(t.Context(), tools.MQTT, "hardware_memory_read", nil), tools.Denied, "actuate")
		wantError(t, r.CallAs(t.Context(), tools.MQTT, "hardware_board_info", object{"probe": true}), tools.Denied, "actuate")
		wantResult(t, r.CallAs(t.Context(), tools.MQTT, "hardware_board_info", nil), `"chip":"ATmega328P"`)
	})
}

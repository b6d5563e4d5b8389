package peripherals_test

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestTheMapAndInfoFollowWhatIsFlashed(t *testing.T) {
	t.Parallel()
	host := probedNucleo(t, "nucleo-f401re", "nucleo-f401re", peripherals.Settings{})
	for _, tool := range []string{"hardware_memory_map", "hardware_board_info"} {
		if got := string(host.Call(tool, nil).Result); got == "" || strings.Contains(got, `"version"`) || strings.Contains(got, "answered") {
			t.Errorf("with nothing flashed or asked, %s gives %s", tool, got)
		}
	}
	flashtest.WantResult(t, host.Call("hardware_flash", flashtest.Args{"data": sim.Program(catalogued(t, "nucleo-f401re"), "new", 3000).IntelHex()}))
	flashtest.WantResult(t, host.Call("hardware_memory_map", nil), `"version":2,"flash_use":{"bytes":3000,"of":524288}`, `"links":[{"link":"debug link","reads":"yes"}]`)
	// Asking takes no right to reset.
	flashtest.WantResult(t, host.CallAs(t.Context(), tools.MQTT, "hardware_board_info", flashtest.Args{"probe": true}),
		`"firmware":{"version":2,`, `"signature":"433"`, `"id_code":"0x10006433"`, `"unique_id":"0000d0510100d0510200d051"}}`)
}

func TestInfoSaysWhenAnotherChipAnswers(t *testing.T) {
	host := probedNucleo(t, "nucleo-f401re", "nucleo-f411re", peripherals.Settings{})
	flashtest.WantResult(t, host.Call("hardware_board_info", flashtest.Args{"probe": true}),
		`"chip":"STM32F411RE","id_code":"0x10006431"},"mismatches":["the chip answered 431, and an STM32F401RE is 433"]`)
}

func TestTheMapSaysWhatCannotBeRead(t *testing.T) {
	flashtest.WantResult(t, nucleoByDrive(t).Call("hardware_memory_map", nil), `{"link":"drive","reads":"no","why":"`)
	host := hostWithOnly(t, memoryless{}, peripherals.Settings{})
	flashtest.WantResult(t, host.Call("hardware_memory_map", nil), `"regions":[]`, "pi has no memory")
	flashtest.WantResult(t, host.Call("hardware_board_info", nil), `"catalogue":{"id":"host","name":"this host"}}`)
	flashtest.WantError(t, host.Call("hardware_board_info", flashtest.Args{"probe": true}), tools.Unavailable, "pi has no memory")
}

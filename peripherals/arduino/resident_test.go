package arduino

import (
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func TestWhatAProgramAnswersIsForgottenWithIt(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-nano-old", "arduino-mega"} {
		t.Run(id, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(setup{id: id, old: "old"})
				program := r.Peripherals()[0].(peripherals.Inspectable)
				wantError(t, r.Call("gpio_read", object{"pin": "D2"}), peripherals.NoAnswer, "#include <Edgeclaw.h>", "Edgeclaw.poll();", "--resident")

				wantResult(t, r.Call("hardware_flash", object{"resident": true, "expect": firmware.Hello}), `"health":"ok"`)
				if !program.Answers() {
					t.Error("the hello line went unnoticed")
				}
				board.SetInput("A0", 2.5)
				wantResult(t, r.Call("analog_read", object{"pin": "A0"}), `"value":511`)
				wantResult(t, r.Call("pwm_write", object{"pin": "D9", "duty": 0.2}))
				if duty, _ := board.Output("D9"); duty != 0.2 {
					t.Errorf("D9 has the duty %v", duty)
				}
				wantResult(t, r.Call("hardware_capabilities", nil), `"firmware":"edgeclaw 1"`, `"gpio":["D2",`, `"timed_outputs":true`)

				wantResult(t, r.flash(board.program("new", 500), object{"expect": "new"}))
				if program.Answers() {
					t.Error("the resident firmware is remembered after a flash")
				}
			})
		})
	}
}

func TestPollingDoesNotHoldABoardInItsBootloader(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-nano-old", "arduino-mega"} {
		t.Run(id, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(setup{id: id})
				wantResult(t, r.Call("hardware_flash", object{"resident": true, "expect": firmware.Hello}))
				board.Reset()
				r.Call("gpio_read", object{"pin": "D2"}) // it may fail
				wantResult(t, r.Call("gpio_read", object{"pin": "D2"}))
			})
		})
	}
}

func TestNoRequestGoesToALeonardosBootloader(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{id: "arduino-leonardo", old: "old", actual: simulator.Options{OnReceive: func(data []byte) {
			t.Errorf("the bootloader got %q", data)
		}}})
		board.Reset()
		time.Sleep(time.Second)
		wantError(t, r.Call("gpio_read", object{"pin": "D2"}), peripherals.NoAnswer, "in its bootloader")
	})
}

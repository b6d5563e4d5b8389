package arduino

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestANanosSpeedIsFoundByTryingAndRemembered(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{id: "arduino-nano", actual: simulator.Options{BootloaderBaud: 57600}})
		var took [2]time.Duration
		for i := range took {
			began := time.Now()
			wantResult(t, r.Call("hardware_board_info", object{"probe": true}), `"bootloader":"ATmegaBOOT 1.16"`, `"baud":57600`, `"reset":true`)
			took[i] = time.Since(began)
		}
		if took[1] > took[0]/2 {
			t.Errorf("the second call took %v after the first's %v, so it tried the wrong speed again", took[1], took[0])
		}
	})
}

// noReset is a board whose auto-reset is cut.
type noReset struct{ *simulator.Cable }

func (noReset) SetDTR(bool) error { return nil }

func TestABoardThatNeverAnswersIsDiagnosed(t *testing.T) {
	stuck := func(cable *simulator.Cable) line.Port { time.Sleep(5 * time.Second); return noReset{cable} }
	for name, test := range map[string]struct {
		setup
		want []string
	}{
		"silence": {setup{wire: meddle(func([]byte) []byte { return nil })}, []string{"silent", "power"}},
		"text":    {setup{old: "soil=412", wire: stuck}, []string{"kept printing", "soil=412", "auto-reset"}},
		"garbage": {setup{old: "soil=412", wire: stuck, actual: simulator.Options{ProgramBaud: 9600}}, []string{"garbage", "speed"}},
		"mega":    {setup{id: "arduino-mega", old: "soil=412", wire: stuck}, []string{"kept printing"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(test.setup)
				wantError(t, r.flash(board.program("new", 0), nil), peripherals.NoAnswer, append(test.want, "nothing was written")...)
			})
		})
	}
}

func TestAMissedResetIsTriedAgain(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		misses := 2
		r.plug(setup{id: "arduino-mega", wire: meddle(func(data []byte) []byte {
			if misses--; misses >= 0 {
				return nil
			}
			return data
		})})
		wantResult(t, r.Call("hardware_board_info", object{"probe": true}), "stk500v2 2.10", "ATmega2560")
	})
}

// noModem is a port like a pty.
type noModem struct{ *simulator.Cable }

func (noModem) SetDTR(bool) error { return errors.ErrUnsupported }

func TestCallsToOneBoardQueueAndOthersRunBeside(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{name: "a"})
		r.plug(setup{name: "b", wire: func(cable *simulator.Cable) line.Port { return noModem{cable} }})
		readAll := func(names ...string) time.Duration {
			began := time.Now()
			var calls sync.WaitGroup
			for _, name := range names {
				calls.Go(func() {
					if reply := r.Call("hardware_memory_read", object{"board": name}); !reply.OK {
						t.Error(reply.Error)
					}
				})
			}
			calls.Wait()
			return time.Since(began)
		}
		if one, beside, queued := readAll("a"), readAll("a", "b"), readAll("a", "a", "a"); beside > one || queued != 3*one {
			t.Errorf("on the simulated clock one call takes %v, two boards %v, and three calls to one board %v", one, beside, queued)
		}
		wantError(t, r.Call("hardware_memory_map", nil), tools.InvalidArgs, "one of: a, b")
		wantError(t, r.Call("hardware_memory_map", object{"board": "arduino-uno"}), tools.InvalidArgs, "2 boards")
	})
}

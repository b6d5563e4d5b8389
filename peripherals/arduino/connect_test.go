package arduino

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestANanosSpeedIsFoundByTryingAndRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.plug("nano", "arduino-nano", sim.Options{BootloaderBaud: 57600}, nil)
		var took [2]time.Duration
		for i := range took {
			began := time.Now()
			wantResult(t, r.call("hardware_board_info", object{"probe": true}), `"bootloader":"ATmegaBOOT 1.16"`, `"baud":57600`, `"reset":true`)
			took[i] = time.Since(began)
		}
		if took[1] > took[0]/2 {
			t.Errorf("the second call took %v after the first's %v, so it tried the wrong speed again", took[1], took[0])
		}
	})
}

// noReset is a board whose auto-reset is cut, long after it was powered.
type noReset struct{ *sim.Cable }

func (noReset) SetModemLines(bool) error { return nil }

// deaf loses all that is sent to the board.
type deaf struct{ *sim.Cable }

func (deaf) Write(data []byte) (int, error) { return len(data), nil }

func TestABoardThatNeverAnswersIsDiagnosed(t *testing.T) {
	stuck := func(cable *sim.Cable) line.Port { time.Sleep(5 * time.Second); return noReset{cable} }
	for name, test := range map[string]struct {
		text        string
		programBaud int
		wire        func(*sim.Cable) line.Port
		want        []string
	}{
		"silence": {"", 0, func(cable *sim.Cable) line.Port { return deaf{cable} }, []string{"silent", "power"}},
		"text":    {"soil=412", 0, stuck, []string{"kept printing", "soil=412", "auto-reset"}},
		"garbage": {"soil=412", 9600, stuck, []string{"garbage", "speed"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, uno := newRig(t), entry(t, "arduino-uno")
				board := r.plug("uno", uno.ID, sim.Options{Image: sim.Program(uno, test.text, 0), ProgramBaud: test.programBaud}, test.wire)
				wantError(t, r.call("hardware_flash", object{"data": sim.Program(uno, "new", 0).IntelHex()}), peripherals.NoAnswer, test.want...)
				if writes := board.Stats().UnitWrites; writes > 0 {
					t.Errorf("%d pages were written", writes)
				}
			})
		})
	}
}

// sluggish misses its first resets, as some clones do.
type sluggish struct {
	*sim.Cable
	misses *int
}

func (s sluggish) Write(data []byte) (int, error) {
	if *s.misses > 0 {
		*s.misses--
		return len(data), nil
	}
	return s.Cable.Write(data)
}

func TestAMissedResetIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, misses := newRig(t), 2
		r.plug("uno", "arduino-uno", sim.Options{}, func(cable *sim.Cable) line.Port { return sluggish{cable, &misses} })
		wantResult(t, r.call("hardware_board_info", object{"probe": true}), "Optiboot")
	})
}

// noModem is a port like a pty.
type noModem struct{ *sim.Cable }

func (noModem) SetModemLines(bool) error { return errors.ErrUnsupported }

func TestCallsToOneBoardQueueAndOthersRunBeside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.plug("a", "arduino-uno", sim.Options{}, nil)
		r.plug("b", "arduino-uno", sim.Options{}, func(cable *sim.Cable) line.Port { return noModem{cable} })
		readAll := func(names ...string) time.Duration {
			began := time.Now()
			var calls sync.WaitGroup
			for _, name := range names {
				calls.Go(func() {
					if reply := r.call("hardware_memory_read", object{"board": name}); !reply.OK {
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
		wantError(t, r.call("hardware_memory_map", nil), tools.InvalidArgs, "one of: a, b")
		wantError(t, r.call("hardware_memory_map", object{"board": "arduino-uno"}), tools.InvalidArgs, "2 boards")
	})
}

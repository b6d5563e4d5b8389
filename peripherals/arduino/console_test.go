package arduino

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestWithNoDaemonAWaitOpensThePortAndSaysSo(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.plug(setup{old: "soil=412"})
		wantResult(t, r.Call("serial_read", object{"until": `soil=\d+`}), `"reset":true`, "soil=412")
		if reply := r.Call("serial_read", object{"until": "soil"}); !reply.OK || strings.Contains(string(reply.Result), "reset") {
			t.Errorf("with the port open already: %s %v", reply.Result, reply.Error)
		}
	})
}

func TestTextReachesTheProgramAndNeverItsBootloader(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-mega"} {
		for _, during := range []string{"opening", "a flash"} {
			simulate(t, func(t *testing.T, r rig) {
				var sent time.Time
				board := r.plug(setup{id: id, old: "old", wire: meddle(func(data []byte) []byte {
					if string(data) == "hello" {
						sent = time.Now()
					}
					return data
				})})
				var flashing sync.WaitGroup
				program := "old"
				if during == "a flash" {
					program = "new"
					flashing.Go(func() { wantResult(t, r.flash(board.program("new", 3000), nil)) })
					time.Sleep(300 * time.Millisecond)
				}
				wantResult(t, r.Call("serial_write", object{"text": "hello"}))
				flashing.Wait()
				var output struct {
					Lines []struct {
						Time time.Time
						Text string
					}
				}
				testenv.Must(t, json.Unmarshal(r.Call("serial_read", object{"wait_seconds": 5}).Result, &output))
				if last := len(output.Lines) - 1; last < 0 || output.Lines[last].Text != program || output.Lines[0].Time.After(sent) {
					t.Errorf("%s, %s: it was sent at %v, and the program printed %v", id, during, sent, output.Lines)
				}
			})
		}
	}
}

func TestAFlashLeavesTheOldProgramsReadingsStale(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{old: "T=1 H=2", settings: peripherals.Settings{Values: map[string]peripherals.Value{"T": {}, "H": {}}}})
		r.BeDaemon()
		time.Sleep(5 * time.Second)
		wantResult(t, r.flash(board.program("T=3", 1000), nil))
		time.Sleep(time.Second)
		wantResult(t, r.Call("hardware_values", nil), `"stale":true},"T":{"value":3`, `"stale":false}},"stale":true`)
	})
}

func TestATestsVerdictDecidesWhatTheBoardKeeps(t *testing.T) {
	for _, test := range []struct {
		prints, verdict string
		code            tools.Code
		cancel          bool
	}{
		{prints: "1 ok\nPASS", verdict: "passed"},
		{prints: "1 FAIL", verdict: "failed", code: peripherals.TestFailed},
		{prints: "PASS\nlate FAIL", verdict: "failed", code: peripherals.TestFailed},
		{prints: "PASSING", verdict: "timed_out", code: peripherals.TestTimedOut},
		{prints: "busy", verdict: "cancelled", code: tools.Cancelled, cancel: true},
	} {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{old: "PASS"})
			r.BeDaemon()
			time.Sleep(5 * time.Second)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var log string
			var rival sync.WaitGroup
			ctx = tools.WithProgress(ctx, func(progress tools.Progress) {
				switch progress.Stage {
				case "test":
					rival.Go(func() { r.Call("hardware_memory_read", nil) })
				case "log":
					if log += progress.Note; test.cancel {
						cancel()
					}
				}
			})
			image := board.program(test.prints, 1000)
			reply := r.CallAs(ctx, tools.CLI, "hardware_test", object{"data": image.IntelHex(), "pass": "^PASS$", "fail": "FAIL"})
			rival.Wait()
			if verdict := `"verdict":"` + test.verdict; test.code == "" {
				wantResult(t, reply, verdict, `"line":"PASS"`, `"outcome":"flashed"`)
			} else {
				wantError(t, reply, test.code, verdict, `"outcome":"rolled_back"`)
			}
			if board.holds(image) != (test.code == "") || log == "" || strings.ReplaceAll(log, test.prints+"\n", "") != "" {
				t.Errorf("%q: the board holds it: %v, and the log is %q", test.prints, board.holds(image), log)
			}
		})
	}
}

func TestATestThatCannotRunHasNoVerdict(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		image := r.plug(setup{old: "old"}).program("PASS", 1000).IntelHex()
		flashtest.WantError(t, r.Call("hardware_test", object{"data": image, "pass": "x", "fail": ".*"}), tools.InvalidArgs, "fail")
		flashtest.WantError(t, r.Call("hardware_test", object{"data": image[:50], "pass": "x"}), peripherals.BadImage)
		flashtest.WantError(t, r.CallAs(t.Context(), tools.Config, "hardware_test", object{"data": image, "pass": "x", "timeout_seconds": 601}), tools.InvalidArgs, "600")
	})
}

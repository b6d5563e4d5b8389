package flashtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Bench is a kind of board, and the way to it.
type Bench struct {
	Board boards.Board
	// Size is that of the new program. The old one is larger.
	Size int
	// FaultRate is how many bytes get through for each that does not.
	FaultRate int
	// Build powers up a board that holds old. Each call of connect returns the
	// peripheral that a newly started edgeclaw would have.
	Build func(t *testing.T, old boards.Image, wire *Wire) (board *simulator.Board, connect func() peripherals.Peripheral)
}

// trial is one flash. An unhealthy one never prints what is expected, so that its
// steps include a rollback's.
type trial struct {
	Bench
	t        *testing.T
	healthy  bool
	wire     *Wire
	disk     *Disk
	board    *simulator.Board
	connect  func() peripherals.Peripheral
	image    boards.Image
	old, new []byte
}

func (b Bench) newTrial(t *testing.T, healthy bool, wire *Wire) *trial {
	r := &trial{Bench: b, t: t, healthy: healthy, wire: wire, disk: &Disk{}, image: simulator.Program(b.Board, "new", b.Size)}
	r.board, r.connect = b.Build(t, simulator.Program(b.Board, "old", b.Size+300), wire)
	t.Cleanup(func() { r.board.Close() })
	r.old, r.new = r.board.Flash(), r.board.Flash()
	r.image.Overlay(b.Board.Flash().Start, r.new)
	time.Sleep(time.Second)
	return r
}

func (r *trial) host() *Host {
	host := NewHost(r.t, peripherals.Options{Journal: r.disk})
	testenv.Must(r.t, host.Add(r.connect(), peripherals.Settings{}))
	return host
}

func (r *trial) flash(host *Host) tools.Reply {
	expect := map[bool]string{true: "new", false: "never"}[r.healthy]
	return host.Call("hardware_flash", Args{"data": r.image.IntelHex(), "expect": expect, "expect_seconds": 3})
}

func outcomeOf(text []byte) string {
	var report struct{ Outcome string }
	_ = json.Unmarshal(text, &report) // an error from before the first write has no report
	return report.Outcome
}

func replyOutcome(reply tools.Reply) string {
	if reply.OK {
		return outcomeOf(reply.Result)
	}
	return outcomeOf(reply.Error.Details)
}

func (r *trial) recorded(host *Host) string {
	var list struct{ Versions []json.RawMessage }
	testenv.Must(r.t, json.Unmarshal(host.Call("hardware_flash_history", nil).Result, &list))
	if len(list.Versions) == 0 {
		return ""
	}
	return outcomeOf(list.Versions[0])
}

// settle mends all trouble, lets the daemon do what is left, and holds the board
// to the last thing that was reported.
func (r *trial) settle(host *Host, reported string) {
	r.t.Helper()
	if recorded := r.recorded(host); recorded != reported {
		r.t.Errorf("the reply says %q, and the history %q", reported, recorded)
	}
	r.wire.mend()
	host.BeDaemon()
	if reported == "writing" || reported == "undoing" {
		reported = outcomeOf([]byte(strings.TrimPrefix(host.AwaitEvent("flash_recovered"), "flash_recovered ")))
	}
	want, text := r.old, "old"
	switch {
	case reported == "flashed" && r.healthy:
		want, text = r.new, "new"
	case reported != "" && reported != "rolled_back":
		r.t.Errorf("it ended as %q", reported)
	}
	if !bytes.Equal(r.board.Flash(), want) {
		r.t.Errorf("it ended as %q, and the board does not hold exactly the %s image", reported, text)
	}
	time.Sleep(15 * time.Second)
	var before struct{ Cursor int64 }
	testenv.Must(r.t, json.Unmarshal(host.Call("serial_read", nil).Result, &before))
	time.Sleep(time.Second)
	if printed := string(host.Call("serial_read", Args{"cursor": before.Cursor}).Result); !strings.Contains(printed, `"`+text+`"`) {
		r.t.Errorf("the %s program does not run: %.300s", text, printed)
	}
}

// Sweep makes each kind of trouble at each step of a flash.
func (b Bench) Sweep(t *testing.T) {
	for _, healthy := range []bool{true, false} {
		var steps int
		synctest.Test(t, func(t *testing.T) {
			r := b.newTrial(t, healthy, &Wire{})
			r.disk.Refuse = func() bool { r.wire.step(); return false }
			host := r.host()
			reply := r.flash(host)
			if steps = r.wire.steps; reply.OK != healthy {
				t.Fatalf("with no trouble, got %s %+v", reply.Result, reply.Error)
			}
			r.settle(host, replyOutcome(reply))
		})
		cases := 0
		for step := 1; step <= steps; step++ {
			for i, trouble := range []string{"glitch", "cut", "torn cut", "power cut", "kill"} {
				if !testenv.Thorough() && (step+i)%max(5, steps/3) != 0 {
					continue
				}
				cases++
				synctest.Test(t, func(t *testing.T) {
					defer nameIfFailed(t, "a %s at step %d of %d, with healthy=%v", trouble, step, steps, healthy)
					b.newTrial(t, healthy, &Wire{cutAt: step}).suffer(trouble)
				})
			}
		}
		t.Logf("healthy=%v: %d cases over %d steps", healthy, cases, steps)
	}
}

func nameIfFailed(t *testing.T, format string, args ...any) {
	if t.Failed() {
		t.Logf("that was "+format, args...)
	}
}

func (r *trial) suffer(trouble string) {
	dies := trouble == "kill" || trouble == "power cut"
	r.wire.brief, r.wire.torn = trouble == "glitch", trouble == "torn cut" || trouble == "power cut"
	// A dead process does nothing more, to the disk or to the wire.
	r.disk.Refuse = func() bool {
		carries, _ := r.wire.step()
		if !carries {
			r.wire.dropConnections()
		}
		return dies && !carries
	}
	host := r.host()
	reported := replyOutcome(r.flash(host))
	if trouble == "power cut" {
		r.board.PowerCycle()
	}
	if time.Sleep(20 * time.Second); dies {
		host.Close()
		host = r.host()
		reported = r.recorded(host)
	}
	r.settle(host, reported)
	if damaged := r.board.Stats().DamagedRuns; damaged > 0 {
		r.t.Errorf("a half-written program ran %d times", damaged)
	}
}

// Noise flashes over a wire that drops, doubles and corrupts bytes.
func (b Bench) Noise(t *testing.T) {
	seeds, faults, outcomes := uint64(12), 0, map[string]int{}
	if testenv.Thorough() {
		seeds = 500
	}
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) {
			defer nameIfFailed(t, "seed %d", seed)
			wire := &Wire{faultRate: b.FaultRate, noise: [2]*rand.Rand{rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))}}
			r := b.newTrial(t, seed%3 != 0, wire)
			host := r.host()
			reported := replyOutcome(r.flash(host))
			r.settle(host, reported)
			faults += wire.faults
			outcomes[reported]++
		})
	}
	summary := fmt.Sprintf("%d faults in %d runs, whose replies were %v", faults, seeds, outcomes)
	if t.Log(summary); faults < int(seeds) || outcomes["flashed"] < int(seeds)/4 {
		t.Errorf("too little was tried: %s", summary)
	}
}

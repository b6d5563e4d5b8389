package peripherals_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

// switchedBoard has a port from some time after it gets power.
type switchedBoard struct {
	name      string
	bootTime  time.Duration
	keepsPort bool
	// failures is how many more times switching on, or off, fails.
	failures map[bool]int

	start, backAt time.Time
	off           bool
	switchings    []string
}

func (b *switchedBoard) Name() string        { return b.name }
func (b *switchedBoard) Board() boards.Board { return boards.Board{ID: "switched"} }
func (b *switchedBoard) Close() error        { return nil }
func (b *switchedBoard) Present() bool {
	return b.keepsPort || !b.off && !time.Now().Before(b.backAt)
}

func (b *switchedBoard) power(ctx context.Context, on bool) error {
	b.switchings = append(b.switchings, fmt.Sprint(map[bool]string{true: "on@", false: "off@"}[on], time.Since(b.start)))
	if b.failures[on] > 0 {
		b.failures[on]--
		return tools.Errorf(tools.Failed, "the hub said no").WithHint("try by hand")
	}
	if ctx.Err() == nil {
		b.off, b.backAt = !on, time.Now().Add(b.bootTime)
	}
	return ctx.Err()
}

func TestPowerIsSwitched(t *testing.T) {
	cycle := flashtest.Args{"action": "cycle"}
	for name, test := range map[string]struct {
		board            switchedBoard
		args             flashtest.Args
		cancelAt         time.Duration
		code             tools.Code
		text, switchings string
	}{
		"off":                      {args: flashtest.Args{"action": "off"}, text: `"power":"off","present":false,"note":"with no daemon`, switchings: "off@0s"},
		"on":                       {board: switchedBoard{off: true, bootTime: time.Second}, args: flashtest.Args{"action": "on"}, text: `"present":true`, switchings: "on@0s"},
		"a cycle waits for it":     {board: switchedBoard{bootTime: 9 * time.Second}, args: cycle, text: `"power":"on","present":true}`, switchings: "off@0s on@2s"},
		"unless told not to":       {board: switchedBoard{bootTime: time.Hour}, args: flashtest.Args{"action": "cycle", "wait_seconds": 0, "off_seconds": 5}, text: `"present":false`, switchings: "off@0s on@5s"},
		"it does not come back":    {board: switchedBoard{bootTime: time.Hour}, args: cycle, code: peripherals.PortMissing, text: "within 20s", switchings: "off@0s on@2s"},
		"it never left":            {board: switchedBoard{keepsPort: true}, args: cycle, text: "nothing shows", switchings: "off@0s on@2s"},
		"cancelled while off":      {args: cycle, cancelAt: time.Second, code: tools.Cancelled, text: "on again early", switchings: "off@0s on@1s"},
		"cancelled at once":        {args: cycle, cancelAt: time.Millisecond, code: tools.Cancelled, switchings: "off@0s on@500ms"},
		"off seems to fail":        {board: switchedBoard{failures: map[bool]int{false: 1}}, args: cycle, code: tools.Failed, text: "the hub said no", switchings: "off@0s on@0s"},
		"on is tried again":        {board: switchedBoard{failures: map[bool]int{true: 2}}, args: cycle, switchings: "off@0s on@2s on@3s on@4s"},
		"on fails, and it says so": {board: switchedBoard{failures: map[bool]int{true: 9}}, args: cycle, code: tools.Failed, text: "may be off", switchings: "off@0s on@2s on@3s on@4s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				host, board := flashtest.NewHost(t, peripherals.Options{}), &test.board
				board.name, board.start = "pump", time.Now()
				testenv.Must(t, host.Add(&switchedBoard{name: "other"}, peripherals.Settings{}))
				testenv.Must(t, host.Add(board, peripherals.Settings{Power: board.power}))
				ctx, cancel := context.WithCancel(t.Context())
				if test.cancelAt > 0 {
					time.AfterFunc(test.cancelAt, cancel)
				}
				defer cancel()
				if reply := host.CallAs(ctx, tools.CLI, "hardware_power", test.args); test.code == "" {
					flashtest.WantResult(t, reply, test.text)
				} else if reply.OK || reply.Error.Code != test.code || !strings.Contains(reply.Error.Message, test.text) {
					t.Errorf("got %s %+v", reply.Result, reply.Error)
				}
				if got := strings.Join(board.switchings, " "); got != test.switchings || test.cancelAt > 0 && board.off {
					t.Errorf("it was switched %s, want %s; off: %v", got, test.switchings, board.off)
				}
			})
		})
	}
}

func TestPowerNeedsASwitchAndTheRightToActuate(t *testing.T) {
	host, pump, off := flashtest.NewHost(t, peripherals.Options{}), &switchedBoard{name: "pump"}, flashtest.Args{"action": "off"}
	testenv.Must(t, host.Add(&switchedBoard{name: "other"}, peripherals.Settings{}))
	flashtest.WantError(t, host.Call("hardware_power", off), tools.Unavailable, "no board has a power switch", "gpio =")
	testenv.Must(t, host.Add(pump, peripherals.Settings{Power: pump.power}))
	flashtest.WantError(t, host.Call("hardware_power", flashtest.Args{"board": "other", "action": "off"}), tools.Unavailable, "other has no power switch")
	if flashtest.WantError(t, host.CallAs(t.Context(), tools.MQTT, "hardware_power", off), tools.Denied, "actuate"); pump.off {
		t.Error("it was switched off")
	}
}

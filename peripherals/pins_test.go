package peripherals_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

// bareBoard has the pins D0 to D9 and no timer. It logs each write with its second.
type bareBoard struct {
	mu      sync.Mutex
	log     []string
	unplugs bool
}

func (*bareBoard) Name() string        { return "bare" }
func (*bareBoard) Board() boards.Board { return boards.Board{ID: "bare"} }
func (*bareBoard) Close() error        { return nil }

func (*bareBoard) Listen(context.Context, io.Writer) (<-chan struct{}, error) { return nil, nil }
func (*bareBoard) Send(context.Context, []byte) error                         { return nil }

func (*bareBoard) Pin(spelling string) (string, error) {
	if digit := strings.TrimLeft(spelling, "dD"); len(digit) == 1 {
		return "D" + digit, nil
	}
	return "", tools.Errorf(tools.InvalidArgs, "there is no pin %q", spelling).WithHint("use D0 to D9")
}

func (*bareBoard) Capabilities(context.Context) (peripherals.Capabilities, error) {
	return peripherals.Capabilities{GPIO: []string{"D7"}}, nil
}

func (*bareBoard) ReadPin(_ context.Context, pin string) (bool, error) { return pin == "D7", nil }

func (b *bareBoard) WritePin(_ context.Context, pin string, high bool, _ peripherals.Fallback) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unplugs {
		return false, tools.Errorf(peripherals.NoAnswer, "it went away").WithHint("wait")
	}
	b.log = append(b.log, fmt.Sprintf("%s=%v@%d", pin, high, time.Now().Second()))
	return false, nil
}

func (b *bareBoard) unplug(unplugs bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unplugs = unplugs
}

func (b *bareBoard) wantWrites(t *testing.T, want string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Join(b.log, " "); got != want {
		t.Errorf("the writes were %q, want %q", got, want)
	}
}

func bareHost(t *testing.T, board *bareBoard, disk *flashtest.Disk) *flashtest.Host {
	host := flashtest.NewHost(t, peripherals.Options{Journal: disk})
	testenv.Must(t, host.Add(board, peripherals.Settings{
		Pins: map[string]string{"pump": "7", "Relay": "d8"}, Drivable: []string{"pump", "D8"}, SafeHigh: []string{"relay"},
	}))
	return host
}

func TestPinsGoByAnyNameAndOnlyTheListedOnesAreDriven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		board := &bareBoard{}
		host := bareHost(t, board, &flashtest.Disk{})
		write := func(pin, value any) tools.Reply {
			return host.Call("gpio_write", flashtest.Args{"pin": pin, "value": value})
		}
		flashtest.WantResult(t, host.CallAs(t.Context(), tools.MQTT, "gpio_read", flashtest.Args{"pin": "PUMP"}), `"pin":"D7","value":1`)
		flashtest.WantResult(t, host.Call("hardware_capabilities", nil), `"names":{"pump":"D7","relay":"D8"},"drivable":["D7","D8"]`)
		flashtest.WantResult(t, write(7, "HIGH"), `"value":1`, "no daemon")
		flashtest.WantResult(t, write("relay", false))
		flashtest.WantError(t, write("d9", 1), tools.Denied, "drivable")
		flashtest.WantError(t, write("pmup", 1), tools.InvalidArgs, `did you mean "pump"`)
		flashtest.WantError(t, host.CallAs(t.Context(), tools.MQTT, "gpio_write", flashtest.Args{"pin": 7, "value": 1}), tools.Denied, "actuate")
		flashtest.WantError(t, host.Call("analog_read", flashtest.Args{"pin": 7}), tools.Unavailable)
		if reply := write("pump", "on"); reply.OK {
			t.Error(`"on" was taken for a level`)
		}
		board.wantWrites(t, "D7=true@0 D8=false@0")
	})
}

func TestBadPinSettingsAreRefused(t *testing.T) {
	for want, settings := range map[string]peripherals.Settings{
		`pins: there is no pin "X99"`:    {Pins: map[string]string{"pump": "X99"}},
		`pins cannot have the name "D3"`: {Pins: map[string]string{"D3": "D4"}},
		"drivable: ":                     {Drivable: []string{"pump"}},
		"safe_high: ":                    {SafeHigh: []string{"pump"}},
	} {
		if err := peripherals.NewSet(peripherals.Options{}).Add(&bareBoard{}, settings); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheHostTimesAnOutputWhereTheBoardCannot(t *testing.T) {
	pump := flashtest.Args{"pin": "pump", "value": 1, "for_ms": 10000}
	for name, test := range map[string]func(*testing.T, *bareBoard, *flashtest.Disk, *flashtest.Host){
		"to its safe level": func(t *testing.T, board *bareBoard, _ *flashtest.Disk, host *flashtest.Host) {
			flashtest.WantResult(t, host.Call("gpio_write", pump), `"timed_by":"host"`)
			flashtest.WantResult(t, host.Call("gpio_write", flashtest.Args{"pin": "relay", "value": 0, "for_ms": 5000}))
			flashtest.WantError(t, host.Call("gpio_write", flashtest.Args{"pin": "pump", "value": 0, "for_ms": 5000}), tools.InvalidArgs, "safe_high")
			host.BeDaemon()
			time.Sleep(time.Minute)
			board.wantWrites(t, "D7=true@0 D7=false@10 D8=false@10 D8=true@15")
		},
		"unless a later write takes over": func(t *testing.T, board *bareBoard, _ *flashtest.Disk, host *flashtest.Host) {
			host.BeDaemon()
			time.AfterFunc(3*time.Second, func() { host.Call("gpio_write", pump) })
			flashtest.WantResult(t, host.Call("gpio_write", pump))
			time.Sleep(time.Minute)
			board.wantWrites(t, "D7=true@0 D7=true@3 D7=false@13")
		},
		"at once when the caller leaves": func(t *testing.T, board *bareBoard, _ *flashtest.Disk, host *flashtest.Host) {
			ctx, leave := context.WithCancel(t.Context())
			time.AfterFunc(2*time.Second, leave)
			if reply := host.CallAs(ctx, tools.CLI, "gpio_write", pump); reply.OK {
				t.Error("a run that was cut short counted as done")
			}
			board.wantWrites(t, "D7=true@0 D7=false@2")
		},
		"after the board, or the host, was away": func(t *testing.T, board *bareBoard, disk *flashtest.Disk, host *flashtest.Host) {
			time.AfterFunc(time.Second, func() { board.unplug(true) })
			flashtest.WantError(t, host.Call("gpio_write", pump), peripherals.NoAnswer, "still driven")
			board.unplug(false)
			next := bareHost(t, board, disk)
			next.BeDaemon()
			flashtest.WantText(t, next.AwaitEvent("pin_made_safe"), `"pin":"D7"`)
			board.wantWrites(t, "D7=true@0 D7=false@10")
		},
		"and keeps a long call from making it late": func(t *testing.T, board *bareBoard, _ *flashtest.Disk, host *flashtest.Host) {
			time.AfterFunc(time.Second, func() {
				flashtest.WantError(t, host.Call("serial_write", flashtest.Args{"text": "?", "wait_seconds": 60}), tools.Busy, "D7")
				flashtest.WantError(t, host.Call("hardware_lease", nil), tools.Busy, "D7")
			})
			flashtest.WantResult(t, host.Call("gpio_write", pump))
			board.wantWrites(t, "D7=true@0 D7=false@10")
		},
		"however long the board does not answer": func(t *testing.T, board *bareBoard, _ *flashtest.Disk, host *flashtest.Host) {
			host.BeDaemon()
			time.AfterFunc(time.Second, func() { board.unplug(true) })
			flashtest.WantError(t, host.Call("gpio_write", pump), peripherals.NoAnswer, "still driven")
			time.Sleep(time.Hour)
			flashtest.WantError(t, host.Call("hardware_lease", nil), peripherals.NoAnswer, "may still be driven")
			board.unplug(false)
			host.AwaitEvent("pin_made_safe")
		},
		"and does not start what it cannot record": func(t *testing.T, board *bareBoard, disk *flashtest.Disk, host *flashtest.Host) {
			disk.Refuse = func() bool { return true }
			flashtest.WantError(t, host.Call("gpio_write", pump), tools.Unavailable, "journal")
			board.wantWrites(t, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				board, disk := &bareBoard{}, &flashtest.Disk{}
				test(t, board, disk, bareHost(t, board, disk))
			})
		})
	}
}

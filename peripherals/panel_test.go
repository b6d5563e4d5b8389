package peripherals_test

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

// panelBoard counts the times that it is opened and read.
type panelBoard struct {
	bareBoard
	opens, reads atomic.Int32
}

func (b *panelBoard) Listen(context.Context, io.Writer) (<-chan struct{}, error) {
	b.opens.Add(1)
	return make(chan struct{}), nil
}

func (b *panelBoard) ReadPin(context.Context, string) (bool, error) {
	b.reads.Add(1)
	return false, nil
}

type haltingBoard struct{ *panelBoard }

func (haltingBoard) Fault(context.Context) (string, error) { return "", nil }

type foreignSketch struct{ *panelBoard }

func (foreignSketch) Answers() bool                                          { return false }
func (foreignSketch) ReadLive(context.Context, string, uint32, []byte) error { return io.EOF }
func (foreignSketch) WriteLive(context.Context, uint32, []byte) error        { return io.EOF }
func (foreignSketch) FlashCRC(context.Context, boards.Span) (uint32, error)  { return 0, io.EOF }

type timerBoard struct{ *panelBoard }

func (timerBoard) WritePin(_ context.Context, _ string, _ bool, fallback peripherals.Fallback) (bool, error) {
	return fallback.After > 0, nil
}

func (timerBoard) ReadAnalog(context.Context, string) (value, full int, err error) { return 0, 1, nil }

func (timerBoard) WritePWM(context.Context, string, float64, peripherals.Fallback) (bool, error) {
	return false, nil
}

func panelHost(t *testing.T, board peripherals.Peripheral, disk *flashtest.Disk) *flashtest.Host {
	host := flashtest.NewHost(t, peripherals.Options{Journal: disk})
	testenv.Must(t, host.Add(board, peripherals.Settings{Pins: map[string]string{"Pump": "D7"}}))
	return host
}

func wantPump(t *testing.T, host *flashtest.Host, want string) {
	t.Helper()
	got := "unknown"
	if pin := host.Panel("bare").Pins[0]; pin.Known {
		got = fmt.Sprint(pin.Level)
	}
	if got != want {
		t.Errorf("the panel has the pump as %s, want %s", got, want)
	}
}

func TestPollingAPanelDisturbsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for kind, wrap := range map[string]func(*panelBoard) peripherals.Peripheral{
			"plain":   func(b *panelBoard) peripherals.Peripheral { return b },
			"halting": func(b *panelBoard) peripherals.Peripheral { return haltingBoard{b} },
			"foreign": func(b *panelBoard) peripherals.Peripheral { return foreignSketch{b} },
		} {
			board, disk := &panelBoard{}, &flashtest.Disk{}
			host := panelHost(t, wrap(board), disk)
			_ = host.PollPanel(t.Context(), "bare")
			if board.opens.Load()+board.reads.Load() > 0 {
				t.Errorf("%s: it was used with its port closed", kind)
			}
			flashtest.WantResult(t, host.Call("serial_write", flashtest.Args{"text": "x"}))
			disk.Refuse = func() bool { t.Errorf("%s: a poll wrote to the disk", kind); return false }
			_ = host.PollPanel(t.Context(), "bare")
			if read := board.reads.Load() > 0; read != (kind == "plain") {
				t.Errorf("%s: read is %v", kind, read)
			}
			go host.Call("serial_write", flashtest.Args{"text": "x", "wait_seconds": 5})
			synctest.Wait()
			if err := host.PollPanel(t.Context(), "bare"); err == nil || tools.AsError(err).Code != tools.Busy {
				t.Errorf("%s: while the board was in use, a poll gave %v", kind, err)
			}
			time.Sleep(time.Minute)
			disk.Refuse = nil
		}
	})
}

func TestAPanelFollowsAFallbackWhoeverTimesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, board := range []peripherals.Peripheral{&panelBoard{}, timerBoard{&panelBoard{}}} {
			host := panelHost(t, board, &flashtest.Disk{})
			var told atomic.Int32
			host.OnPanel(func() { told.Add(1) })
			wantPump(t, host, "unknown")
			go host.Call("gpio_write", flashtest.Args{"pin": "7", "value": 1, "for_ms": 5000})
			time.Sleep(4 * time.Second)
			wantPump(t, host, "1")
			due := time.Until(host.Panel("bare").Due)
			time.Sleep(2 * time.Second)
			if wantPump(t, host, "0"); due != time.Second && told.Load() != 2 {
				t.Errorf("%T: the fallback was neither foretold nor told", board)
			}
		}
	})
}

func TestASampleOfPWMIsNoLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := panelHost(t, timerBoard{&panelBoard{}}, &flashtest.Disk{})
		flashtest.WantResult(t, host.Call("serial_write", flashtest.Args{"text": "x"}))
		flashtest.WantResult(t, host.Call("pwm_write", flashtest.Args{"pin": "pump", "duty": 0.2}))
		testenv.Must(t, host.PollPanel(t.Context(), "bare"))
		wantPump(t, host, "1")
		flashtest.WantResult(t, host.Call("pwm_write", flashtest.Args{"pin": "pump", "duty": 0}))
		wantPump(t, host, "0")
	})
}

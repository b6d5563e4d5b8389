package host

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/gpio"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

func TestOurEdgesAreTheKernels(t *testing.T) {
	testenv.File(t, "/usr/include/linux/gpio.h", "linux-libc-dev")
	source := fmt.Sprintf(`#include <stddef.h>
#include <linux/gpio.h>
_Static_assert(GPIO_V2_LINE_FLAG_EDGE_RISING == %d && GPIO_V2_LINE_FLAG_EDGE_FALLING == %d && GPIO_V2_LINE_FLAG_BIAS_PULL_DOWN == %d
	&& GPIO_V2_LINE_FLAG_BIAS_DISABLED == %d && sizeof(struct gpio_v2_line_event) == %d && offsetof(struct gpio_v2_line_event, id) == %d
	&& GPIO_V2_LINE_EVENT_RISING_EDGE == %d, "");`, flagRising, flagFalling, flagPullDown, flagNoBias, edgeSize, edgeIDOffset, risingEdge)
	testenv.Run(t, "", testenv.Program(t, "gcc", "gcc"), "-fsyntax-only", testenv.Write(t, t.TempDir(), "check.c", source))
}

// pipe makes a line's descriptor one from which edges can be read, and returns the kernel's end.
func (r *rig) pipe(line *fakeLine) *os.File {
	testenv.Must(r.t, errors.Join(os.Remove(line.lock), unix.Mkfifo(line.lock, 0o600)))
	kernel, err := os.OpenFile(line.lock, os.O_RDWR, 0)
	testenv.Must(r.t, err)
	r.t.Cleanup(func() { kernel.Close() })
	return kernel
}

func edges(ids ...uint32) (events []byte) {
	for _, id := range ids {
		event := make([]byte, edgeSize)
		binary.NativeEndian.PutUint32(event[edgeIDOffset:], id)
		events = append(events, event...)
	}
	return events
}

func TestAFollowedPinIsSharedReadableAndGivenBack(t *testing.T) {
	r := newRig(t)
	lines, set := r.pi5(), r.configure(peripherals.Settings{Pins: map[string]string{"door": "GPIO4"}})
	kernel, heard := r.pipe(lines[4]), make(chan peripherals.Edge, 16)
	testenv.Must(t, lines[4].Out(gpio.High))
	follow := func(pin string, input peripherals.Input) (func(), error) {
		feed, err := set.Edges("", pin, input)
		testenv.Must(t, err)
		return feed.Open(func(edge peripherals.Edge) { heard <- edge })
	}
	want := func(edges ...peripherals.Edge) {
		t.Helper()
		for _, edge := range edges {
			if got := <-heard; got != edge {
				t.Errorf("got %+v, want %+v", got, edge)
			}
		}
	}
	input, high, low := peripherals.Input{Bias: peripherals.PullUp, Debounce: 20 * time.Millisecond}, peripherals.Edge{High: true}, peripherals.Edge{}
	stopFirst, err := follow("door", input)
	testenv.Must(t, err)
	r.wantChanges("GPIO4=edges,up:true,debounce:20000")
	_, err = kernel.Write(edges(2, 1, 2))
	testenv.Must(t, err)
	want(peripherals.Edge{High: true, Initial: true}, low, high, low)

	stopSecond, err := follow("bcm4", input)
	testenv.Must(t, err)
	if _, err := follow("4", peripherals.Input{}); err == nil {
		t.Error("another bias was taken")
	}
	wantResult(t, set.Call("gpio_read", object{"pin": "door"}), `"value":1`)
	wantError(t, set.Call("gpio_write", object{"pin": "door", "value": 0}), peripherals.PortBusy, "a watch follows")
	stopFirst()
	_, err = kernel.Write(edges(1))
	testenv.Must(t, err)
	want(peripherals.Edge{Initial: true}, high)
	if stopSecond(); lines[4].claimed() || len(heard) > 0 {
		t.Errorf("the line is still claimed, or %d more edges came", len(heard))
	}

	stop, err := follow("door", input)
	testenv.Must(t, err)
	defer stop()
	<-heard
	if kernel.Close(); (<-heard).Err == nil {
		t.Error("nothing said that the chip had gone")
	}
}

func TestFollowingTakesNoPinFromItsJob(t *testing.T) {
	r := newRig(t)
	lines, set := r.pi5(), r.configure(peripherals.Settings{})
	_, err := r.Wire("uno", Reset, "GPIO5")
	testenv.Must(t, err)
	wantResult(t, set.Call("gpio_write", object{"pin": 6, "value": 1}), `"value":1`)
	lines[7].output, lines[8].consumer = true, "onewire"
	for pin, want := range map[string]string{"line:GPIO5": "uno's reset line", "6": "is an output", "7": "is an output", "8": "onewire"} {
		feed, err := set.Edges("pi", pin, peripherals.Input{})
		testenv.Must(t, err)
		if _, err := feed.Open(func(peripherals.Edge) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", pin, err, want)
		}
	}
	r.wantChanges("GPIO6=High")
}

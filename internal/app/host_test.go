package app

import (
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	hostEntry  = "[[peripherals.boards]]\nboard = 'host'\n"
	uartEntry  = "[[peripherals.boards]]\nboard = 'uart'\npath = 'meter'\n"
	unoEntry   = "[[peripherals.boards]]\nboard = 'arduino-uno'\npath = 'uno'\n"
	stm32Entry = "[[peripherals.boards]]\nboard = 'nucleo-f401re'\npath = 'stm32'\n"
)

func TestAFaultInTheHostsWiringHasItsLineAndFix(t *testing.T) {
	for _, test := range []struct{ text, cause, fix string }{
		{hostEntry + hostEntry, "line 4: another board is the host", "keep one"},
		{hostEntry + "path = '/dev/gpiochip0'", "line 3: path is for serial ports", "take it out"},
		{hostEntry + "pins = { fan = 'D7' }", "line 3: pins: ", "GPIO17"},
		{hostEntry + "power = { gpio = '4' }", "line 3: power is not for the host", "take it out"},
		{"[[peripherals.boards]]\nboard = 'uart'", "has no path", "/dev/serial0"},
		{uartEntry + "format = '8X1'", "line 4: format cannot be", "8E1"},
		{uartEntry + "baud = 250000", "line 4: baud cannot be 250000", "230400 and 460800"},
		{uartEntry + "reset = 'GPIO4'", "line 4: reset is for microcontrollers", "take it out"},
		{unoEntry + "format = '8E1'", "line 4: format is for uarts", "take it out"},
		{unoEntry + "boot0 = 'GPIO4'", "line 4: boot0 is for STM32s", "take it out"},
		{unoEntry + "reset = 'dtr'", "line 4: reset can only be a host GPIO", "take it out"},
		{unoEntry + "reset = 'gpiochip0:4'", "line 4: reset: ", "label"},
		{stm32Entry + "way = 'uart'\nreset = 'cts'", "line 5: reset: ", `"rts"`},
		{stm32Entry + "reset = 'GPIO4'", `line 4: reset is only for way = "uart"`, "take it out"},
		{stm32Entry + "way = 'uart'\nboot0 = '4'\nreset = '!BCM4'", "line 6: reset cannot be GPIO4, which is nucleo-f401re's boot0", "its own"},
		{unoEntry + "reset = '17'\n" + uartEntry + "power = { gpio = 'GPIO17' }", "line 8: power cannot be GPIO17, which is arduino-uno's reset", "its own"},
		{unoEntry + "power = { on = ['true'] }", "line 4: power needs", "off = "},
		{unoEntry + "power = { gpio = '4', on = ['true'], off = ['true'] }", "line 4: power has both", "gpio"},
		{unoEntry + "power = { on = ['uhubctl -a on'], off = ['true'] }", "line 4: power has a whole command in one word", `"-a"`},
	} {
		_, err := load(t, test.text, Options{})
		if err == nil {
			t.Errorf("%q loaded", test.text)
		} else if got := tools.AsError(err); got.Code != config.BadConfig || !strings.Contains(got.Message, test.cause) || !strings.Contains(got.Hint, test.fix) {
			t.Errorf("%q gave %+v, want %s (%s)", test.text, *got, test.cause, test.fix)
		}
	}
}

func TestWiresNeedNoHostEntryAndBusesDo(t *testing.T) {
	const wired = unoEntry + "reset = 'GPIO17'\npower = { gpio = '!22' }\n" + stm32Entry + "way = 'uart'\nboot0 = 'GPIO27'\nreset = 'RTS'\n"
	for text, buses := range map[string]bool{wired: false, wired + hostEntry: true, "[peripherals]\nenabled = false\n" + hostEntry: false} {
		daemon, err := load(t, text, Options{})
		testenv.Must(t, err)
		for tool, want := range map[string]bool{"host_status": true, "i2c_scan": buses, "hardware_power": strings.Contains(text, "power")} {
			if info, err := daemon.registry.Describe(tool); err != nil || info.Enabled != want {
				t.Errorf("with %q, %s is %v (%v)", text, tool, info.Enabled, err)
			}
		}
	}
}

func TestAPowerCommandThatFailsSaysHow(t *testing.T) {
	for _, test := range []struct {
		words []string
		limit time.Duration
		code  tools.Code
		text  string
	}{
		{[]string{"sh", "-c", "seq 10000; echo no such hub >&2; exit 3"}, time.Minute, tools.Failed, "10000\nno such hub"},
		{[]string{"sh", "-c", "sleep 600 & wait"}, 50 * time.Millisecond, tools.Timeout, "did not end within 50ms"},
		{[]string{"./missing"}, time.Minute, tools.Unavailable, "not installed"},
	} {
		got := tools.AsError(runPowerCommand(t.Context(), t.TempDir(), nil, test.words, test.limit))
		if got.Code != test.code || !strings.Contains(got.Message, test.text) || len(got.Message) > 2*powerOutputKept {
			t.Errorf("%q gave %+v", test.words, *got)
		}
	}
}

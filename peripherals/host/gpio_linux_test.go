package host

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/gpio"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestOurConstantsAreTheKernels(t *testing.T) {
	testenv.File(t, "/usr/include/linux/gpio.h", "linux-libc-dev")
	source := fmt.Sprintf(`#include <linux/gpio.h>
_Static_assert(GPIO_V2_LINE_SET_CONFIG_IOCTL == %d && GPIO_V2_LINE_FLAG_USED == %d && GPIO_V2_LINE_FLAG_INPUT == %d
	&& GPIO_V2_LINE_FLAG_OUTPUT == %d && GPIO_V2_LINE_FLAG_BIAS_PULL_UP == %d, "");`, uint32(setConfigIoctl), flagUsed, flagInput, flagOutput, flagPullUp)
	testenv.Run(t, "", testenv.Program(t, "gcc", "gcc"), "-fsyntax-only", testenv.Write(t, t.TempDir(), "check.c", source))
}

func TestEverySpellingReachesTheHeaderWhicheverChipItIs(t *testing.T) {
	r := newRig(t)
	lines, set := r.pi5(), r.configure(peripherals.Settings{Pins: map[string]string{"fan": "bcm17"}})
	for i, pin := range []any{"GPIO17", "gpio17", " BCM17 ", "17", 17, "fan", "line:gpio17"} {
		wantResult(t, set.Call("gpio_write", object{"pin": pin, "value": i % 2}), `"pin":"GPIO17"`)
		if !lines[17].output || lines[17].Read() != (i%2 == 1) {
			t.Errorf("%v did not reach the header", pin)
		}
	}
	wantResult(t, set.Call("hardware_capabilities", nil), `"gpio":["GPIO0","GPIO1","GPIO2"`, `"GPIO27"]`)
}

func TestAPinThatCannotBeDrivenSaysWhy(t *testing.T) {
	r := newRig(t)
	lines, set := r.pi5(), r.configure(peripherals.Settings{})
	lines[4].consumer = "onewire@4"
	for _, test := range []struct {
		pin  string
		code tools.Code
		text string
	}{
		{"GPIO99", tools.InvalidArgs, "has no pin GPIO99"},
		{"D13", tools.InvalidArgs, "BCM number"},
		{"-1", tools.InvalidArgs, "not one of"},
		{"gpiochip1:17", tools.InvalidArgs, "kernel update"},
		{"line:2712_WAKE", tools.InvalidArgs, "several"},
		{"pinctrl-rp1:17", tools.InvalidArgs, "is GPIO17 on this host"},
		{"GPIO4", peripherals.PortBusy, "onewire@4"},
	} {
		wantError(t, set.Call("gpio_write", object{"pin": test.pin, "value": 1}), test.code, test.text)
	}
	r.wantChanges("")
}

func TestOtherHostsPinsGoByNameOrLabel(t *testing.T) {
	r := newRig(t)
	r.chip("gpiochip0", "1c20800.pinctrl", "PA0", "", "GPIO5")
	set := r.configure(peripherals.Settings{})
	wantResult(t, set.Call("hardware_capabilities", nil), `["line:PA0","1c20800.pinctrl:1","GPIO5"]`)
	for _, pin := range []string{"LINE:pa0", "1C20800.pinctrl:1", "5"} {
		wantResult(t, set.Call("gpio_write", object{"pin": pin, "value": 1}))
	}
	wantError(t, set.Call("gpio_read", object{"pin": "1"}), tools.InvalidArgs, "no pin GPIO1")
	r.wantChanges("PA0=High =High GPIO5=High")
}

func TestReadingChangesNothing(t *testing.T) {
	r := newRig(t)
	lines, set := r.pi5(), r.configure(peripherals.Settings{})
	lines[5].L = gpio.High
	lines[6].L, lines[6].output = gpio.High, true // as the firmware or an earlier command left it
	wantResult(t, set.Call("gpio_write", object{"pin": 7, "value": 1}))
	for pin, value := range map[int]string{4: "0", 5: "1", 6: "1", 7: "1"} {
		wantResult(t, set.Call("gpio_read", object{"pin": pin}), `"value":`+value)
		if lines[pin].claimed() != lines[pin].output {
			t.Errorf("GPIO%d: only outputs should stay claimed", pin)
		}
	}
	r.wantChanges("GPIO7=High")
	if testenv.Must(t, r.Close()); lines[7].claimed() {
		t.Error("Close kept a line")
	}
}

func TestATimedOutputFallsBackToItsSafeLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.pi5()
		set := r.configure(peripherals.Settings{SafeHigh: []string{"22"}})
		wantResult(t, set.Call("gpio_write", object{"pin": "GPIO22", "value": 0, "for_ms": 60000}), `"timed_by":"host"`)
		r.wantChanges("GPIO22=Low GPIO22=High")
	})
}

func TestAWireGoesStraightToItsLevel(t *testing.T) {
	for _, test := range []struct {
		role                  Role
		pin, active, inactive string
	}{
		{Reset, "GPIO17", "Low", "released"}, {Reset, "!gpio17", "High", "Low"},
		{Boot0, "17", "High", "Low"}, {Boot0, "!17", "Low", "High"},
		{Power, "GPIO17", "High", "Low"}, {Power, " !GPIO17", "Low", "High"},
	} {
		r := newRig(t)
		r.pi5()
		wire, err := r.Wire("uno", test.role, test.pin)
		testenv.Must(t, err)
		r.wantChanges("")
		for _, active := range []bool{true, true, false} {
			testenv.Must(t, wire.Set(active))
		}
		r.wantChanges("GPIO17=" + test.active + " GPIO17=" + test.inactive)
	}
}

func TestAWireIsOneBoardsAlone(t *testing.T) {
	r := newRig(t)
	r.pi5()
	set := r.configure(peripherals.Settings{})
	_, err := r.Wire("uno", Reset, "pinctrl-rp1:17")
	testenv.Must(t, err)
	for _, pin := range []string{"GPIO17", "pinctrl-rp1:17"} {
		wantError(t, set.Call("gpio_write", object{"pin": pin, "value": 1}), tools.Denied, "uno's reset line")
	}
	_, err = r.Wire("mega", Power, "!PINCTRL-RP1:17")
	wantError(t, tools.Failure("", err), tools.InvalidArgs, "uno's reset line")
	// Only the kernel can tell that this is the same line.
	second, err := r.Wire("mega", Power, "GPIO17")
	testenv.Must(t, err)
	wantError(t, tools.Failure("", second.Set(true)), tools.InvalidArgs, "mega's power line", "uno's reset line")
	wantResult(t, set.Call("gpio_read", object{"pin": "GPIO17"}))
	r.wantChanges("")
}

func TestMissingAndForbiddenDevicesNameTheFix(t *testing.T) {
	r := newRig(t)
	set := r.configure(peripherals.Settings{})
	wantError(t, set.Call("gpio_read", object{"pin": 17}), peripherals.PortMissing, "no GPIO")
	wantError(t, r.call("spi_transfer", object{"write": "00"}), peripherals.PortMissing, "/dev/spidev0.0", "do_spi")
	wantError(t, r.call("onewire_temperature", nil), peripherals.PortMissing, "do_onewire")
	r.file("dev/i2c-20", "")
	wantError(t, r.call("i2c_scan", nil), peripherals.PortMissing, "/dev/i2c-1 ", "do_i2c", "has /dev/i2c-20")

	testenv.Must(t, os.Chmod(r.file("dev/gpiochip0", ""), 0))
	testenv.Must(t, os.Chmod(r.file("dev/i2c-1", ""), 0))
	testenv.Must(t, os.Chmod(filepath.Dir(r.root), 0o755))
	faults := make(chan error, 2)
	go func() {
		// Root may open anything, so this thread gives that up, and ends here.
		runtime.LockOSThread()
		_ = unix.Setfsuid(65534)
		_, err := r.listLines()
		faults <- err
		_, err = r.useI2C(1)
		faults <- err
	}()
	for range 2 {
		wantError(t, tools.Failure("", <-faults), peripherals.PortDenied, "usermod -aG")
	}
}

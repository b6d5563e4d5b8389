package host

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func FuzzAPrintedPinIsItsOwnSpelling(f *testing.F) {
	for _, seed := range []string{"GPIO17", "bcm017", "line:PA5", "line:gpio4", "pinctrl-rp1:17", "a:b:1", "line:", "gpiochip0:1", "line:ɐɐɐɐɐɐɐɐɐɐɐɐɐɐ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelling string) {
		if pin, err := parsePin(spelling); err == nil {
			if again, err := parsePin(pin); again != pin {
				t.Errorf("%q is %q, which is %q (%v)", spelling, pin, again, err)
			}
		}
	})
}

func FuzzBytesComeBackFromHex(f *testing.F) {
	f.Add([]byte("0x1,ff 00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = parseBytes(string(data))
		for _, format := range []string{"%x", "% X", "% #x"} {
			if got, err := parseBytes(fmt.Sprintf(format, data)); len(data) <= maxTransfer && !bytes.Equal(got, data) {
				t.Errorf("% x as %s gave % x, %v", data, format, got, err)
			}
		}
	})
}

func FuzzATemperatureIsPlausible(f *testing.F) {
	f.Add("72 01 4b 46 7f ff 0e 10 57 : crc=57 YES\n72 01 4b 46 7f ff 0e 10 57 t=-1250")
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := parseThermometer(text, false); err == nil && (value < -55000 || value > 125000 || value == 85000 || !strings.Contains(text, "YES")) {
			t.Errorf("%q gave %d", text, value)
		}
	})
}

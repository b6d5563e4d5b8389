package resident

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	fullScale, fullDuty = 1023, 255
	maxFallback         = time.Hour
	analogOnly          = "is an analog input only"
)

// Pin is [peripherals.Pinned]'s.
func (c *Client) Pin(spelling string) (string, error) {
	pin, err := c.pins.find(spelling)
	if err != nil {
		return "", err
	}
	return c.pins.name(pin), nil
}

// Capabilities is [peripherals.Pinned]'s.
func (c *Client) Capabilities(ctx context.Context) (peripherals.Capabilities, error) {
	speaks, err := c.meet(ctx)
	if err == nil {
		_, err = c.ask(ctx, "ping", "")
	}
	if err != nil {
		return peripherals.Capabilities{}, err
	}
	pins := c.pins
	if speaks == zeroClaw {
		listed := c.known().gpio
		gpio := pins.names(func(pin int) bool { return slices.Contains(listed, pin) })
		return peripherals.Capabilities{Firmware: "ZeroClaw", GPIO: gpio, LED: pins.name(ledPin)}, nil
	}
	return peripherals.Capabilities{
		Firmware: version, GPIO: pins.names(pins.isDigital), Analog: pins.names(pins.isAnalog), PWM: pins.names(pins.hasPWM),
		LED: pins.name(ledPin), TimedOutputs: true, Memory: []string{"sram", "eeprom", "flash"},
	}, nil
}

// ReadPin is [peripherals.Pinned]'s.
func (c *Client) ReadPin(ctx context.Context, name string) (high bool, err error) {
	pin, err := c.pins.findAble(name, c.pins.isDigital, analogOnly)
	if err == nil {
		_, err = c.meet(ctx)
	}
	if err != nil {
		return false, err
	}
	// ZeroClaw's firmware reads a pin by making it an input.
	if high, driven := c.known().outputs[pin]; driven {
		_, err := c.ask(ctx, "ping", "")
		return high, err
	}
	result, err := c.ask(ctx, "gpio_read", fmt.Sprintf(`{"pin":%d}`, pin))
	if err != nil {
		return false, err
	}
	value, err := number(result, 1)
	return value == 1, err
}

// WritePin is [peripherals.Pinned]'s.
func (c *Client) WritePin(ctx context.Context, name string, high bool, fallback peripherals.Fallback) (timed bool, err error) {
	pin, err := c.pins.findAble(name, c.pins.isDigital, analogOnly)
	if err != nil {
		return false, err
	}
	speaks, err := c.meet(ctx)
	if err != nil {
		return false, err
	}
	if speaks == ours {
		return c.drive(ctx, "gpio_write", pin, bit(high), fallback)
	}
	if _, err = c.ask(ctx, "gpio_write", fmt.Sprintf(`{"pin":%d,"value":%d}`, pin, bit(high))); err == nil {
		c.known().outputs[pin] = high
	}
	return false, err
}

// ReadAnalog is [peripherals.Analog]'s.
func (c *Client) ReadAnalog(ctx context.Context, name string) (value, full int, err error) {
	pin, err := c.pins.findAble(name, c.pins.isAnalog, "is no analog input")
	if err != nil {
		return 0, 0, err
	}
	result, err := c.askOurs(ctx, tools.Unavailable, "analog_read", uint32(c.pins.analogNumber(pin)))
	if err != nil {
		return 0, 0, err
	}
	value, err = number(result, fullScale)
	return value, fullScale, err
}

// WritePWM is [peripherals.Analog]'s.
func (c *Client) WritePWM(ctx context.Context, name string, duty float64, fallback peripherals.Fallback) (timed bool, err error) {
	pin, err := c.pins.findAble(name, c.pins.hasPWM, "has no PWM")
	if err != nil {
		return false, err
	}
	return c.drive(ctx, "pwm_write", pin, uint32(math.Round(min(max(duty, 0), 1)*fullDuty)), fallback)
}

func (c *Client) drive(ctx context.Context, command string, pin int, value uint32, fallback peripherals.Fallback) (timed bool, err error) {
	if fallback.After < 0 || fallback.After > maxFallback {
		return false, tools.Errorf(tools.InvalidArgs, "the board cannot time %v", fallback.After).WithHint("ask for an hour at most")
	}
	// Rounded up, because 0 is for ever.
	ms := uint32((fallback.After + time.Millisecond - 1) / time.Millisecond)
	_, err = c.askOurs(ctx, tools.Unavailable, command, uint32(pin), value, ms, bit(fallback.High))
	return err == nil && ms > 0, err
}

func bit(high bool) uint32 {
	if high {
		return 1
	}
	return 0
}

func number(result string, most int) (int, error) {
	value, err := strconv.Atoi(result)
	if err != nil || value < 0 || value > most {
		return 0, nonsense(result)
	}
	return value, nil
}

package nucleo

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

var _ peripherals.Pinned = (*debugWay)(nil)

// Pin gives the chip's name for a pin, such as "PA5", also for "D13" and "LED".
func (w *debugWay) Pin(spelling string) (string, error) {
	board := w.options.Board
	if err := w.checkPortsKnown(); err != nil {
		return "", err
	}
	printed := printedPins(board)
	pin := strings.ToUpper(strings.TrimSpace(spelling))
	pin = regexp.MustCompile(`^(P[A-Z])[_.]?0?(\d+)$`).ReplaceAllString(pin, "$1$2")
	pin = cmp.Or(printed[pin], printed["D"+pin], pin)
	pins := gpioPins(board.Chip)
	switch {
	case slices.Contains(pins, pin):
		return pin, nil
	case pin == "PA13" || pin == "PA14":
		return "", tools.Errorf(tools.InvalidArgs, "%s carries the debug link itself", pin).WithHint("use another pin")
	}
	examples := "PA5"
	if printed["D13"] != "" {
		examples += ", D13, A0"
	}
	if printed["LED"] != "" {
		examples += " or LED"
	}
	return "", tools.Errorf(tools.InvalidArgs, "a %s has no pin %s that edgeclaw can use", board.Name, names.Quote(spelling)).
		WithHint("write it as %s; hardware_capabilities lists the pins", examples)
}

func (w *debugWay) checkPortsKnown() error {
	chip := w.options.Board.Chip
	if _, known := gpioLayoutOf(chip); !known {
		return tools.Errorf(tools.Unavailable, "edgeclaw does not know where an %s has its ports", chip.Name).
			WithHint("pins work on the STM32F0, F1, F4, F7, G0, G4, L4, H74x and H75x")
	}
	return nil
}

// Capabilities does not touch the board.
func (w *debugWay) Capabilities(context.Context) (peripherals.Capabilities, error) {
	board := w.options.Board
	capabilities := peripherals.Capabilities{GPIO: gpioPins(board.Chip), LED: printedPins(board)["LED"]}
	for _, region := range board.Chip.Regions {
		capabilities.Memory = append(capabilities.Memory, region.Name)
	}
	return capabilities, w.checkPortsKnown()
}

func (w *debugWay) ReadPin(ctx context.Context, pin string) (high bool, err error) {
	err = w.withPin(ctx, pin, func(ctx context.Context, p *gpioPin) (err error) {
		high, err = p.read(ctx)
		return err
	})
	return high, err
}

// WritePin never times a fallback: nothing of ours runs on the chip.
func (w *debugWay) WritePin(ctx context.Context, pin string, high bool, _ peripherals.Fallback) (timed bool, err error) {
	return false, w.withPin(ctx, pin, func(ctx context.Context, p *gpioPin) error { return p.write(ctx, high) })
}

// withPin halts the core for use, which is not cancelled half way.
func (w *debugWay) withPin(ctx context.Context, spelling string, use func(context.Context, *gpioPin) error) (err error) {
	pin, err := w.Pin(spelling)
	if err != nil {
		return err
	}
	link, err := w.Connect(ctx, peripherals.ForReading)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(link.Close(ctx), err) }()
	board := w.options.Board
	if answered := link.Identity().Signature; answered != "" && !board.Chip.Accepts(answered) {
		return tools.Errorf(peripherals.WrongChip, "%s should have an %s (%s), but its id is %s", w.options.Name, board.Chip.Name, board.Chip.Signature, answered).
			WithHint("check that board = %q in config.toml is right", board.ID)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	layout, _ := gpioLayoutOf(board.Chip) // Pin has checked it, and the name
	return use(context.WithoutCancel(ctx), newGPIOPin(link.(peripherals.CoreLink), layout, pin))
}

func newGPIOPin(link peripherals.CoreLink, layout gpioLayout, name string) *gpioPin {
	port := uint32(name[1] - 'A')
	number, _ := strconv.Atoi(name[2:])
	base, bit := layout.portA+0x400*port, uint32(number)
	p := &gpioPin{link: link, name: name, f1: layout.f1, clock: bitField{layout.clocks, layout.clockA + port, 1}}
	if layout.f1 {
		p.mode, p.input, p.setReset = bitField{base + bit/8*4, bit % 8 * 4, 4}, bitField{base + 0x08, bit, 1}, base+0x10
	} else {
		p.mode, p.input, p.setReset = bitField{base, 2 * bit, 2}, bitField{base + 0x10, bit, 1}, base+0x18
		p.pull = bitField{base + 0x0c, 2 * bit, 2}
	}
	return p
}

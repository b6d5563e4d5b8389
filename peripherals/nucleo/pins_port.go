package nucleo

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The modes in MODER.
const modeInput, modeOutput, modeAnalog = 0b00, 0b01, 0b11

// The modes in an F1's CRL and CRH, and their parts.
const (
	f1Analog, f1Input, f1Output = 0b0000, 0b0100, 0b0010
	f1Speed, f1Alternate        = 0b0011, 0b1000 // a pin with a speed is an output
)

// bitField is some bits of a 32-bit register.
type bitField struct{ address, low, width uint32 }

func (f bitField) mask() uint32 { return (1<<f.width - 1) << f.low }

// gpioPin is one pin of a halted chip.
type gpioPin struct {
	link                     peripherals.CoreLink
	name                     string
	f1                       bool
	clock, mode, pull, input bitField
	setReset                 uint32 // BSRR
}

// read turns on what it takes to see the pin, and puts that back.
func (p *gpioPin) read(ctx context.Context) (high bool, err error) {
	clock, err := p.set(ctx, p.clock, 1)
	if err != nil {
		return false, err
	}
	defer p.restore(ctx, p.clock, clock, &err)
	mode, err := p.get(ctx, p.mode)
	if err != nil {
		return false, err
	}
	analog, input := uint32(modeAnalog), uint32(modeInput)
	if p.f1 {
		analog, input = f1Analog, f1Input
	}
	// In analog mode the input is cut off, and always reads 0.
	if mode == analog {
		if err := p.checkUnpulled(ctx); err != nil {
			return false, err
		}
		defer p.restore(ctx, p.mode, mode, &err)
		if _, err := p.set(ctx, p.mode, input); err != nil {
			return false, err
		}
	}
	level, err := p.get(ctx, p.input)
	return level == 1, err
}

func (p *gpioPin) checkUnpulled(ctx context.Context) error {
	if p.f1 { // its pulls are modes of their own
		return nil
	}
	pull, err := p.get(ctx, p.pull)
	if err == nil && pull != 0 {
		return tools.Errorf(peripherals.NotReadable, "%s is in analog mode with a pull resistor chosen, which reading it would switch on", p.name).
			WithHint("have the program make it an input")
	}
	return err
}

// write sets the level before the mode, so that the other level never shows. A pin
// that was open-drain stays so.
func (p *gpioPin) write(ctx context.Context, high bool) error {
	if _, err := p.set(ctx, p.clock, 1); err != nil {
		return err
	}
	mode, err := p.get(ctx, p.mode)
	if err != nil {
		return err
	}
	command := p.input.mask()
	if !high {
		command <<= 16
	}
	if err := p.store(ctx, p.setReset, command); err != nil {
		return err
	}
	output := uint32(modeOutput)
	if p.f1 && mode&f1Speed != 0 {
		output = mode &^ f1Alternate
	} else if p.f1 {
		output = f1Output
	}
	if _, err = p.set(ctx, p.mode, output); err != nil || !p.f1 || !slices.Contains([]string{"PA15", "PB3", "PB4"}, p.name) {
		return err
	}
	// Whether JTAG still has these cannot be read, so the pin itself must tell.
	level, err := p.get(ctx, p.input)
	if err == nil && (level == 1) != high {
		return tools.Errorf(peripherals.WriteRefused, "%s does not follow: an F1 keeps it for JTAG", p.name).
			WithHint("use another pin, or have the program free it with SWJ_CFG in AFIO_MAPR")
	}
	return err
}

func (p *gpioPin) restore(ctx context.Context, f bitField, value uint32, failure *error) {
	_, err := p.set(ctx, f, value)
	*failure = cmp.Or(*failure, err)
}

// set writes only if it must, and then checks. Reading back also gives a port whose
// clock has just started the cycles that it needs.
func (p *gpioPin) set(ctx context.Context, f bitField, value uint32) (was uint32, err error) {
	word, err := p.load(ctx, f.address)
	if was = word & f.mask() >> f.low; err != nil || was == value {
		return was, err
	}
	if err := p.store(ctx, f.address, word&^f.mask()|value<<f.low); err != nil {
		return was, err
	}
	now, err := p.get(ctx, f)
	switch {
	case err != nil || now == value:
		return was, err
	case f == p.clock:
		return was, tools.Errorf(peripherals.WriteRefused, "the clock of %s's port does not switch", p.name).
			WithHint("check that the chip has this port; QEMU's STM32 has none")
	}
	return was, tools.Errorf(peripherals.WriteRefused, "%s's mode does not change", p.name).
		WithHint("the program may have locked it, with LCKR, until the next reset")
}

func (p *gpioPin) get(ctx context.Context, f bitField) (uint32, error) {
	word, err := p.load(ctx, f.address)
	return word & f.mask() >> f.low, err
}

func (p *gpioPin) load(ctx context.Context, address uint32) (uint32, error) {
	var word [4]byte
	err := p.link.Read(ctx, "registers", address, word[:])
	return binary.LittleEndian.Uint32(word[:]), err
}

func (p *gpioPin) store(ctx context.Context, address, word uint32) error {
	return p.link.WriteMemory(ctx, address, binary.LittleEndian.AppendUint32(nil, word))
}

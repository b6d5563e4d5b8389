package nucleo

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/cortexm"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *debugSession) CoreRegisters(ctx context.Context) (registers [16]uint32, err error) {
	// A chip that reads as all zeros would look healthy.
	if answers, err := s.coreAnswers(ctx); err != nil {
		return registers, err
	} else if !answers {
		return registers, s.notAnswering("its core cannot be read")
	}
	if registers, err = s.client.Registers(ctx); gdb.Refused(err) {
		err = s.notAnswering(err.Error())
	}
	return registers, err
}

func (s *debugSession) ProcessStack(ctx context.Context) (pointer uint32, err error) {
	numbers, err := s.client.RegisterNumbers(ctx)
	number, described := numbers["psp"]
	switch {
	case err != nil:
	case described:
		pointer, err = s.client.Register(ctx, number)
	case s.dialect.emulates:
		pointer, err = s.stepForProcessStack(ctx, numbers)
	default:
		err = &gdb.Refusal{}
	}
	if gdb.Refused(err) {
		return 0, tools.Errorf(peripherals.NotReadable, "the process stack pointer cannot be read: %v", err).WithHint("use OpenOCD, or QEMU 8 or later")
	}
	return pointer, err
}

// stepForProcessStack is for QEMU before version 8, which shows that register only to
// the program. It runs one instruction in place of the next, with interrupts and
// timers held, and puts back all that it changed. No real chip is treated so.
func (s *debugSession) stepForProcessStack(ctx context.Context, numbers map[string]int) (pointer uint32, err error) {
	const r0, pc, readPSPIntoR0, inITBlock = 0, 15, 0x8009_f3ef, 0x0600fc00
	registers, err := s.client.Registers(ctx)
	if err != nil {
		return 0, err
	}
	psr, err := s.client.Register(ctx, numbers["xpsr"])
	if err != nil {
		return 0, err
	}
	asleep := cortexm.Status{Registers: registers}.Asleep(func(address uint32) (uint32, bool) {
		word, err := s.word(ctx, address)
		return word, err == nil
	})
	if asleep || psr&inITBlock != 0 { // it would never get to the instruction, or might skip it
		return 0, &gdb.Refusal{}
	}
	next := make([]byte, 4)
	if err := s.read(ctx, registers[pc], next); err != nil {
		return 0, err
	}
	ctx = context.WithoutCancel(ctx)
	defer func() {
		err = cmp.Or(s.client.Write(ctx, registers[pc], next), s.client.SetRegister(ctx, r0, registers[r0]), s.client.SetRegister(ctx, pc, registers[pc]), err)
	}()
	if err := s.client.Write(ctx, registers[pc], binary.LittleEndian.AppendUint32(nil, readPSPIntoR0)); err != nil {
		return 0, err
	}
	if err := s.client.Step(ctx); err != nil {
		return 0, err
	}
	return s.client.Register(ctx, r0)
}

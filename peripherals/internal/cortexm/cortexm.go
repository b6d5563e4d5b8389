// Package cortexm works out what a halted Cortex-M was doing, from its registers and
// its stack. It follows the ARMv7-M Architecture Reference Manual, B1.5 and B3.2.
// It only reads, and only what a read leaves unchanged.
package cortexm

import (
	"fmt"
	"strings"
)

// The system registers.
const (
	CPUID = 0xe000ed00
	icsr  = 0xe000ed04
	cfsr  = 0xe000ed28
	hfsr  = 0xe000ed2c
	mmfar = 0xe000ed34
	bfar  = 0xe000ed38
)

// The core's registers that have a job.
const sp, lr, pc = 13, 14, 15

// Exception is an exception's number, and 0 for none.
type Exception uint32

const exceptionBits = 0x1ff

// IsFault reports whether it is HardFault, or one of those that become it.
func (e Exception) IsFault() bool { return e >= 3 && e <= 7 }

func (e Exception) String() string {
	if e >= 16 {
		return fmt.Sprint("IRQ ", uint32(e-16))
	}
	if name, ok := map[Exception]string{
		0: "", 2: "NMI", 3: "HardFault", 4: "MemManage", 5: "BusFault", 6: "UsageFault", 7: "SecureFault",
		11: "SVCall", 12: "DebugMonitor", 14: "PendSV", 15: "SysTick",
	}[e]; ok {
		return name
	}
	return fmt.Sprint("exception ", uint32(e))
}

// Status is what the core's registers say.
type Status struct {
	Registers [16]uint32
	// Handler is the exception that the core is handling.
	Handler Exception
	// KeepsCause is false for a core with no fault registers.
	KeepsCause bool
	CFSR, HFSR uint32
	// Address is the one whose access faulted, if the core kept it.
	Address *uint32
}

// Look reads the status of a core whose r0 to r15 are these. core is as in the catalogue.
func Look(core string, registers [16]uint32, word func(address uint32) (uint32, error)) (Status, error) {
	var err error
	read := func(address uint32) (value uint32) {
		if err == nil {
			value, err = word(address)
		}
		return value
	}
	s := Status{Registers: registers, Handler: Exception(read(icsr) & exceptionBits)}
	if s.KeepsCause = !strings.HasPrefix(core, "Cortex-M0") && core != "Cortex-M23"; !s.KeepsCause {
		return s, err
	}
	s.CFSR, s.HFSR = read(cfsr), read(hfsr)
	switch {
	case s.CFSR&bfarValid != 0:
		s.Address = new(read(bfar))
	case s.CFSR&mmfarValid != 0:
		s.Address = new(read(mmfar))
	}
	return s, err
}

// LockedUp goes by the program counter, which stays at 0xeffffffe or 0xfffffffe,
// since halting clears the lockup flag.
func (s Status) LockedUp() bool { return s.Registers[pc]|0x10000001 == 0xffffffff }

// Fault describes the fault that the core is in, or returns "".
func (s Status) Fault() string {
	switch {
	case s.LockedUp():
		return "the core is locked up" + s.describeCauses()
	case s.Handler.IsFault():
		return "the core is in its " + s.Handler.String() + " handler" + s.describeCauses()
	}
	return ""
}

// Asleep goes by the instruction before the program counter, since halting wakes the core.
func (s Status) Asleep(memory Memory) bool {
	const wfe, wfi, wideHint, wideWFE, wideWFI = 0xbf20, 0xbf30, 0xf3af, 0x8002, 0x8003
	halfword := func(address uint32) uint32 {
		word, _ := memory(address &^ 3)
		return word >> (address & 2 * 8) & 0xffff
	}
	last, before := halfword(s.Registers[pc]-2), halfword(s.Registers[pc]-4)
	return last == wfi || last == wfe || before == wideHint && (last == wideWFI || last == wideWFE)
}

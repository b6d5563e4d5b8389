package cortexm

import (
	"fmt"
	"slices"
	"strings"
)

// Bits of the CFSR.
const (
	mmfarValid     = 1 << 7
	imprecise      = 1 << 10
	bfarValid      = 1 << 15
	invalidState   = 1 << 17
	stackingFailed = 1<<4 | 1<<12 | 1<<20
	fetchFailed    = 1<<0 | 1<<8
)

// Cause is a bit that is set in the CFSR or HFSR.
type Cause struct {
	Bit     string `json:"bit"`
	Meaning string `json:"meaning"`
}

// Causes decodes the CFSR and the HFSR. Their bits add up until they are cleared.
func (s Status) Causes() (causes []Cause) {
	const inHFSR = 32
	for _, known := range []struct {
		position     int
		bit, meaning string
	}{
		{0, "IACCVIOL", "code run where that is forbidden"},
		{1, "DACCVIOL", "forbidden memory access"},
		{3, "MUNSTKERR", "bad stack on return from an exception"},
		{4, "MSTKERR", "bad stack, or stack overflow"},
		{5, "MLSPERR", "bad stack for the floating-point registers"},
		{8, "IBUSERR", "bus error fetching code"},
		{9, "PRECISERR", "bus error on data"},
		{10, "IMPRECISERR", "bus error on an earlier write"},
		{11, "UNSTKERR", "bad stack on return from an exception"},
		{12, "STKERR", "bad stack, or stack overflow"},
		{13, "LSPERR", "bad stack for the floating-point registers"},
		{16, "UNDEFINSTR", "undefined instruction"},
		{17, "INVSTATE", "jump to an address that is not Thumb code"},
		{18, "INVPC", "bad return from an exception"},
		{19, "NOCP", "floating point with the FPU off"},
		{20, "STKOF", "stack overflow"},
		{24, "UNALIGNED", "unaligned access"},
		{25, "DIVBYZERO", "division by zero"},
		{inHFSR + 1, "VECTTBL", "unreadable vector table"},
		{inHFSR + 30, "FORCED", "made a HardFault, since its own handler could not run"},
		{inHFSR + 31, "DEBUGEVT", "breakpoint with no debugger"},
	} {
		if (uint64(s.HFSR)<<inHFSR|uint64(s.CFSR))>>known.position&1 != 0 {
			causes = append(causes, Cause{known.bit, known.meaning})
		}
	}
	return causes
}

// Imprecise reports whether the program ran on for a little after the faulting instruction.
func (s Status) Imprecise() bool { return s.CFSR&imprecise != 0 }

func (s Status) describeCauses() string {
	if !s.KeepsCause {
		return ""
	}
	var meanings []string
	for _, cause := range s.Causes() {
		if cause.Bit != "FORCED" && !slices.Contains(meanings, cause.Meaning) {
			meanings = append(meanings, cause.Meaning)
		}
	}
	text := ""
	if meanings != nil {
		text = ": " + strings.Join(meanings, ", ")
	}
	if s.Address != nil {
		text += fmt.Sprintf(" at %#x", *s.Address)
	}
	return text + fmt.Sprintf(" (CFSR 0x%08x, HFSR 0x%08x)", s.CFSR, s.HFSR)
}

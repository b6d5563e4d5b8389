package cortexm

const (
	maxCalls = 16
	// searchDepth is how many bytes of stack a handler may have used, for a search.
	searchDepth = 1024
)

// Bits of EXC_RETURN, the value of lr on entry to a handler, and of a saved xPSR.
const (
	onProcessStack, toThread, withoutFPU = 1 << 2, 1 << 3, 1 << 4
	padded, thumb, reservedInPSR         = 1 << 9, 1 << 24, 3 << 22
)

// Memory reads an aligned word of RAM or flash. It fails for any other address.
type Memory = func(address uint32) (uint32, bool)

// Walker goes up a core's stacks.
type Walker struct {
	Status
	Memory Memory
	// InFlash reports whether an address is in the flash.
	InFlash func(address uint32) bool
	// ProcessStack is asked for the PSP only if that is needed.
	ProcessStack func() (uint32, bool)
	// Unwind, unless nil, returns the registers of the caller of the function at pc.
	Unwind func(pc uint32, registers [16]uint32, memory Memory) ([16]uint32, bool)
}

// Call is a function that has not returned.
type Call struct {
	PC uint32
	// Returning is whether PC is the address after a call, and not the instruction
	// that was about to run.
	Returning bool
	// Frame, unless nil, is the exception that interrupted it.
	Frame *Frame
}

// Instruction is an address within the instruction that the function is at.
func (c Call) Instruction() uint32 {
	if c.Returning {
		return c.PC - 1
	}
	return c.PC
}

// Frame is what the core saved as it took an exception.
type Frame struct {
	Exception    Exception
	Address      uint32
	Process, FPU bool
	// Searched is whether it was found by its looks, and not by unwinding.
	Searched bool
	// Saved is r0 to r3, r12, lr, pc and xPSR.
	Saved [8]uint32
}

const savedLR, savedPC, savedPSR = 5, 6, 7

// Walk returns the calls, innermost first. lost says why it could not get out of a
// handler, if it could not.
func (w Walker) Walk() (calls []Call, lost string) {
	registers, handler := w.Registers, w.Handler
	call, entered := Call{PC: registers[pc]}, registers
	for range 4 * maxCalls {
		if len(calls) < maxCalls || call.Frame != nil {
			calls = append(calls, call)
		}
		caller, unwound := w.caller(call, registers)
		if unwound && !isExceptionReturn(caller[pc]) && w.isCaller(caller, registers) {
			call, registers = Call{PC: caller[pc] &^ 1, Returning: true}, caller
			continue
		}
		if handler == 0 {
			break
		}
		if handler.IsFault() && w.CFSR&stackingFailed != 0 {
			return calls, "the stack could not take the exception frame"
		}
		var frame *Frame
		if unwound && isExceptionReturn(caller[pc]) {
			frame, _ = w.frameAt(caller[pc], caller[sp])
			registers = caller
		}
		if frame == nil {
			if frame, lost = w.search(entered); frame == nil {
				return calls, lost
			}
		}
		frame.Exception, handler = handler, Exception(frame.Saved[savedPSR]&exceptionBits)
		registers = frame.restore(registers)
		call, entered = Call{PC: registers[pc], Frame: frame}, registers
	}
	return calls, ""
}

func (w Walker) caller(call Call, registers [16]uint32) (caller [16]uint32, ok bool) {
	if w.Unwind != nil {
		if caller, ok = w.Unwind(call.Instruction(), registers, w.Memory); ok {
			return caller, true
		}
	}
	// A jump to nowhere ran no instruction there, so lr still says where it came from.
	jumped := call.Frame != nil && call.Frame.Exception.IsFault() && w.CFSR&(fetchFailed|invalidState) != 0
	registers[pc] = registers[lr]
	return registers, jumped
}

func (w Walker) isCaller(caller, callee [16]uint32) bool {
	_, exists := w.Memory(caller[pc] &^ 3)
	return exists && caller[pc]%2 == 1 && (caller[sp] > callee[sp] || caller[sp] == callee[sp] && caller[pc]&^1 != callee[pc]&^1)
}

func isExceptionReturn(value uint32) bool {
	return value>>7 == 0x1ffffff && value&2 == 0 && (value&onProcessStack == 0 || value&toThread != 0)
}

const noFrame = "no exception frame was found on the stack"

// frameAt takes the main stack pointer as it was on entry to the handler.
func (w Walker) frameAt(exceptionReturn, mainStack uint32) (_ *Frame, whyNot string) {
	f := &Frame{Address: mainStack, Process: exceptionReturn&onProcessStack != 0, FPU: exceptionReturn&withoutFPU == 0}
	ok := true
	if f.Process {
		if f.Address, ok = w.ProcessStack(); !ok {
			return nil, "the exception frame is on the process stack, whose pointer this GDB server does not give"
		}
	}
	for i := 0; ok && i < len(f.Saved); i++ {
		f.Saved[i], ok = w.Memory(f.Address + 4*uint32(i))
	}
	psr := f.Saved[savedPSR]
	if !ok || psr&reservedInPSR != 0 || f.Saved[savedPC]%2 != 0 || (psr&exceptionBits == 0) != (exceptionReturn&toThread != 0) ||
		psr&thumb == 0 && w.KeepsCause && w.CFSR&invalidState == 0 {
		return nil, noFrame
	}
	return f, ""
}

// search is for a handler that cannot be unwound. Its EXC_RETURN is still in lr, or
// else is what it pushed first, which puts it right below a frame on the main stack.
func (w Walker) search(registers [16]uint32) (_ *Frame, whyNot string) {
	inRegister := isExceptionReturn(registers[lr])
	for at := registers[sp] &^ 3; at-registers[sp]&^3 < searchDepth; at += 4 {
		exceptionReturn, frameAt := registers[lr], at
		if !inRegister {
			exceptionReturn, _ = w.Memory(at)
			frameAt += 4
		}
		if !isExceptionReturn(exceptionReturn) {
			continue
		}
		frame, whyNot := w.frameAt(exceptionReturn, frameAt)
		if inRegister && exceptionReturn&onProcessStack != 0 || frame == nil && whyNot != noFrame {
			return frame, whyNot
		}
		if frame != nil && w.looksReal(frame) {
			frame.Searched = true
			return frame, ""
		}
	}
	return nil, noFrame
}

func (w Walker) looksReal(f *Frame) bool {
	calledFromFlash := w.InFlash(f.Saved[savedLR]) && f.Saved[savedLR]%2 == 1
	if f.Saved[savedPSR]&thumb == 0 {
		return calledFromFlash
	}
	return w.InFlash(f.Saved[savedPC]) || calledFromFlash
}

// restore returns the registers as they were before the exception.
func (f *Frame) restore(registers [16]uint32) [16]uint32 {
	const basicSize, fpuSize = 0x20, 0x48
	for i, register := range []int{0, 1, 2, 3, 12, lr, pc} {
		registers[register] = f.Saved[i]
	}
	if registers[sp] = f.Address + basicSize; f.FPU {
		registers[sp] += fpuSize
	}
	if f.Saved[savedPSR]&padded != 0 {
		registers[sp] += 4
	}
	return registers
}

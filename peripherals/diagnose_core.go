package peripherals

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/cortexm"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/symbols"
	"github.com/edgeclaw/edgeclaw/tools"
)

// examination is one look at a halted core.
type examination struct {
	member   *member
	core     HaltedCore
	programs []*program
	// program is the one that the board holds, or else noProgram says why there is none.
	program   *program
	noProgram error
	// blocks is the memory that has been read, and broken the link's failure.
	blocks map[uint32][]byte
	broken error

	status cortexm.Status
	asleep bool
	calls  []cortexm.Call
	lost   string
}

func (e *examination) look(ctx context.Context) error {
	registers, err := e.core.CoreRegisters(ctx)
	if err != nil {
		return err
	}
	chip := e.member.Board().Chip
	e.status, err = cortexm.Look(chip.Core, registers, func(address uint32) (uint32, error) {
		var word [4]byte
		err := e.core.Read(ctx, busRegion, address, word[:])
		return binary.LittleEndian.Uint32(word[:]), err
	})
	if err != nil {
		return err
	}
	walker := cortexm.Walker{
		Status: e.status,
		Memory: func(address uint32) (uint32, bool) { return e.word(ctx, address) },
		InFlash: func(address uint32) bool {
			region, _ := regionOf(chip, symbols.Unified, boards.Span{Start: address, Size: 1})
			return region == boards.Flash
		},
		ProcessStack: func() (uint32, bool) {
			pointer, err := e.core.ProcessStack(ctx)
			return pointer, e.survives(err)
		},
	}
	if e.programs != nil { // A program that has crashed loses nothing by standing still.
		e.program, e.noProgram = e.member.heldProgram(ctx, e.programs, e.core, e.status.Fault() != "")
	}
	if e.program != nil {
		walker.Unwind = e.program.Unwind
	} else if e.programs != nil && !hasCode(e.noProgram, WrongELF, NotReadable) {
		return e.noProgram
	}
	e.asleep = e.status.Asleep(walker.Memory)
	e.calls, e.lost = walker.Walk()
	return e.broken
}

// survives reports whether there was no error, and keeps one that is the link's.
func (e *examination) survives(err error) bool {
	if err != nil && e.broken == nil && !hasCode(err, NotReadable) {
		e.broken = err
	}
	return err == nil
}

// word reads only RAM and flash: a wild stack pointer must not lead to a peripheral.
func (e *examination) word(ctx context.Context, address uint32) (uint32, bool) {
	const blockSize = 128
	span := boards.Span{Start: address &^ (blockSize - 1), Size: blockSize}
	block, known := e.blocks[span.Start]
	if region, ok := regionOf(e.member.Board().Chip, symbols.Unified, span); !known && ok && e.broken == nil {
		if block = make([]byte, blockSize); !e.survives(e.core.Read(ctx, region, span.Start, block)) {
			block = nil
		}
		e.blocks[span.Start] = block
	}
	if block == nil || address%4 != 0 {
		return 0, false
	}
	return binary.LittleEndian.Uint32(block[address-span.Start:]), true
}

func (e *examination) report() *diagnosis {
	status, calls := e.status, e.calls
	faulted := slices.IndexFunc(calls, func(c cortexm.Call) bool { return c.Frame != nil && c.Frame.Exception.IsFault() })
	if faulted >= 0 { // The fault's handler may itself have been interrupted.
		calls, status.Handler = calls[faulted:], calls[faulted].Frame.Exception
	}
	d := &diagnosis{Board: e.member.Name(), Handler: status.Handler.String(), Summary: status.Fault()}
	if e.program != nil {
		d.ELF = e.program.source
	} else {
		failure := tools.AsError(e.noProgram)
		d.Notes = append(d.Notes, failure.Message+"; "+failure.Hint)
	}
	if d.Summary == "" {
		d.State, d.Backtrace = coreRuns, e.backtrace(calls)
		if e.asleep {
			d.State = coreSleeps
		}
		d.Where, d.Summary = &d.Backtrace[0], "the core is "+d.State+" "+describePlace(d.Backtrace)
		if d.Handler != "" {
			d.Summary += ", in its " + d.Handler + " handler"
		}
		return d
	}
	d.addCauses(status)
	if faulted < 0 {
		if e.lost != "" {
			d.Notes = append(d.Notes, "where it faulted is not known: "+e.lost)
		}
		return d
	}
	d.Backtrace = e.backtrace(calls)
	d.Where = &d.Backtrace[0]
	d.Summary += "; it faulted " + describePlace(d.Backtrace)
	d.addFrame(calls[0].Frame)
	return d
}

func (d *diagnosis) addCauses(status cortexm.Status) {
	if d.State, d.Causes, d.FaultAddress = coreFaulted, status.Causes(), (*tools.Address)(status.Address); status.KeepsCause {
		d.CFSR, d.HFSR = fmt.Sprintf("0x%08x", status.CFSR), fmt.Sprintf("0x%08x", status.HFSR)
	}
	if status.LockedUp() {
		d.State = coreLockedUp
		d.Notes = append(d.Notes, "a core locks up when it cannot handle a fault, as in its HardFault handler or with no vector table")
	}
	if status.Imprecise() {
		d.Notes = append(d.Notes, "the write that failed was buffered, so it came a few instructions before this place")
	}
}

func (d *diagnosis) addFrame(frame *cortexm.Frame) {
	d.Frame = &exceptionFrame{Stack: "main", Address: tools.Address(frame.Address), FPU: frame.FPU, Registers: map[string]tools.Address{}}
	if frame.Process {
		d.Frame.Stack = "process"
	}
	for i, name := range []string{"r0", "r1", "r2", "r3", "r12", "lr", "pc", "xpsr"} {
		d.Frame.Registers[name] = tools.Address(frame.Saved[i])
	}
	if frame.Searched {
		d.Notes = append(d.Notes, "the handler could not be unwound, so the exception frame is the first thing on the stack that looks like one")
	}
}

func (e *examination) backtrace(calls []cortexm.Call) (places []codePlace) {
	for i, call := range calls {
		var chain []symbols.Location
		if e.program != nil {
			chain = e.program.Where(call.Instruction())
		}
		if chain == nil {
			chain = []symbols.Location{{}}
		}
		first := len(places)
		for _, location := range chain {
			places = append(places, codePlace{PC: tools.Address(call.PC), Location: location})
		}
		if i > 0 && call.Frame != nil {
			places[first].InterruptedBy = call.Frame.Exception.String()
		}
	}
	return places
}

// describePlace names the caller of a place that has no name.
func describePlace(backtrace []codePlace) string {
	name := func(place codePlace) string {
		if place.Line == 0 {
			return place.Function
		}
		return fmt.Sprintf("%s (%s:%d)", place.Function, place.File, place.Line)
	}
	switch first := backtrace[0]; {
	case first.Function != "":
		return "in " + name(first)
	case len(backtrace) > 1 && backtrace[1].Function != "":
		return fmt.Sprintf("at %v, called from %s", first.PC, name(backtrace[1]))
	}
	return fmt.Sprint("at ", backtrace[0].PC)
}

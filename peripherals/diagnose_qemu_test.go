package peripherals_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/tools"
)

// inspectQEMU runs a program that edgeclaw did not flash.
func inspectQEMU(t *testing.T, program arm.Program, settings peripherals.Settings) (*flashtest.Host, *arm.Board) {
	qemu, host := arm.Start(t, program), flashtest.NewHost(t, peripherals.Options{})
	entry, err := boards.Builtin().Board(arm.ID)
	testenv.Must(t, err)
	board, err := nucleo.New(nucleo.Options{Name: "pump", Board: entry, GDB: qemu.GDB})
	testenv.Must(t, err)
	testenv.Must(t, host.Add(board, settings))
	return host, qemu
}

type diagnosed struct {
	State, Summary string
	Backtrace      []struct {
		PC, Function, File string
		Line               int
	}
	Frame struct {
		Stack string
		FPU   bool
	}
	text string
}

func (d diagnosed) calls() (calls []string) {
	for _, place := range d.Backtrace {
		if place.Function != "" {
			calls = append(calls, fmt.Sprintf("%s %s:%d", place.Function, place.File, place.Line))
		}
	}
	return calls
}

// awaitDiagnosis asks as a caller who may only read.
func awaitDiagnosis(t *testing.T, host *flashtest.Host, qemu *arm.Board, summary string) (found diagnosed) {
	t.Helper()
	qemu.Until("a diagnosis with "+summary, func() bool {
		reply := host.CallAs(t.Context(), tools.MQTT, "hardware_diagnose", nil)
		flashtest.WantResult(t, reply)
		found = diagnosed{text: string(reply.Result)}
		testenv.Must(t, json.Unmarshal(reply.Result, &found))
		return strings.Contains(found.Summary, summary)
	})
	return found
}

func gdbCalls(output string) (calls []string) {
	for _, call := range regexp.MustCompile(`(?m)^#\d+ +(?:0x\w+ in )?(\S+) \(.*\) at (\S+)$`).FindAllStringSubmatch(output, -1) {
		calls = append(calls, call[1]+" "+call[2])
	}
	return calls
}

// Each handler says when it has come to rest.
const (
	spinningHandler = `void on_fault(void) { REGISTER(0x40004404) = '!'; for (;;) {} }
`
	callingHandler = `__attribute__((noinline)) void complain(int n) { volatile char log[40]; log[n] = 1; print("!"); for (;;) log[1]++; }
void on_fault(void) { volatile int why = 3; complain(why); why++; }
`
	onProcessStack = `static uint64_t task_stack[128];
#define RUN(task) __asm__ volatile("msr psp, %0; msr control, %1; isb; bl " #task :: "r"(task_stack + 128), "r"(2))
`
	withFPU = "-mfloat-abi=softfp -mfpu=fpv4-sp-d16"
)

type faultCase struct {
	name, source, options, says string
	process, fpu                bool
	// stepFrom is a function before the fault, where gdb cannot unwind from the handler.
	stepFrom string
}

func faultCases() []faultCase {
	const dividing = `volatile int zero; volatile float level = 1.5f;
__attribute__((noinline)) int share(int total) {
  level *= 3;
  return total / zero;
}
void task(void) {
  REGISTER(0xe000ed88) = 0xf << 20; REGISTER(0xe000ed24) = 1 << 18; REGISTER(0xe000ed14) |= 16;
  zero = share(7) + 1;
}
`
	whole := strings.Replace(dividing, "level *= 3", "", 1)
	return []faultCase{
		{name: "an undefined instruction", says: "HardFault handler: undefined instruction", source: spinningHandler + arm.Faulting("trap")},
		{name: "a bad load in inlined code", options: "-O2", says: "bus error on data at 0x70000004", source: callingHandler + `
static inline uint32_t sample(int i) {
  return REGISTER(0x70000000 + 4 * i) + 3;
}
__attribute__((noipa)) void measure(int i) {
  print_number(sample(i));
}
int main(void) {
  measure(1);
  return 0;
}`},
		{name: "division by zero", options: "-O0 -gdwarf-2", says: "UsageFault handler: division by zero", source: callingHandler + whole + "int main(void) { task(); return 0; }"},
		{name: "a call of a null pointer", stepFrom: "main", says: "not Thumb code", source: spinningHandler + `void (*volatile hook)(void);
int main(void) {
  hook();
  return 0;
}`},
		{name: "an unaligned load in a method", options: "-xc++ -gdwarf-4 -fno-exceptions", says: "unaligned access", source: callingHandler + `
namespace garden { struct Bed { volatile uint64_t *at; int depth(); }; }
int garden::Bed::depth() {
  return *at >> 7;
}
garden::Bed bed{(uint64_t *)0x20000101};
int main(void) { return bed.depth() + 1; }`},
		{name: "a fault in another handler", says: `"interrupted_by":"SVCall"`, source: callingHandler + `void on_svc(void) {
  print("in svc");
  REGISTER(0x70000000) = 1;
}
int main(void) {
  __asm__ volatile("svc 0");
  return 0;
}`},
		{name: "FPU state", options: withFPU, fpu: true, says: "division by zero", source: callingHandler + dividing + "int main(void) { task(); return 0; }"},
		{name: "the process stack", process: true, stepFrom: "share", says: "division by zero", source: spinningHandler + onProcessStack + whole + "int main(void) { RUN(task); }"},
		{
			name: "FPU state on the process stack", options: withFPU, process: true, stepFrom: "share", fpu: true, says: "division by zero",
			source: callingHandler + onProcessStack + dividing + "int main(void) { RUN(task); }",
		},
	}
}

func TestARealFaultIsPlacedWhereGDBPlacesIt(t *testing.T) {
	t.Parallel()
	for _, test := range faultCases() {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			program := arm.Compile(t, test.source, strings.Fields(test.options)...)
			host, qemu := inspectQEMU(t, program, peripherals.Settings{ELF: program.ELF})
			qemu.AwaitConsole("!")
			found := awaitDiagnosis(t, host, qemu, "handler")
			flashtest.WantText(t, found.text, `"state":"fault"`, test.says)
			if (found.Frame.Stack == "process") != test.process || found.Frame.FPU != test.fpu || strings.Contains(found.text, `"notes"`) {
				t.Errorf("got %s", found.text)
			}
			want := gdbsView(t, qemu, program, test)
			if got := found.calls(); len(want) == 0 || len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
				t.Errorf("got %q, and gdb has %q\n%s", got, want, found.text)
			}

			// With no ELF the frame is searched for, and is the same.
			entry, _ := boards.Builtin().Board(arm.ID)
			bare, _ := nucleo.New(nucleo.Options{Name: "bare", Board: entry, GDB: qemu.GDB})
			nameless := flashtest.NewHost(t, peripherals.Options{})
			testenv.Must(t, nameless.Add(bare, peripherals.Settings{}))
			guess := awaitDiagnosis(t, nameless, qemu, "handler")
			if len(guess.Backtrace) == 0 || guess.Backtrace[0].PC != found.Backtrace[0].PC || guess.Frame != found.Frame || !strings.Contains(guess.text, "no ELF") {
				t.Errorf("with no ELF it is %s\nand with one %s", guess.text, found.text)
			}
		})
	}
}

// gdbsView is the backtrace from the fault on. Where gdb cannot unwind to it, as on
// QEMU 7's process stack, it runs the program again and steps until it faults.
func gdbsView(t *testing.T, qemu *arm.Board, program arm.Program, test faultCase) []string {
	if test.stepFrom == "" {
		_, faulted, _ := strings.Cut(arm.Debug(t, qemu.GDB, program, "backtrace", "detach"), "<signal handler called>")
		return gdbCalls(faulted)
	}
	before := strings.Count(qemu.Console(), "!")
	defer qemu.Until("the fault to recur", func() bool { return strings.Count(qemu.Console(), "!") > before })
	output := arm.Debug(t, qemu.GDB, program, "monitor system_reset", "maintenance flush register-cache", "tbreak "+test.stepFrom, "continue",
		"while ($xpsr & 0x1ff) == 0 && $pc != 0", `echo @@\n`, "backtrace", "stepi", "end", "detach")
	return gdbCalls(output[strings.LastIndex(output, "@@"):])
}

func TestADiagnosisLeavesTheCoreAsItWas(t *testing.T) {
	t.Parallel()
	program := arm.Compile(t, `void on_fault(void) { print("!"); __asm__ volatile("b ."); }`+onProcessStack+
		`void task(void) { __builtin_trap(); } int main(void) { RUN(task); }`)
	host, qemu := inspectQEMU(t, program, peripherals.Settings{ELF: program.ELF})
	qemu.AwaitConsole("!")
	state := func() string {
		return arm.Debug(t, qemu.GDB, program, "info registers", "x/8x $pc", "x/16x $sp", "x/5x 0xe000ed28", "detach")
	}
	var before string
	qemu.Until("the handler to rest", func() bool { last := before; before = state(); return before == last })
	flashtest.WantText(t, awaitDiagnosis(t, host, qemu, "it faulted in task").text, `"stack":"process"`)
	if after := state(); after != before {
		t.Errorf("it was\n%s\nand is\n%s", before, after)
	}
}

func TestADiagnosisSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	other := arm.Compile(t, arm.Printing("other"))
	for name, test := range map[string]struct{ source, elf, summary, says string }{
		"asleep":      {source: arm.Printing("tick"), summary: "sleeping in sleep_ms (startup.c:", says: `"function":"main"`},
		"busy":        {source: "int main(void) {\n for (;;) {} }", summary: "running in main (main.c:2)", says: `"state":"running"`},
		"another ELF": {source: arm.Faulting("trap"), elf: other.ELF, summary: "it faulted at 0x80", says: "holds another program"},
		"an overflowed stack": {
			source:  onProcessStack + `int main(void) { __asm__ volatile("msr psp, %0; msr control, %1; isb; push {r0}" :: "r"(0x20000000), "r"(2)); }`,
			summary: "stack overflow", says: "could not take the exception frame",
		},
		"a hidden process stack": {
			source:  onProcessStack + `void task(void) { __builtin_trap(); } int main(void) { RUN(task); }`,
			summary: "undefined instruction", says: "process", // QEMU 8 finds the frame, and QEMU 7 says why not
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := arm.Compile(t, test.source)
			if test.elf == "" {
				test.elf = program.ELF
			}
			host, qemu := inspectQEMU(t, program, peripherals.Settings{ELF: test.elf})
			flashtest.WantText(t, awaitDiagnosis(t, host, qemu, test.summary).text, test.says)
		})
	}
}

func TestAnUnhealthyFlashIsDiagnosedBeforeItsRollback(t *testing.T) {
	t.Parallel()
	good := arm.Compile(t, arm.Printing("good"))
	host, qemu := inspectQEMU(t, good, peripherals.Settings{ELF: good.ELF})
	reply := host.Call("hardware_flash", flashtest.Args{"data": testenv.Read(t, arm.Compile(t, arm.Faulting("bad")).ELF)})
	flashtest.WantError(t, reply, peripherals.Unhealthy, "it faulted in main (main.c:3); rolled back", `"diagnosis":{`, `"bit":"UNDEFINSTR"`)
	awaitDiagnosis(t, host, qemu, "sleeping in sleep_ms")
}

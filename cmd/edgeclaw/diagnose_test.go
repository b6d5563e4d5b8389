package main

import (
	"regexp"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
)

func TestAPersonSeesWhyAndWhereABoardStopped(t *testing.T) {
	t.Parallel()
	program := arm.Compile(t, `struct { int litres; float rates[2]; } pump = {7, {0.5f, 2}};
volatile int beds;
__attribute__((noinline)) int share(void) { return pump.litres / beds; }
int main(void) {
  REGISTER(0xe000ed14) |= 16;
  print("sharing");
  return share() + 1;
}`)
	board := arm.Start(t, program)
	h := newHost(t, "[[peripherals.boards]]\nname = \"pump\"\nboard = %q\ngdb = %q\nelf = %q\n", arm.ID, board.GDB, program.ELF)
	board.AwaitConsole("sharing")
	diagnosis := regexp.MustCompile(`^pump: .*division by zero.*; it faulted in share \(main.c:3\)
  0x\w+ +share +main.c:3
  0x\w+ +main +main.c:7
  0x\w+ +on_reset +startup.c:\d+
Saved on the main stack at 0x\w+: r0=.* xpsr=0x\w+
`)
	board.Until("the diagnosis", func() bool { return diagnosis.MatchString(h.run("hardware", "diagnose")) })
	for argument, want := range map[string]string{
		"--symbol=pump":          `^struct pump = {"litres":7,"rates":\[0.5,2\]}\n$`,
		"--symbol=pump.rates[0]": `^float pump.rates\[0\] = 0.5\n$`,
		"--register=SCB.CFSR":    `(?s)^SCB.CFSR at 0xe000ed28 = 0x0?2000000\n.* DIVBYZERO +\[25\] +1 `,
	} {
		if got := h.run("hardware", "read", argument); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s printed\n%s", argument, got)
		}
	}
}

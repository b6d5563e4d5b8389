package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/tools"
)

const rigConfig = "[[peripherals.boards]]\nname = 'pump'\nboard = 'qemu-stm32f405'\ngdb = %q\npath = %q\n"

func TestSweepPeripheralTestExitsWithItsVerdictOnQEMU(t *testing.T) {
	t.Parallel()
	old, passing := arm.Compile(t, arm.Printing("PASS old")), arm.Compile(t, arm.Printing("PASS"))
	failing, faulting := arm.Compile(t, arm.Printing("FAIL")), arm.Compile(t, arm.Faulting("starting"))
	silent := arm.Compile(t, "int main(void) { for (;;) sleep_ms(100); }")
	sampledWays(t, "alone", func(t *testing.T, prepare func(host) host) {
		board := arm.Start(t, old)
		h := prepare(newHost(t, rigConfig, board.GDB, board.Port))
		for _, test := range []struct {
			file, timeout string
			status        int
			first, then   string
		}{
			{failing.ELF, "100s", 3, "FAIL 0\n", "rolled back"},
			{faulting.ELF, "100", 3, "starting\n", "main"},
			{silent.ELF, "1s", 4, "edgeclaw: error: the test timed out", "printed nothing"},
			{passing.ELF, "2m", 0, "PASS 0\n", "passed"},
			{passing.ELF, "soon", 2, "edgeclaw: error: --timeout", "90s"},
			{os.Args[0], "1s", 1, "edgeclaw: error: ", "hint"},
		} {
			run := h.start("peripheral", "test", "pump", test.file, "--pass", "^PASS", "--fail", "FAIL", "--timeout", test.timeout)
			if status := run.Wait(); status != test.status || !strings.HasPrefix(run.Output(), test.first) || !strings.Contains(run.Output(), test.then) {
				t.Errorf("want %v, got the status %d and\n%s", test, status, run.Output())
			}
		}

		text, _ := h.command("peripheral", "test", faulting.ELF, "--pass", "starting", "--json").Output()
		reply := decode[tools.Reply](t, text)
		if reply.OK || decode[testReport](t, reply.Error.Details).Verdict != "faulted" || !strings.Contains(string(reply.Error.Details), `"diagnosis"`) {
			t.Errorf("a pass and then a fault gave %s", text)
		}
	})
}

func TestSweepALongLogLosesNoLineThoughNobodyReadsItUntilTheEnd(t *testing.T) {
	t.Parallel()
	// More than the console and a pipe hold together. The pauses are for
	// the emulator's pty, which has no speed limit and drops what does not fit.
	const count, padding = 1200, " ...................................................................................................."
	flood := arm.Compile(t, fmt.Sprintf(`int main(void) {
  for (uint32_t i = 0; i < %d; i++) { print_number(i); print("%s\r\n"); if (i %% 30 == 0) sleep_ms(1); }
  print("PASS");
  for (;;) sleep_ms(100);
}`, count, padding))
	var want strings.Builder
	for i := range count {
		fmt.Fprint(&want, i, padding, "\n")
	}
	sampledWays(t, "daemon", func(t *testing.T, prepare func(host) host) {
		board := arm.Start(t, arm.Compile(t, arm.Printing("old")))
		command := prepare(newHost(t, rigConfig, board.GDB, board.Port)).command("peripheral", "test", flood.ELF, "--pass", "^PASS$", "--timeout", "100s")
		log, err := command.StdoutPipe()
		testenv.Must(t, err)
		testenv.Must(t, command.Start())
		t.Cleanup(func() { _ = command.Process.Kill() })
		board.AwaitConsole("PASS")
		got, _ := io.ReadAll(log)
		if err := command.Wait(); err != nil || string(got) != want.String()+"PASS\n" {
			t.Errorf("%v, with %d bytes of %d", err, len(got), want.Len())
		}
	})
}

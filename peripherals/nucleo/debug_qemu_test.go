package nucleo

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

func debugCompiled(t *testing.T, source string) boards.Image {
	return boards.Image{Segments: []boards.Segment{{Address: 0x08000000, Data: testenv.Read(t, arm.Compile(t, source).Bin)}}}
}

func TestGDBWayFlashesRealProgramsInQEMUAndFindsTheirFaults(t *testing.T) {
	t.Parallel()
	qemu := arm.Start(t, arm.Compile(t, arm.Printing("old")))
	way, ctx := debugWayTo(t, debugEntry(t, arm.ID), qemu.GDB), t.Context()
	if way.Route().Lacks[peripherals.ChipCheck] == "" {
		t.Error("the route claims a chip check")
	}
	for _, test := range []struct{ source, prints, fault string }{
		{arm.Faulting("trap"), "trap", "HardFault handler: undefined instruction (CFSR 0x00010000, HFSR 0x40000000)"},
		{`int main(void) { print("load"); return REGISTER(0x70000000); }`, "load", "HardFault handler: bus error on data"},
		{`volatile int zero; int main(void) { REGISTER(0xe000ed24) = 1 << 18; REGISTER(0xe000ed14) |= 16; print("divide"); return 7 / zero; }`,
			"divide", "UsageFault handler: division by zero"},
		{`const char filler[40000] = "#$}*";` + arm.Printing("new"), "new 0\r\nnew 1\r\n", ""},
	} {
		link := debugConnect(t, way, peripherals.ForFlashing)
		if link.Identity() != (peripherals.Identity{}) {
			t.Errorf("QEMU says it is %+v", link.Identity())
		}
		testenv.Must(t, errors.Join(debugFlash(ctx, link, way.Board(), debugCompiled(t, test.source)), link.Close(ctx)))
		qemu.AwaitConsole(test.prints)
		qemu.Until("the fault "+test.fault, func() bool {
			fault, err := way.Fault(ctx)
			testenv.Must(t, err)
			return strings.Contains(fault, test.fault) && (fault == "") == (test.fault == "")
		})
	}
	link := debugConnect(t, way, peripherals.ForReading)
	debugWantError(t, link.Read(ctx, "sram", 0x70000000, make([]byte, 4)), peripherals.NotReadable, "0x70000000")
	testenv.Must(t, link.Close(ctx))
	lines := strings.Count(qemu.Console(), "\n")
	qemu.Until("the program to go on", func() bool { return strings.Count(qemu.Console(), "\n") > lines+1 })
	if boots := strings.Count(qemu.Console(), "new 0\r"); boots != 1 {
		t.Errorf("the program started %d times", boots)
	}
}

// debugCut hangs up in place of the last of so many memory writes.
type debugCut struct {
	net.Conn
	left *int
}

func (c debugCut) Write(data []byte) (int, error) {
	if strings.HasPrefix(string(data), "$M") {
		if *c.left--; *c.left == 0 {
			c.Close()
		}
	}
	return c.Conn.Write(data)
}

// QEMU aborts if it runs the old vectors into code that has been overwritten.
func TestGDBWayLeavesQEMUIdleWhereverAWriteIsCut(t *testing.T) {
	t.Parallel()
	qemu := arm.Start(t, arm.Compile(t, `__asm__(".text\n.space 4000");`+arm.Printing("old")))
	way, ctx, left := debugWayTo(t, debugEntry(t, arm.ID), qemu.GDB), t.Context(), 0
	way.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return debugCut{conn, &left}, err
	}
	image := debugCompiled(t, arm.Printing("new"))
	for _, left = range []int{1, 2, 6, 17} {
		link := debugConnect(t, way, peripherals.ForFlashing)
		debugWantError(t, debugFlash(ctx, link, way.Board(), image), peripherals.LinkFailed, "closed")
		testenv.Must(t, link.Close(ctx))
		if fault, err := way.Fault(ctx); fault != "" || err != nil || strings.Contains(qemu.Console(), "new") {
			t.Fatalf("after a cut: %q, %v, and it printed %q", fault, err, qemu.Console())
		}
	}
	link := debugConnect(t, way, peripherals.ForFlashing)
	testenv.Must(t, errors.Join(debugFlash(ctx, link, way.Board(), image), link.Close(ctx)))
	qemu.AwaitConsole("new 0")
}

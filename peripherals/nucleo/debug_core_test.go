package nucleo

import (
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

func TestGDBWayWritesRAMAndRegistersButNoFlash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newDebugRig(t, debugF401, "old"), t.Context()
		link := debugConnect(t, r.debugWay, peripherals.ForReading).(peripherals.CoreLink)
		for _, address := range []uint32{0x20000001, 0x40020014} {
			got := make([]byte, 4)
			testenv.Must(t, link.WriteMemory(ctx, address, []byte("pump")))
			if err := link.Read(ctx, "", address, got); err != nil || string(got) != "pump" {
				t.Errorf("%#x holds %q, %v", address, got, err)
			}
		}
		debugWantError(t, link.WriteMemory(ctx, 0x08000000, []byte{0}), peripherals.WriteRefused, "is flash")
		debugWantError(t, link.WriteMemory(ctx, 0x30000000, []byte{0}), peripherals.WriteRefused, "RAM or a register")
	})
}

func TestGDBWayFindsTheProcessStackByTheServersDescription(t *testing.T) {
	const describe, include = "qXfer:features:read:target.xml:0,1000", "qXfer:features:read:system.xml:0,1000"
	for name, test := range map[string]struct {
		replies map[string]string
		want    uint32
	}{
		"numbered in order": {map[string]string{"p12": "00100020"}, 0x20001000},
		"numbered in an included file": {map[string]string{
			describe: `l<target><reg name="r0"/><xi:include href="system.xml"/></target>`,
			include:  `l<feature><reg name="MSP" regnum="26"/><reg name="PSP"/></feature>`, "p1b": "00200020",
		}, 0x20002000},
		"unavailable":     {map[string]string{"p12": "xxxxxxxx"}, 0},
		"not described":   {map[string]string{describe: "l<target/>"}, 0},
		"includes itself": {map[string]string{describe: `l<xi:include href="target.xml"/>`}, 0},
	} {
		debugRun(t, name, func(t *testing.T) {
			r := newDebugRig(t, debugF401, "old")
			r.answer(test.replies)
			got, err := debugConnect(t, r.debugWay, peripherals.ForReading).(peripherals.HaltedCore).ProcessStack(t.Context())
			if test.want == 0 {
				debugWantError(t, err, peripherals.NotReadable, "process stack")
			}
			if got != test.want || r.sent("M", "P", "s") != "" {
				t.Errorf("got %#x, %v, after %q", got, err, r.requests)
			}
		})
	}
}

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

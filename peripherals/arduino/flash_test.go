package arduino

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func holds(board *sim.Board, image boards.Image) bool {
	return bytes.HasPrefix(board.Flash(), image.Segments[0].Data)
}

func TestABadFlashIsRefusedBeforeAnyPageIsWritten(t *testing.T) {
	uno := entry(t, "arduino-uno")
	good := sim.Program(uno, "new", 1000).IntelHex()
	for name, test := range map[string]struct {
		args      object
		signature string
		code      tools.Code
		cause     string
	}{
		"bad checksum":    {object{"data": bytes.Replace(good, []byte("FFCF"), []byte("FFCE"), 1)}, "", peripherals.BadImage, "checksum"},
		"cut short":       {object{"data": good[:len(good)-12]}, "", peripherals.BadImage, "no end record"},
		"too large":       {object{"data": sim.Program(uno, "", 40000).IntelHex()}, "", peripherals.BadImage, "too large"},
		"over bootloader": {object{"data": sim.Program(uno, "", 32300).IntelHex()}, "", peripherals.BadImage, "bootloader"},
		"wrong chip":      {object{"data": good}, "1e9406", peripherals.WrongChip, "claims to be ATmega168"},
		"no source":       {nil, "", tools.InvalidArgs, "exactly one"},
		"two sources":     {object{"data": good, "path": "a.hex"}, "", tools.InvalidArgs, "exactly one"},
		"outside":         {object{"path": "../a.hex"}, "", tools.Denied, "workspace"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, actual := newRig(t), uno
				if test.signature != "" {
					actual.Chip.Signature = test.signature
				}
				board := r.plug("uno", uno.ID, sim.Options{Board: actual}, nil)
				wantError(t, r.call("hardware_flash", test.args), test.code, test.cause)
				if writes := board.Stats().UnitWrites; writes > 0 {
					t.Errorf("%d pages were written", writes)
				}
			})
		})
	}
}

func TestA328PBIsTakenForA328P(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, clone := newRig(t), entry(t, "arduino-uno")
		clone.Chip.Signature = "1e9516"
		board, image := r.plug("uno", clone.ID, sim.Options{Board: clone}, nil), sim.Program(clone, "new", 32256)
		testenv.Write(t, r.workspace, "build/new.hex", image.IntelHex())
		wantResult(t, r.call("hardware_flash", object{"path": "build/new.hex"}), `"chip":"ATmega328PB"`, `"verified":true`)
		if !holds(board, image) {
			t.Error("the board does not hold the image")
		}
	})
}

// wornOut is a chip in which one bit of one page can no longer be set.
type wornOut struct {
	*sim.Cable
	page []byte
}

func (w wornOut) Write(data []byte) (int, error) {
	if at := bytes.Index(data, w.page); at >= 0 {
		data = bytes.Clone(data)
		data[at] ^= 1
	}
	return w.Cable.Write(data)
}

func TestAPageThatDoesNotTakeFailsTheFlash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, uno := newRig(t), entry(t, "arduino-uno")
		image := sim.Program(uno, "new", 1000)
		r.plug("uno", uno.ID, sim.Options{}, func(cable *sim.Cable) line.Port { return wornOut{cable, image.Segments[0].Data[0x180:0x200]} })
		wantError(t, r.call("hardware_flash", object{"data": image.IntelHex()}), peripherals.VerifyFailed, "0x180")
	})
}

func TestACallerWhoLeavesDoesNotLeaveHalfAProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, uno := newRig(t), entry(t, "arduino-uno")
		board, image := r.plug("uno", uno.ID, sim.Options{}, nil), sim.Program(uno, "new", 1000)
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		ctx = tools.WithProgress(ctx, func(progress tools.Progress) {
			if progress.Stage == "write" {
				leave()
			}
		})
		wantResult(t, r.callAs(ctx, tools.CLI, "hardware_flash", object{"data": image.IntelHex()}))
		if ctx.Err() == nil || !holds(board, image) {
			t.Error("the flash did not go on to its end")
		}
	})
}

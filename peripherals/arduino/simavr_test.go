package arduino

import (
	"bytes"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func (r *rig) emulate(kind avr.Kind) *avr.Board {
	emulated := avr.Start(r.t, kind)
	board, err := New(Options{Name: "board", Board: entry(r.t, kind.ID), Path: emulated.Port})
	testenv.Must(r.t, err)
	testenv.Must(r.t, r.set.Add(board))
	return emulated
}

func TestASketchRunsAfterARealBootloaderTookIt(t *testing.T) {
	for bootloader, kind := range map[string]avr.Kind{"Optiboot 4.4": avr.Uno(), "ATmegaBOOT 1.16": avr.OldNano()} {
		t.Run(bootloader, func(t *testing.T) {
			t.Parallel()
			r, sketch := newRig(t), kind.Compile(t, avr.Printing("hello"))
			emulated := r.emulate(kind)
			wantResult(t, r.call("hardware_flash", object{"data": testenv.Read(t, sketch.Hex)}), bootloader)
			if !bytes.HasPrefix(emulated.Flash(), testenv.Read(t, sketch.Bin)) {
				t.Error("the emulator's flash does not hold the sketch")
			}
			testenv.Must(t, r.set.Close())
			emulated.AwaitConsole("hello 1")
		})
	}
}

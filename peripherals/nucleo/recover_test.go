package nucleo

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestACoreThatAKilledReadLeftHaltedIsResumed(t *testing.T) {
	bench := wired(t, "nucleo-f401re", "gdb")
	synctest.Test(t, func(t *testing.T) {
		wire, dead, commits := &flashtest.Wire{}, false, 0
		disk := &flashtest.Disk{Refuse: func() bool { commits++; return dead }}
		_, connect := bench.Build(t, simulator.Program(bench.Board, "old", 2000), wire)
		start := func() *flashtest.Host {
			host := flashtest.NewHost(t, peripherals.Options{Journal: disk})
			testenv.Must(t, host.Add(connect(), peripherals.Settings{}))
			return host
		}
		host := start()
		for range 10 {
			flashtest.WantResult(t, host.Call("hardware_memory_read", nil), `"reset":false`)
		}
		if commits != 1 {
			t.Errorf("ten reads wrote to the disk %d times", commits)
		}
		host.CallAs(tools.WithProgress(t.Context(), func(progress tools.Progress) {
			if progress.Stage == "read" {
				dead = true
				wire.SetCut(true)
			}
		}), tools.CLI, "hardware_memory_read", flashtest.Args{"length": 65536})
		host.Close()
		dead = false
		wire.SetCut(false)

		host = start()
		host.BeDaemon()
		host.AwaitEvent("board_resumed")
		time.Sleep(time.Second)
		flashtest.WantResult(t, host.Call("serial_read", nil), `"old"`)
	})
}

// withECC is a chip on which a power cut tears the write at one address, which
// then cannot be read until it is written again.
type withECC struct {
	peripherals.Programmable
	at             uint32
	cut, off, torn bool
}

type eccLink struct {
	peripherals.Link
	chip *withECC
}

func (e *withECC) Connect(ctx context.Context, purpose peripherals.Purpose) (peripherals.Link, error) {
	if e.off {
		return nil, tools.Errorf(peripherals.PortMissing, "no power")
	}
	link, err := e.Programmable.Connect(ctx, purpose)
	return eccLink{link, e}, err
}

func (l eccLink) Read(ctx context.Context, region string, address uint32, data []byte) error {
	if l.chip.torn && address == l.chip.at {
		return tools.Errorf(peripherals.NotReadable, "bus error")
	}
	return l.Link.Read(ctx, region, address, data)
}

func (l eccLink) Write(ctx context.Context, address uint32, data []byte) error {
	if address == l.chip.at {
		if l.chip.torn = !l.chip.cut; l.chip.torn {
			l.chip.cut, l.chip.off = true, true
			return tools.Errorf(peripherals.LinkFailed, "power cut")
		}
	}
	return l.Link.Write(ctx, address, data)
}

func TestAWordThatAPowerCutMadeUnreadableIsWrittenAgain(t *testing.T) {
	bench := wired(t, "nucleo-l432kc", "gdb")
	image := simulator.Program(bench.Board, "new", 9000).Segments[0].Data
	for _, at := range []uint32{0x08000000, 0x08001000} {
		for _, journalled := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				board, connect := bench.Build(t, simulator.Program(bench.Board, "old", 9000), &flashtest.Wire{})
				chip := &withECC{Programmable: connect().(peripherals.Programmable), at: at, cut: !journalled, torn: !journalled}
				host := flashtest.NewHost(t, peripherals.Options{})
				testenv.Must(t, host.Add(chip, peripherals.Settings{}))
				if reply := host.Call("hardware_flash", flashtest.Args{"data": image}); journalled {
					flashtest.WantError(t, reply, peripherals.Interrupted)
					chip.off = false
					host.BeDaemon()
					flashtest.WantText(t, host.AwaitEvent("flash_recovered"), `"outcome":"flashed"`)
				} else {
					flashtest.WantError(t, reply, peripherals.NotReadable, `"backup"=false with "force"`)
					flashtest.WantResult(t, host.Call("hardware_flash", flashtest.Args{"data": image, "backup": false, "force": true}))
				}
				if chip.torn || !bytes.HasPrefix(board.Flash(), image) {
					t.Errorf("0x%x was not written again", at)
				}
			})
		}
	}
}

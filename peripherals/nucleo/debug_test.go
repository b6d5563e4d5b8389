package nucleo

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

const debugF401 = "nucleo-f401re"

func debugRun(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestGDBWayFlashesEveryNucleoAndRunsItOnlyAtClose(t *testing.T) {
	for _, entry := range boards.Builtin().Boards() {
		if entry.OpenOCD == "" {
			continue
		}
		debugRun(t, entry.ID, func(t *testing.T) {
			r := newDebugRig(t, entry.ID, "old")
			link := debugConnect(t, r.debugWay, peripherals.ForFlashing)
			console := r.console(t)
			if got, want := link.Identity(), (peripherals.Identity{Signature: entry.Chip.Signature, FlashSize: entry.Flash().Size}); got != want {
				t.Errorf("it is %+v, want %+v", got, want)
			}
			image := simulator.Program(entry, "new", 20<<10)
			testenv.Must(t, debugFlash(t.Context(), link, entry, image))
			time.Sleep(time.Second)
			if heard := console(); heard != "" || !bytes.HasPrefix(r.chip.Flash(), image.Segments[0].Data) {
				t.Errorf("it printed %q before Close, or holds something else", heard)
			}
			testenv.Must(t, link.Close(t.Context()))
			synctest.Wait()
			if heard := console(); heard != "new\r\n" {
				t.Errorf("it printed %q", heard)
			}
		})
	}
}

func TestGDBWayWritesAsEachServerNeeds(t *testing.T) {
	text := func(s string) string { return hex.EncodeToString([]byte(s)) }
	const wholeUnit = "vFlashErase:8000000,4000 | vFlashWrite:8000000 | vFlashWrite:8001000 | vFlashWrite:8002000 | vFlashWrite:8003000 | vFlashDone"
	for name, test := range map[string]struct {
		replies map[string]string
		want    string
	}{
		"OpenOCD": {nil, "reset init | vFlashErase:8000000,4000 | vFlashWrite:8000020 | vFlashDone | vFlashWrite:8003fe0 | vFlashDone | " +
			"vFlashWrite:8000000 | vFlashDone | reset run | D"},
		"st-util": {map[string]string{"version": "", "reset": "OK", "D": ""}, "reset | " + wholeUnit + " | reset | D | D;1"},
		"pyOCD":   {map[string]string{"version": text("Error: no such command\n")}, "reset halt | " + wholeUnit + " | reset halt | D"},
	} {
		debugRun(t, name, func(t *testing.T) {
			r := newDebugRig(t, debugF401, "old")
			r.answer(test.replies)
			image := simulator.Program(r.Board(), "new", 1000)
			image.Segments = append(image.Segments, boards.Segment{Address: 0x08003fff, Data: []byte{1}})
			link := debugConnect(t, r.debugWay, peripherals.ForFlashing)
			testenv.Must(t, errors.Join(debugFlash(t.Context(), link, r.Board(), image), link.Close(t.Context())))
			if got := r.sent("re", "vF", "D"); got != test.want {
				t.Errorf("it sent\n%s\nwant\n%s", got, test.want)
			}
		})
	}
}

func TestGDBWayOnlyErasesAUnitOfAllFF(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDebugRig(t, debugF401, "old")
		blank := boards.Image{Segments: []boards.Segment{{Address: 0x08000000, Data: []byte{boards.Erased}}}}
		testenv.Must(t, debugFlash(t.Context(), debugConnect(t, r.debugWay, peripherals.ForFlashing), r.Board(), blank))
		if got := r.sent("vF"); got != "vFlashErase:8000000,4000" {
			t.Errorf("it sent %s", got)
		}
	})
}

func TestGDBWayErasesNothingWhenTheServersBlocksAreLarger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDebugRig(t, debugF401, "old")
		r.options.Board = debugEntry(t, "nucleo-f103rb")
		link := debugConnect(t, r.debugWay, peripherals.ForFlashing)
		debugWantError(t, link.Write(t.Context(), 0x08000000, make([]byte, 1024)), peripherals.WriteRefused, "16384 bytes at a time")
		if link.Identity().Signature != "433" || r.sent("vF") != "" {
			t.Errorf("it is %+v, and was sent %s", link.Identity(), r.sent("vF"))
		}
	})
}

func TestGDBWayReadsWithoutAResetAndAlwaysResumes(t *testing.T) {
	for name, trouble := range map[string]func(*debugRig, context.CancelFunc, string) (string, bool){
		"no trouble": func(*debugRig, context.CancelFunc, string) (string, bool) { return "", false },
		"refused": func(_ *debugRig, _ context.CancelFunc, request string) (string, bool) {
			return "E0E", request[0] == 'm'
		},
		"garbled": func(_ *debugRig, _ context.CancelFunc, request string) (string, bool) { return "?", request[0] == 'm' },
		"garbled greeting": func(r *debugRig, _ context.CancelFunc, _ string) (string, bool) {
			return "PacketSize=?", len(r.requests) == 1
		},
		"cancelled at once": func(_ *debugRig, cancel context.CancelFunc, _ string) (string, bool) { cancel(); return "", false },
		"cancelled with no reply": func(_ *debugRig, cancel context.CancelFunc, request string) (string, bool) {
			if strings.HasPrefix(request, "m8") {
				cancel()
				return "O", true
			}
			return "", false
		},
	} {
		debugRun(t, name, func(t *testing.T) {
			r := newDebugRig(t, debugF401, "old")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.intercept = func(request string) (string, bool) { return trouble(r, cancel, request) }
			data := make([]byte, 5001)
			link, err := r.Connect(ctx, peripherals.ForReading)
			if err == nil {
				err = link.Read(ctx, boards.Flash, 0x08000001, data)
				testenv.Must(t, link.Close(ctx))
			}
			if works := name == "no trouble" || name == "garbled greeting"; (err == nil) != works || works != bytes.Equal(data, r.chip.Flash()[1:5002]) {
				t.Errorf("the read ended with %v", err)
			}
			console := r.console(t)
			time.Sleep(time.Second)
			if !strings.Contains(console(), "old") || r.sent("reset") != "" {
				t.Errorf("the program does not run, or was reset: %q", r.requests)
			}
		})
	}
}

func TestGDBWayTellsZerosFromMemoryThatCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDebugRig(t, debugF401, "old", func(o *simulator.Options) { o.ReadProtected = true })
		link, ctx := debugConnect(t, r.debugWay, peripherals.ForFlashing), t.Context()
		data := bytes.Repeat([]byte{1}, 5003)
		if err := link.Read(ctx, "sram", 0x20000002, data); err != nil || !bytes.Equal(data, make([]byte, len(data))) {
			t.Errorf("RAM full of zeros: %v", err)
		}
		debugWantError(t, link.Read(ctx, "sram", 0x30000000, data), peripherals.NotReadable, "has memory there")
		debugWantError(t, link.Read(ctx, boards.Flash, 0x08000000, data), peripherals.NotReadable, "read-protected")
		debugWantError(t, link.Write(ctx, 0x08000000, make([]byte, 16<<10)), peripherals.WriteRefused, "read-protected")
		r.intercept = func(string) (string, bool) { return "E0E", true } // the probe is pulled out
		debugWantError(t, link.Read(ctx, boards.Flash, 0x08000000, data), peripherals.LinkFailed, "lost the chip")
		debugWantError(t, link.Write(ctx, 0x08000000, make([]byte, 16<<10)), peripherals.LinkFailed, "lost the chip")
		debugWantError(t, link.Close(ctx), peripherals.LinkFailed, "may still be halted")
	})
}

func TestGDBWayResetsASleepingCoreToFlashItButNotToLookAtIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDebugRig(t, debugF401, simulator.Sleep)
		_, err := r.Connect(t.Context(), peripherals.ForReading)
		debugWantError(t, err, peripherals.NoAnswer, "asleep")
		_, err = r.Fault(t.Context())
		debugWantError(t, err, peripherals.NoAnswer, "asleep")
		if got := r.sent("re"); got != "resume | resume" {
			t.Errorf("it sent %s", got)
		}
		link := debugConnect(t, r.debugWay, peripherals.ForFlashing)
		testenv.Must(t, debugFlash(t.Context(), link, r.Board(), simulator.Program(r.Board(), "awake", 0)))
	})
}

func TestGDBWayRetriesIDZeroUnderResetAndErasesNothing(t *testing.T) {
	for name, pinHelps := range map[string]bool{"the reset pin helps": true, "nothing helps": false} {
		debugRun(t, name, func(t *testing.T) {
			r := newDebugRig(t, debugF401, "old")
			r.intercept = func(request string) (string, bool) { // as st-util
				reply, ok := map[string]string{"version": "", "reset": "OK", "jtag_reset": "OK", "me0042000,4": "00000000"}[request]
				return reply, ok && (request[0] != 'm' || !pinHelps || r.sent("jtag_reset") == "")
			}
			link, err := r.Connect(t.Context(), peripherals.ForFlashing)
			if pinHelps {
				testenv.Must(t, err)
				testenv.Must(t, link.Close(t.Context()))
			} else {
				debugWantError(t, err, peripherals.NoAnswer, "not answering: its id reads as 0x0")
			}
			if r.sent("jtag_reset") == "" || r.chip.Stats().UnitWrites != 0 {
				t.Errorf("it sent %q", r.requests)
			}
		})
	}
}

func TestGDBWayNoticesAResetThatFailedWithOK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDebugRig(t, debugF401, "old")
		complaint := hex.EncodeToString([]byte("Error: no probe\n"))
		r.answer(map[string]string{"version": complaint, "reset halt": complaint, "reset halt hardware": complaint})
		_, err := r.Connect(t.Context(), peripherals.ForFlashing)
		debugWantError(t, err, peripherals.NoAnswer, "no probe")
	})
}

func TestGDBWayNamesAFault(t *testing.T) {
	const causes = ": undefined instruction (CFSR 0x00010000, HFSR 0x40000000)"
	for name, test := range map[string]struct{ id, text, want string }{
		"healthy":   {debugF401, "fine", ""},
		"crashed":   {debugF401, simulator.Crash, "the core is in its HardFault handler" + causes},
		"Cortex-M0": {"nucleo-f030r8", simulator.Crash, "the core is in its HardFault handler"},
		"blank":     {debugF401, "", "the core is locked up" + causes},
	} {
		debugRun(t, name, func(t *testing.T) {
			r := newDebugRig(t, test.id, test.text, func(o *simulator.Options) {
				if test.text == "" {
					o.Image = boards.Image{}
				}
			})
			if got, err := r.Fault(t.Context()); got != test.want || err != nil || r.sent("re") != "resume" {
				t.Errorf("got %q, %v, after %q", got, err, r.sent("re"))
			}
		})
	}
}

func TestGDBWayConnectsOnlyWhenAskedAndSaysWhatIsMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		way, dials := debugWayTo(t, debugEntry(t, debugF401), " 127.0.0.1:3333\r\n"), 0
		way.dial = func(context.Context, string, string) (net.Conn, error) { dials++; return nil, syscall.ECONNREFUSED }
		if route := way.Route(); route.Way != "gdb" || route.Port != "127.0.0.1:3333" || !route.Present || route.Resets || route.Lacks != nil || dials > 0 {
			t.Errorf("the route is %+v, after %d dials", route, dials)
		}
		_, err := way.Connect(t.Context(), peripherals.ForReading)
		debugWantError(t, err, peripherals.PortMissing, "no GDB server at 127.0.0.1:3333")
		for _, address := range []string{"3333", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", "tcp://127.0.0.1:3333"} {
			_, err := New(Options{Board: way.Board(), GDB: address})
			debugWantError(t, err, tools.InvalidArgs, "host and port")
		}
	})
}

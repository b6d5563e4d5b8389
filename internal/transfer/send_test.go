package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/download"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestATransferredFileIsFlashedAsALocalOneIs(t *testing.T) {
	t.Parallel()
	sketch := avr.Uno().Compile(t, avr.Printing("hello"))
	for name, path := range map[string]string{"hex": sketch.Hex, "bin": sketch.Bin, "export": sketch.WithBootloader, "elf": sketch.ELF, "debug": sketch.ELF} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, local, remote := testenv.Read(t, path), newDevice(t), newDevice(t)
			args := object{"board": "uno", "label": "hello", "backup": false}
			want := result(t, local.use("hardware_flash", args, object{"data": file}))
			sent := remote.send(prepare(t, file, Options{SHA256: strings.ToUpper(hashOf(file)), Debug: name == "debug"}), "uno")
			got := result(t, remote.use("hardware_flash", args, sent.Args))
			if says := strings.Contains(fmt.Sprint(got["left_out"]), "debug data"); says != (name == "elf") {
				t.Errorf("it left out %v", got["left_out"])
			} else if says {
				delete(got, "left_out")
			}
			if !reflect.DeepEqual(got, want) || sent.Image != want["image"] {
				t.Errorf("got %v with the image %s\nwant %v", got, sent.Image, want)
			}
			kept := remote.kept("uno")
			if wantKept := local.kept("uno"); name != "elf" && !reflect.DeepEqual(kept, wantKept) {
				t.Errorf("the history keeps %v, want %v", kept, wantKept)
			}
			if name != "debug" && sent.Bytes > int(want["bytes"].(float64))+300 {
				t.Errorf("%d bytes were sent for an image of %v", sent.Bytes, want["bytes"])
			}

			// What the other device has only in another board's history is not sent either.
			again := local.send(prepare(t, file, Options{Debug: name == "debug"}), "uno2")
			if name == "export" {
				if again.Calls != 2 || again.Bytes > 700 {
					t.Errorf("its bootloader took %+v", again)
				}
			} else if again.Calls != 1 || again.Bytes > maxOffer {
				t.Errorf("an image in the history took %+v", again)
			}
		})
	}
}

func TestAFileIsRefusedAsInALocalFlash(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	sketch, program := avr.Uno().Compile(t, avr.Printing("hello")), noise(t, "a", 500)
	for name, test := range map[string]struct {
		file  []byte
		board string
		args  object
	}{
		"another machine": {testenv.Read(t, sketch.ELF), "pump", nil},
		"another flash":   {program, "uno", nil},
		"no such board":   {program, "pumps", nil},
		"an address":      {program, "pump", object{"address": tools.Address(0x08000000)}},
		"a wrong hash":    {program, "pump", object{"sha256": hashOf(nil)}},
		"cut short":       {program[:len(program)/2], "pump", nil},
		"an archive":      {[]byte("PK\x03\x04 and so on"), "pump", nil},
		"64 bits":         {append([]byte("\x7fELF\x02\x01"), make([]byte, 1<<16)...), "pump", nil},
		"empty":           {[]byte{}, "pump", nil},
	} {
		want := d.use("hardware_flash", object{"board": test.board, "data": test.file}, test.args).Error
		sum, _ := test.args["sha256"].(string)
		firmware, err := Prepare(test.file, Options{SHA256: sum})
		if target := (Target{Board: test.board}); err == nil {
			if address, given := test.args["address"].(tools.Address); given {
				target.Address = &address
			}
			_, err = firmware.Send(t.Context(), d.call, target)
		}
		if err == nil || !reflect.DeepEqual(tools.AsError(err), want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	if wrongHash != download.WrongHash || badImage != peripherals.BadImage {
		t.Error("the codes differ from a flash's")
	}
}

func TestATestRunsAStagedFile(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	d.rule(tools.Rules{Allow: []string{"hardware_test"}})
	sent := d.send(prepare(t, sim.Program(entry(t, "arduino-uno"), "PASS", 300).IntelHex(), Options{}), "uno")
	if got := result(t, d.use("hardware_test", object{"board": "uno", "pass": "PASS", "backup": false}, sent.Args)); got["verdict"] != "passed" {
		t.Errorf("got %v", got)
	}
}

func TestATransferResumesWithOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	file := noise(t, "a", 40_000)
	whole := len(prepare(t, file, Options{}).stream("", nil).data)
	for name, test := range map[string]struct {
		meanwhile func(d *device, partial string)
		chunk     int
		arrived   int
	}{
		"after a drop":       {func(*device, string) {}, 1000, 10_000},
		"in other chunks":    {func(*device, string) {}, 4097, 10_000},
		"after a restart":    {func(d *device, _ string) { d.restart() }, 1000, 10_000},
		"after a torn write": {func(d *device, path string) { _ = os.Truncate(path, 5500); d.restart() }, 1000, 5000},
		"after an eviction":  {func(_ *device, path string) { os.Remove(path) }, 1000, 0},
		"after a flipped bit": {func(d *device, path string) {
			content := testenv.Read(t, path)
			content[3500] ^= 1
			testenv.Write(t, d.folder, filepath.Base(path), content)
			d.restart()
		}, 1000, 3000},
	} {
		d := newDevice(t)
		_, err := prepare(t, file, Options{}).Send(t.Context(), d.dropAfter(10), Target{Board: "pump", ChunkBytes: 1000})
		wantError(t, err, tools.Timeout, "no answer")
		test.meanwhile(d, filepath.Join(d.folder, folder{path: d.folder}.list()[0].Name()))

		var seen []tools.Progress
		ctx := tools.WithProgress(t.Context(), func(p tools.Progress) { seen = append(seen, p) })
		sent, err := prepare(t, file, Options{}).Send(ctx, d.call, Target{Board: "pump", ChunkBytes: test.chunk})
		testenv.Must(t, err)
		if missing := whole - test.arrived; sent.Bytes < missing || sent.Bytes > missing+maxOffer {
			t.Errorf("%s, %d bytes were sent for the %d missing", name, sent.Bytes, missing)
		}
		if first, last := seen[0], seen[len(seen)-1]; first.Done != test.arrived || last != (tools.Progress{Stage: "send", Done: whole, Total: whole}) {
			t.Errorf("%s, progress went from %v to %v", name, first, last)
		}
		if left := (folder{path: d.folder}).list(); len(left) != 1 || left[0].Name() != sent.Args["staged"] {
			t.Errorf("%s, the folder has %v", name, left)
		}
	}
}

func TestATransferOutlastsADeviceThatRestartsAndLosesChunks(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	var calls atomic.Int32
	sent, err := prepare(t, noise(t, "a", 20_000), Options{}).Send(t.Context(), func(ctx context.Context, request tools.Request) tools.Reply {
		switch calls.Add(1) {
		case 5:
			return tools.Failure("", tools.Errorf(tools.Unavailable, "edgeclaw is stopping"))
		case 15:
			os.RemoveAll(d.folder)
			d.restart()
		}
		d.call(ctx, request) // and each comes twice
		return d.call(ctx, request)
	}, Target{Board: "pump", ChunkBytes: 1000, InFlight: 1})
	testenv.Must(t, err)
	result(t, d.use("hardware_flash", object{"board": "pump", "dry_run": true}, sent.Args))
}

func TestADeviceThatStaysAwayIsGivenUpOn(t *testing.T) {
	firmware := prepare(t, noise(t, "a", 2000), Options{})
	synctest.Test(t, func(t *testing.T) {
		reply, began := tools.Reply{OK: true, Result: []byte("{}")}, time.Now()
		_, err := firmware.Send(t.Context(), func(context.Context, tools.Request) tools.Reply {
			defer func() { reply = tools.Failure("", tools.Errorf(tools.Unavailable, "edgeclaw is stopping")) }()
			return reply
		}, Target{})
		if wantError(t, err, tools.Unavailable, "stopping"); time.Since(began) != 15*firstPause {
			t.Errorf("it tried for %v", time.Since(began))
		}
	})
}

func TestAsManyChunksAreInFlightAsWereAskedFor(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	var calls, waiting atomic.Int32
	full := make(chan struct{})
	_, err := prepare(t, noise(t, "a", 20_000), Options{}).Send(t.Context(), func(ctx context.Context, request tools.Request) tools.Reply {
		var args stageArgs
		_ = json.Unmarshal(request.Args, &args)
		defer waiting.Add(-1)
		if count := waiting.Add(1); count > 3 || len(args.Data) > 1000 {
			t.Errorf("%d calls are in flight, one with %d bytes", count, len(args.Data))
		}
		if number := calls.Add(1); number == 4 {
			close(full)
		} else if number > 1 {
			<-full
		}
		return d.call(ctx, request)
	}, Target{Board: "pump", ChunkBytes: 1000, InFlight: 3})
	testenv.Must(t, err)
}

func TestOneFirmwareGoesToManyBoardsAtOnce(t *testing.T) {
	t.Parallel()
	firmware := prepare(t, sim.Program(entry(t, "arduino-uno"), "a", 9000).IntelHex(), Options{Cache: t.TempDir()})
	var senders sync.WaitGroup
	for _, d := range []*device{newDevice(t), newDevice(t)} {
		for _, board := range []string{"uno", "uno2"} {
			senders.Go(func() {
				if sent, err := firmware.Send(t.Context(), d.call, Target{Board: board, ChunkBytes: 512}); err != nil || sent.Image != firmware.image.Hash() {
					t.Errorf("got %+v, %v", sent, err)
				}
			})
		}
	}
	senders.Wait()
}

func TestASmallEditCostsFewBytes(t *testing.T) {
	t.Parallel()
	d, options := newDevice(t), Options{Cache: t.TempDir()}
	compiled := func(source string) *Firmware {
		return prepare(t, testenv.Read(t, avr.Uno().Compile(t, source).Hex), options)
	}
	first := d.send(compiled(avr.Printing("hello")), "uno")
	if again := d.send(compiled(avr.Printing("hello")), "uno"); again.Calls != 1 || again.Bytes > maxOffer {
		t.Errorf("a staged file took %+v", again)
	}
	result(t, d.use("hardware_flash", object{"board": "uno", "backup": false}, first.Args))
	os.RemoveAll(d.folder) // so that the history alone has the base
	edited := compiled(strings.Replace(avr.Printing("hello"), "delay(200);", "delay(200); PORTB ^= 32;", 1))
	if sent := d.send(edited, "uno"); sent.Bytes > 400 || sent.Bytes > first.Bytes/4 {
		t.Errorf("the edit took %d bytes, and the sketch %d", sent.Bytes, first.Bytes)
	}
}

func TestABaseThatTheDeviceLosesIsDoneWithout(t *testing.T) {
	t.Parallel()
	d, options := newDevice(t), Options{Cache: t.TempDir()}
	image := sim.Program(entry(t, "nucleo-f401re"), "a", 5000)
	base := d.send(prepare(t, image.IntelHex(), options), "pump").Args["staged"].(string)
	image.Segments[0].Data[3000]++
	sent, err := prepare(t, image.IntelHex(), options).Send(t.Context(), func(ctx context.Context, request tools.Request) tools.Reply {
		defer testenv.Write(t, d.folder, base, "spoilt") // once it has been offered
		return d.call(ctx, request)
	}, Target{Board: "pump"})
	if err != nil || sent.Image != image.Hash() || sent.Calls != 4 {
		t.Errorf("got %+v, %v", sent, err)
	}
}

func TestAnAnswerThatIsOfNoUseEndsTheTransfer(t *testing.T) {
	t.Parallel()
	firmware := prepare(t, noise(t, "a", 2000), Options{})
	gaps := `{"missing":{"` + firmware.stream("", nil).id + `":[[-5,99999]]},"bases":["../../etc"]}`
	for _, test := range []struct {
		reply tools.Reply
		code  tools.Code
		says  string
	}{
		{tools.Failure("", tools.Errorf(tools.TooLarge, "too large")), tools.TooLarge, "chunk_bytes"},
		{tools.Failure("", tools.Errorf(tools.UnknownTool, "unknown")), tools.UnknownTool, "upgrade"},
		{tools.Reply{}, tools.Failed, "makes no sense"},
		{tools.Reply{OK: true, Result: []byte(`{"staged":true,"image":"\u001b[2J"}`)}, tools.Failed, "makes no sense"},
		{tools.Reply{OK: true, Result: []byte(gaps)}, tools.Failed, "does not keep"},
	} {
		_, err := firmware.Send(t.Context(), func(context.Context, tools.Request) tools.Reply { return test.reply }, Target{})
		wantError(t, err, test.code, test.says)
	}
	for setting, target := range map[string]Target{"chunk_bytes": {ChunkBytes: MaxChunkBytes + 1}, "in_flight": {InFlight: -1}} {
		_, err := firmware.Send(t.Context(), nil, target)
		wantError(t, err, tools.InvalidArgs, setting)
	}
}

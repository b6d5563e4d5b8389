package arduino

import (
	"bytes"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/download"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestABadFlashIsRefusedBeforeAnyPageIsWritten(t *testing.T) {
	uno := entry(t, "arduino-uno")
	good, other := simulator.Program(uno, "new", 1000).IntelHex(), uno
	other.Chip.Signature = "1e9406"
	table := boards.Image{Segments: []boards.Segment{{Address: 0x1000, Data: []byte("table")}}}
	for name, test := range map[string]struct {
		setup
		args  object
		code  tools.Code
		cause string
	}{
		"bad checksum":    {setup{}, object{"data": bytes.Replace(good, []byte("FFCF"), []byte("FFCE"), 1)}, peripherals.BadImage, "checksum"},
		"cut short":       {setup{}, object{"data": good[:len(good)-12]}, peripherals.BadImage, "no end record"},
		"too large":       {setup{}, object{"data": simulator.Program(uno, "", 40000).IntelHex()}, peripherals.BadImage, "too large"},
		"over bootloader": {setup{}, object{"data": simulator.Program(uno, "", 32300).IntelHex(), "force": true}, peripherals.BadImage, "bootloader"},
		"no program":      {setup{}, object{"data": table.IntelHex()}, peripherals.BadImage, "force"},
		"wrong chip":      {setup{actual: simulator.Options{Board: other}}, object{"data": good, "force": true}, peripherals.WrongChip, "claims to be ATmega168"},
		"wrong hash":      {setup{}, object{"data": good, "sha256": strings.Repeat("0", 64)}, download.WrongHash, "sha256"},
		"no source":       {setup{}, nil, tools.InvalidArgs, "exactly one"},
		"two sources":     {setup{}, object{"data": good, "path": "a.hex"}, tools.InvalidArgs, "exactly one"},
		"no hash":         {setup{}, object{"url": "http://firmware.invalid/a.hex"}, tools.InvalidArgs, "sha256"},
		"outside":         {setup{}, object{"path": "../a.hex"}, tools.Denied, "workspace"},
		"broken expect":   {setup{}, object{"data": good, "expect": "ready ("}, tools.InvalidArgs, "expect"},
		"empty expect":    {setup{}, object{"data": good, "expect": "ready|"}, tools.InvalidArgs, "prints nothing"},
		"swapped cables":  {setup{old: "vent v2", settings: peripherals.Settings{Identify: "^pump"}}, object{"data": good}, peripherals.WrongBoard, "vent v2"},
		"another bootloader": {
			setup{actual: simulator.Options{BootloaderBaud: 57600}, id: "arduino-uno", bootloaderBaud: 57600},
			object{"data": simulator.Program(uno, "", 31232).IntelHex(), "force": true}, peripherals.BadImage, "ATmegaBOOT 1.16, which answered, starts at 0x7800",
		},
		"never erased": {
			setup{id: "arduino-mega"}, object{"data": simulator.Program(entry(t, "arduino-mega"), "", 0x3c001).IntelHex()}, peripherals.BadImage, "not erase",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(test.setup)
				wantError(t, r.Call("hardware_flash", test.args), test.code, test.cause)
				if writes := board.Stats().UnitWrites; writes > 0 {
					t.Errorf("%d pages were written", writes)
				}
				wantResult(t, r.Call("hardware_flash_history", nil), `"versions":[]`)
			})
		})
	}
}

func TestA328PBIsTakenForA328P(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		clone := entry(t, "arduino-uno")
		clone.Chip.Signature = "1e9516"
		board := r.plug(setup{actual: simulator.Options{Board: clone}})
		image := board.program("new", 32256)
		testenv.Write(t, r.Workspace, "build/new.hex", image.IntelHex())
		wantResult(t, r.Call("arduino_upload", object{"path": "build/new.hex"}), `"chip":"ATmega328PB"`, `"verified":true`)
		if !board.holds(image) {
			t.Error("the board does not hold the image")
		}
	})
}

func TestTheRightBoardPassesItsIdentifyPattern(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{old: "pump v1", settings: peripherals.Settings{Identify: `^pump v\d$`}})
		// Whoever flashes a program that does not print it can still take that back.
		wantResult(t, r.flash(board.program("", 500), nil), "known by its flash")
		wantResult(t, r.Call("hardware_rollback", object{"expect": "pump v1"}))
		wantResult(t, r.flash(board.program("", 500), nil))
		testenv.Must(t, r.Close())
		byHand(t, board, "", 600)
		wantError(t, r.flash(board.program("pump v3", 500), nil), peripherals.WrongBoard, "^pump", "printed nothing", "force")
		wantResult(t, r.flash(board.program("pump v3", 500), object{"force": true}), "forced")
	})
}

func TestADryRunShowsThePlanAndWhatIsUnprotected(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{id: "arduino-leonardo", old: "old"})
		wantResult(t, r.flash(board.program("new", 1000), object{"dry_run": true}),
			`"outcome":"dry_run"`, `"plan":{"units":8,"ranges":["0x0-0x3ff"],"reset":true}`, "wired reset line", "expect is not set", "ATmega32U4")
		if board.Stats().UnitWrites > 0 || len(r.Events) > 0 {
			t.Error("it wrote, or announced a flash")
		}
	})
}

func TestAMegasPlanHasTheGapsToo(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		image := r.plug(setup{id: "arduino-mega"}).program("new", 300)
		image.Segments = append(image.Segments, boards.Segment{Address: 0x20000, Data: []byte("table")})
		wantResult(t, r.flash(image, object{"dry_run": true}), `"plan":{"units":513,"ranges":["0x0-0x200ff"]`)
	})
}

func TestNothingIsWrittenWhenTheBackupCannotBeSaved(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		r.Host = flashtest.NewHost(t, peripherals.Options{Journal: &flashtest.Disk{Refuse: func() bool { return true }}})
		board := r.plug(setup{old: "old"})
		wantError(t, r.flash(board.program("new", 1000), nil), tools.Unavailable, "no space left", "nothing was written")
		if board.Stats().UnitWrites > 0 {
			t.Error("it wrote")
		}
	})
}

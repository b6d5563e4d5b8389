package peripherals_test

import (
	"bytes"
	"net"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// versioned is a simulated board that more than one host can flash.
type versioned struct {
	t     *testing.T
	entry boards.Board
	chip  *sim.Board
	place string
}

func newVersioned(t *testing.T, id, holds string) *versioned {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	options := sim.Options{Board: entry}
	if holds != "" {
		options.Image = sim.Program(entry, holds, 900)
	}
	chip, err := sim.New(options)
	testenv.Must(t, err)
	t.Cleanup(func() { chip.Close() })
	v := &versioned{t: t, entry: entry, chip: chip, place: filepath.Join(t.TempDir(), "port")}
	if entry.Chip.IsAVR() {
		testenv.Must(t, chip.ServePTY(v.place))
		return v
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	chip.ServeGDB(server)
	v.place = server.Addr().String()
	return v
}

func (v *versioned) host(options peripherals.Options) *flashtest.Host {
	var board peripherals.Peripheral
	var err error
	if v.entry.Chip.IsAVR() {
		board, err = arduino.New(arduino.Options{Name: "board", Board: v.entry, Place: peripherals.Place{Path: v.place}})
	} else {
		board, err = nucleo.New(nucleo.Options{Name: "board", Board: v.entry, GDB: v.place})
	}
	testenv.Must(v.t, err)
	host := flashtest.NewHost(v.t, options)
	testenv.Must(v.t, host.Add(board, peripherals.Settings{}))
	return host
}

func (v *versioned) flash(host *flashtest.Host, text string, ifVersion any) tools.Reply {
	return host.Call("hardware_flash", flashtest.Args{"data": sim.Program(v.entry, text, 300).IntelHex(), "label": text, "if_version": ifVersion})
}

func TestUndoPutsBackExactlyWhatWasThere(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		id, holds, says string
		version         int
	}{
		{"arduino-uno", "", `"undoes":1`, 1},
		{"nucleo-f401re", "", `"undoes":1`, 1},
		{"arduino-uno", "from the IDE", `"restores":1,"replaces":2,"undoes":2`, 2},
	} {
		t.Run(test.id+" "+test.holds, func(t *testing.T) {
			t.Parallel()
			v := newVersioned(t, test.id, test.holds)
			// With so little room, only the newest version's images are kept.
			host, before := v.host(peripherals.Options{HistoryBytes: 1}), v.chip.Flash()
			flashtest.WantResult(t, v.flash(host, "new", 0))
			flashtest.WantResult(t, host.Call("hardware_rollback", flashtest.Args{"undo": test.version}), test.says, `"verified":true`)
			if !bytes.Equal(v.chip.Flash(), before) {
				t.Error("the flash differs from what it was")
			}
			flashtest.WantError(t, host.Call("hardware_rollback", flashtest.Args{"undo": test.version}), peripherals.Conflict, "nothing was written")
		})
	}
}

func TestAConditionalFlashLeavesALaterOneAlone(t *testing.T) {
	t.Parallel()
	v, disk := newVersioned(t, "arduino-uno", ""), &flashtest.Disk{}
	host := v.host(peripherals.Options{Journal: disk})
	flashtest.WantResult(t, v.flash(host, "first", 0))
	flashtest.WantResult(t, v.flash(host, "second", 1), `"replaces":1`)
	flashtest.WantResult(t, v.flash(host, "second", 2), `"version":2`, `"unchanged":true`)
	want := peripherals.Program{Version: 2, Image: sim.Program(v.entry, "second", 300).Hash(), Outcome: "flashed", Source: "second"}
	if got, err := host.Program("board"); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	flashtest.WantResult(t, host.Call("peripheral_list", nil), `"program":{"version":2,"image":"`+want.Image)
	flashtest.WantError(t, v.flash(host, "third", 1), peripherals.Conflict, "at version 2, not 1", want.Image)
	flashtest.WantError(t, host.Call("hardware_rollback", flashtest.Args{"undo": 1}), peripherals.Conflict, "at version 2, not 1")
	flashtest.WantError(t, host.Call("hardware_rollback", flashtest.Args{"undo": 2, "version": 1}), tools.InvalidArgs, "neither version nor image")

	// Another program flashes it, and leaves no record here.
	testenv.Must(t, host.Close())
	other := v.host(peripherals.Options{})
	flashtest.WantResult(t, v.flash(other, "from the IDE", nil))
	testenv.Must(t, other.Close())
	host, before := v.host(peripherals.Options{Journal: disk}), v.chip.Flash()
	flashtest.WantError(t, host.Call("hardware_rollback", flashtest.Args{"undo": 2}), peripherals.Conflict, "something else has flashed it")
	flashtest.WantError(t, v.flash(host, "third", 2), peripherals.Conflict, "something else has flashed it")
	if !bytes.Equal(v.chip.Flash(), before) {
		t.Error("the other program was overwritten")
	}
}

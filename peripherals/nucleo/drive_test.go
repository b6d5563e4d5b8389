package nucleo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

func drivePage(code string) string {
	return `<meta http-equiv="refresh" content="0; url=http://mbed.org/device/?code=` + code + `0221AB"/>`
}

type driveMount struct{ source, point string }

// driveRig is a made-up host, whose mounts are folders and lines in its table.
type driveRig struct {
	*usbtree.Tree
	t      *testing.T
	mounts []driveMount
	// afresh is what a new mount shows, and refusal why there can be none.
	afresh  map[string]string
	refusal error
	made    int
}

func newDriveRig(t *testing.T) *driveRig {
	return &driveRig{Tree: usbtree.New(t), t: t, afresh: map[string]string{"MBED.HTM": drivePage("0720")}}
}

// plug adds an ST-Link with this serial number, which is its disk's name too.
func (r *driveRig) plug(name, position string) string {
	r.Plug(usbtree.Device{ID: "0483:374b", Serial: name, Position: position, Disk: name})
	return r.Port(name)
}

func (r *driveRig) mountAt(disk, name string) string {
	folder := filepath.Join(r.Root, "media", name)
	for name, text := range r.afresh {
		testenv.Write(r.t, folder, name, text)
	}
	r.setMounts(append(r.mounts, driveMount{disk, folder}))
	return folder
}

func (r *driveRig) setMounts(mounts []driveMount) {
	table := ""
	for _, mount := range mounts {
		table += fmt.Sprintf("40 22 8:0 / %s rw shared:5 - vfat %s rw\n", strings.ReplaceAll(mount.point, " ", `\040`), mount.source)
	}
	r.mounts = mounts
	testenv.Write(r.t, r.Root, "proc/self/mountinfo", table)
}

func (r *driveRig) mount(_ context.Context, disk string) error {
	if r.refusal == nil {
		r.made++
		r.mountAt(disk, fmt.Sprint(driveOwnPrefix, r.made))
	}
	return r.refusal
}

func (r *driveRig) unmount(_ context.Context, folder string) error {
	r.setMounts(slices.DeleteFunc(r.mounts, func(m driveMount) bool { return m.point == folder }))
	return nil
}

func (r *driveRig) way(options Options) *driveWay {
	var err error
	options.Name, options.Way = "pump", "drive"
	options.Board, err = boards.Builtin().Board("nucleo-f401re")
	testenv.Must(r.t, err)
	way, err := newBoard(options, usb.Bus{Root: r.Root}, line.Open)
	testenv.Must(r.t, err)
	way.(*driveWay).mounter = r
	return way.(*driveWay)
}

// driveWritten returns a link that has only to be closed.
func driveWritten(t *testing.T, way peripherals.Programmable, program []byte) peripherals.Link {
	t.Helper()
	link, err := way.Connect(t.Context(), peripherals.ForFlashing)
	testenv.Must(t, err)
	testenv.Must(t, link.Write(t.Context(), 0x08000000, program))
	return link
}

func TestDriveIsFoundOrTheReasonIsGiven(t *testing.T) {
	bySerial := Options{Place: peripherals.Place{Serial: "sdb"}}
	two := func(r *driveRig) {
		r.mountAt(r.plug("sda", "1-1"), "NODE_F401RE")
		r.mountAt(r.plug("sdb", "1-2"), "NODE F401RE 1")
	}
	holding := func(name, text string) func(*driveRig) {
		return func(r *driveRig) { testenv.Write(r.t, r.Root, "media/usb/"+name, text) }
	}
	for name, c := range map[string]struct {
		arrange func(*driveRig)
		options Options
		code    tools.Code
		want    string // in the error, or else the folder's name
	}{
		"the only one":       {func(r *driveRig) { r.mountAt(r.plug("sda", "1-1"), "NUCLEO") }, Options{}, "", "NUCLEO"},
		"by serial number":   {two, bySerial, "", "NODE F401RE 1"},
		"one of two":         {two, Options{}, peripherals.WrongBoard, `"sda" or "sdb"`},
		"the other's folder": {two, Options{Place: bySerial.Place, Drive: "NODE_F401RE"}, peripherals.WrongBoard, "USB port 1-1"},
		"none":               {func(*driveRig) {}, Options{}, peripherals.PortMissing, "no ST-Link"},
		"a probe with none": {func(r *driveRig) { r.Plug(usbtree.Device{ID: "0483:3752", Position: "1-1"}) },
			Options{}, peripherals.PortMissing, "shows no drive"},
		"a memory stick": {func(r *driveRig) {
			r.Plug(usbtree.Device{ID: "0781:5567", Serial: "sdb", Position: "1-1", Disk: "sdb"})
		},
			bySerial, peripherals.WrongBoard, "not an ST-Link"},
		"names in lower case": {holding("mbed.htm", "\ufeff"+strings.ToUpper(drivePage("0720"))), Options{Drive: "usb"}, "", "usb"},
		"another board's":     {holding("MBED.HTM", drivePage("0765")), Options{Drive: "usb"}, peripherals.WrongChip, "0765"},
		"any other folder":    {holding("notes.txt", "mine"), Options{Drive: "usb"}, peripherals.PortMissing, "no MBED.HTM"},
		"a file":              {holding("notes.txt", "mine"), Options{Drive: "usb/notes.txt"}, peripherals.PortMissing, "not a directory"},
		"no folder":           {func(*driveRig) {}, Options{Drive: "usb"}, peripherals.PortMissing, "no such file"},
		"not ours to mount": {func(r *driveRig) {
			testenv.Must(r.t, os.MkdirAll(r.Port("disk/by-id"), 0o755))
			testenv.Must(r.t, os.Symlink(r.plug("sda", "1-1"), r.Port("disk/by-id/usb-MBED-0:0")))
			r.refusal = fs.ErrPermission
		}, Options{}, peripherals.PortDenied, "/dev/disk/by-id/usb-MBED-0:0 /mnt/edgeclaw-drive-pump vfat noauto,user 0 0"},
		"no vfat": {func(r *driveRig) { r.plug("sda", "1-1"); r.refusal = errors.New("no such device") }, Options{}, peripherals.LinkFailed, "vfat"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDriveRig(t)
			if c.arrange(r); c.options.Drive != "" {
				c.options.Drive = filepath.Join(r.Root, "media", c.options.Drive)
			}
			way := r.way(c.options)
			link, err := way.Connect(t.Context(), peripherals.ForFlashing)
			if c.code != "" {
				romWantError(t, err, c.code, c.want)
				return
			}
			testenv.Must(t, err)
			testenv.Must(t, link.Close(t.Context()))
			route := way.Route()
			if files, _ := os.ReadDir(route.Port); filepath.Base(route.Port) != c.want || !route.Present || len(files) != 1 {
				t.Errorf("the route is %+v, and holds %v", route, files)
			}
		})
	}
}

func TestDriveSaysWhatItCannotDo(t *testing.T) {
	r := newDriveRig(t)
	r.plug("sda", "1-1")
	way := r.way(Options{})
	route := way.Route()
	if !route.Present || r.made > 0 || len(route.Unreadable) != len(way.Board().Chip.Regions) || len(route.Lacks) != 3 {
		t.Errorf("the route is %+v, after %d mounts", route, r.made)
	}
	link, err := way.Connect(t.Context(), peripherals.ForReading)
	testenv.Must(t, err)
	romWantError(t, link.Read(t.Context(), boards.Flash, 0x08000000, make([]byte, 4)), peripherals.NotReadable)
	romWantError(t, link.Write(t.Context(), 0x08004000, make([]byte, 4)), peripherals.BadImage, "0x8000000")
	romWantError(t, link.Write(t.Context(), 0x08000000, make([]byte, 1<<20)), peripherals.BadImage, "524288")
	_, err = New(Options{Board: way.Board(), Way: "drive", Drive: "media/NUCLEO"})
	romWantError(t, err, tools.InvalidArgs, "full path")
}

func TestDriveCopyIsASuccessOnlyOnceTheProbeHasTakenIt(t *testing.T) {
	// A step removes the files whose text is "-", and writes the others.
	type files = map[string]string
	away, page := files{"MBED.HTM": "-", driveProgram: "-"}, drivePage("0720")
	for name, c := range map[string]struct {
		before files
		steps  []files
		code   tools.Code
		want   string
	}{
		"it goes and comes back":   {nil, []files{away, {"mbed.htm": page}}, "", ""},
		"it is back before a look": {nil, []files{{driveProgram: "-"}}, "", ""},
		"after a copy cut short":   {files{"edgeclaw.bin": "half"}, []files{away, {"MBED.HTM": page}}, "", ""},
		"an old FAIL.TXT stays":    {files{"FAIL.TXT": "old"}, []files{away, {"MBED.HTM": page}}, "", ""},
		"a new FAIL.TXT":           {nil, []files{away, {"fail.txt": "\ufeffNo\r\ntarget\r\n\x00"}, {"MBED.HTM": page}}, peripherals.WriteRefused, `"No target"`},
		"the same FAIL.TXT again":  {files{"FAIL.TXT": "old"}, []files{{"MBED.HTM": "-", "FAIL.TXT": "-"}, {"FAIL.TXT": "old"}, {"MBED.HTM": page}}, peripherals.WriteRefused, `"old"`},
		"it never goes":            {nil, nil, peripherals.LinkFailed, "stale"},
		"it never comes back":      {nil, []files{away}, peripherals.LinkFailed, "did not come back"},
		"another comes back":       {nil, []files{away, {"MBED.HTM": drivePage("0765")}}, peripherals.LinkFailed, "0765"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newDriveRig(t)
				folder := r.mountAt(r.plug("sda", "1-1"), "NUCLEO")
				apply := func(step files) {
					for name, text := range step {
						path := testenv.Write(t, folder, name, text)
						if testenv.Must(t, os.Chtimes(path, time.Now(), time.Now())); text == "-" {
							testenv.Must(t, os.Remove(path))
						}
					}
				}
				apply(c.before)
				program := bytes.Repeat([]byte("program"), 10_000)
				link, copied := driveWritten(t, r.way(Options{}), program), filepath.Join(folder, driveProgram)
				if got := testenv.Read(t, copied); !bytes.Equal(got, program[:136*512]) {
					t.Errorf("Write sent %d bytes", len(got))
				}
				closed := make(chan error, 1)
				go func() { closed <- link.Close(t.Context()) }()
				synctest.Wait()
				if got := testenv.Read(t, copied); len(got) != 137*512 || !bytes.Equal(bytes.TrimRight(got, "\xff"), program) {
					t.Errorf("Close made it %d bytes", len(got))
				}
				for _, step := range c.steps {
					if time.Sleep(5050 * time.Millisecond); len(closed) > 0 {
						t.Fatalf("Close returned early: %v", <-closed)
					}
					synctest.Wait()
					apply(step)
				}
				if err := <-closed; c.code != "" {
					romWantError(t, err, c.code, c.want)
				} else if err != nil || len(r.mounts) != 1 {
					t.Errorf("%v, and the mounts are %v", err, r.mounts)
				}
			})
		})
	}
}

func TestDriveThatLeftBeforeTheLastBlockIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDriveRig(t)
		folder := r.mountAt(r.plug("sda", "1-1"), "NUCLEO")
		link := driveWritten(t, r.way(Options{}), make([]byte, 3000))
		testenv.Must(t, os.Remove(filepath.Join(folder, driveProgram)))
		romWantError(t, link.Close(t.Context()), peripherals.LinkFailed, "copy")
	})
}

func TestDriveOfOurOwnIsMountedAfreshToSeeTheVerdict(t *testing.T) {
	for _, failure := range []string{"", "Cannot halt"} {
		synctest.Test(t, func(t *testing.T) {
			r := newDriveRig(t)
			stale := r.mountAt(r.plug("sda", "1-1"), driveOwnPrefix+"of-a-killed-daemon")
			link := driveWritten(t, r.way(Options{}), make([]byte, 3000))
			if files, _ := os.ReadDir(stale); len(files) != 1 {
				t.Errorf("the old mount was used: %v", files)
			}
			r.Unplug("1-1")
			r.plug("sdb", "1-1") // it comes back under another name
			if failure == "" {
				testenv.Must(t, link.Close(t.Context()))
			} else {
				r.afresh["FAIL.TXT"] = failure
				romWantError(t, link.Close(t.Context()), peripherals.WriteRefused, failure)
			}
			if r.made != 2 || len(r.mounts) > 0 {
				t.Errorf("mounted %d times, and left %v", r.made, r.mounts)
			}
		})
	}
}

func TestDriveCancelledCopyLeavesNoFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDriveRig(t)
		folder := r.mountAt(r.plug("sda", "1-1"), "NUCLEO")
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		link, err := r.way(Options{}).Connect(ctx, peripherals.ForFlashing)
		testenv.Must(t, err)
		err = link.Write(ctx, 0x08000000, make([]byte, 3000))
		testenv.Must(t, link.Close(ctx))
		if files, _ := os.ReadDir(folder); !errors.Is(err, context.DeadlineExceeded) || len(files) != 1 {
			t.Errorf("%v, and the drive holds %v", err, files)
		}
	})
}

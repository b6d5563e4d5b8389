package nucleo

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const driveCannotRead = "an ST-Link's drive takes a program, and gives nothing back"

// driveWay copies a program to the USB drive of the board's ST-Link.
type driveWay struct {
	*board
	mounter driveMounter
	timing  driveTiming
}

type driveTiming struct {
	// halt lets the probe stop the old program, and its last output arrive.
	halt time.Duration
	// remount is how long the probe is left alone before its drive is mounted again.
	remount time.Duration
	// comeBack is how long it has to program the chip and show its drive again.
	comeBack time.Duration
	poll     time.Duration
}

func newDriveWay(b *board) (peripherals.Programmable, error) {
	if folder := b.options.Drive; folder != "" && !filepath.IsAbs(folder) {
		return nil, tools.Errorf(tools.InvalidArgs, "drive = %q is not a full path", folder).
			WithHint("name the folder where the drive is mounted, from /, or leave drive out")
	}
	timing := driveTiming{halt: 300 * time.Millisecond, remount: 3 * time.Second, comeBack: time.Minute, poll: 100 * time.Millisecond}
	return &driveWay{board: b, mounter: systemMounter{kind: "vfat"}, timing: timing}, nil
}

func (w *driveWay) Route() peripherals.Route {
	route := peripherals.Route{Way: "drive", Port: w.options.Drive}
	if route.Port != "" {
		_, err := readDrive(route.Port)
		route.Present = err == nil
	} else if disk, err := w.disk(); err == nil {
		route.Port, route.Present = cmp.Or(w.mountPoint(disk), disk), true
	}
	route.Unreadable = map[string]string{}
	for _, region := range w.options.Board.Chip.Regions {
		route.Unreadable[region.Name] = driveCannotRead
	}
	route.Lacks = map[peripherals.Protection]string{
		peripherals.Backup:  "the drive cannot read the flash, so the old program is not saved, and what shares an erase unit with the new one is lost",
		peripherals.Verify:  "the drive cannot read the flash, so only the probe's own FAIL.TXT tells of a bad write",
		peripherals.Parking: "the probe chooses the order of its writes, so a cut can leave half a program that runs",
	}
	if len(w.options.Board.DriveCodes) == 0 {
		route.Lacks[peripherals.ChipCheck] = "the drive cannot ask the chip, and the catalogue has no drive_codes for this board"
	}
	return route
}

// Connect finds the drive and checks whose it is. The program runs on until Write.
func (w *driveWay) Connect(ctx context.Context, _ peripherals.Purpose) (peripherals.Link, error) {
	volume, err := w.attach(ctx)
	if err != nil {
		return nil, err
	}
	view, err := w.inspect(volume.folder)
	if err != nil {
		_ = volume.release(ctx) // the next attach clears a mount that is left
		return nil, err
	}
	return &driveLink{way: w, volume: volume, before: view}, nil
}

// inspect reads a folder that must be this kind of board's drive.
func (w *driveWay) inspect(folder string) (driveView, error) {
	view, err := readDrive(folder)
	codes := w.options.Board.DriveCodes
	switch {
	case errors.Is(err, fs.ErrPermission):
		return view, w.denied(folder)
	case err != nil:
		return view, tools.Errorf(peripherals.PortMissing, "%s is not an ST-Link's drive: %v", folder, err).
			WithHint("check that the board is plugged in and its drive is mounted there; with no drive in config.toml, edgeclaw looks for it")
	case len(codes) > 0 && !slices.ContainsFunc(codes, func(code string) bool { return strings.EqualFold(code, view.code) }):
		return view, tools.Errorf(peripherals.WrongChip, "the drive at %s has board code %s, and a %s has %s", folder, view.code, w.options.Board.Name, strings.Join(codes, " or ")).
			WithHint("check board = %q in config.toml, and that the cables were not swapped", w.options.Board.ID)
	}
	return view, nil
}

func (w *driveWay) denied(folder string) error {
	return tools.Errorf(peripherals.PortDenied, "this user may not write to %s", folder).
		WithHint("mount it read-write with uid= set to this user, or unmount it and take drive out of config.toml")
}

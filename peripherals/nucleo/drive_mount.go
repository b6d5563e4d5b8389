package nucleo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stlink"
	"github.com/edgeclaw/edgeclaw/tools"
)

// driveOwnPrefix begins the name of every mount point that is ours to unmount.
const driveOwnPrefix = "edgeclaw-drive-"

// driveMounter mounts disks. Its mount fails with fs.ErrPermission where this
// user may not.
type driveMounter interface {
	mount(ctx context.Context, disk string) error
	unmount(ctx context.Context, folder string) error
}

// driveVolume is a mounted drive.
type driveVolume struct {
	folder string
	// owner is nil when someone else has mounted it.
	owner driveMounter
}

// release unmounts the drive if we mounted it, even once ctx has ended.
func (v *driveVolume) release(ctx context.Context) error {
	owner := v.owner
	if owner == nil {
		return nil
	}
	v.owner = nil
	return owner.unmount(context.WithoutCancel(ctx), v.folder)
}

// attach finds the drive where it is mounted, or mounts it. The probe makes its
// file system anew after each flash, and Linux goes on showing the old one, so a
// mount of our own is never used twice.
func (w *driveWay) attach(ctx context.Context) (driveVolume, error) {
	if w.options.Drive != "" {
		return driveVolume{folder: w.options.Drive}, w.checkDriveIsProbes()
	}
	disk, err := w.disk()
	if err != nil {
		return driveVolume{}, err
	}
	if folder := w.mountPoint(disk); folder != "" {
		if !strings.HasPrefix(filepath.Base(folder), driveOwnPrefix) {
			return driveVolume{folder: folder}, nil
		}
		if err := w.mounter.unmount(ctx, folder); err != nil {
			return driveVolume{}, tools.Errorf(peripherals.PortBusy, "cannot unmount the drive's old mount at %s: %v", folder, err).
				WithHint("`sudo fuser -vm %s` shows who is using it", folder)
		}
	}
	err = w.mounter.mount(ctx, disk)
	if errors.Is(err, fs.ErrPermission) {
		folder := "/mnt/" + driveOwnPrefix + w.options.Name
		return driveVolume{}, tools.Errorf(peripherals.PortDenied, "the ST-Link's drive %s is not mounted, and this user may not mount it (%v)", disk, err).
			WithHint("run `sudo mkdir -p %s`, and add this line to /etc/fstab: %s %s vfat noauto,user 0 0", folder, w.lastingName(disk), folder)
	}
	folder := w.mountPoint(disk)
	if err == nil && folder == "" {
		err = errors.New("it went away again")
	}
	if err != nil {
		return driveVolume{}, tools.Errorf(peripherals.LinkFailed, "cannot mount the ST-Link's drive %s: %v", disk, err).
			WithHint("check that the kernel has vfat, then unplug the board and plug it in again")
	}
	return driveVolume{folder: folder, owner: w.mounter}, nil
}

// checkDriveIsProbes catches two like boards whose drives have changed places,
// since a desktop names their folders in the order that they appear.
func (w *driveWay) checkDriveIsProbes() error {
	if w.options.Place == (peripherals.Place{}) {
		return nil
	}
	ours, _ := w.finder.Device() // the console may be on an adapter, or unplugged
	if !w.isProbe(ours) {
		return nil
	}
	for _, other := range w.finder.Bus.Devices() {
		for _, disk := range other.Disks {
			if other.Position != ours.Position && stlink.SameFile(w.mountPoint(disk), w.options.Drive) {
				return tools.Errorf(peripherals.WrongBoard, "%s is the drive of the device in USB port %s, and not of %s", w.options.Drive, other.Position, w.finder).
					WithHint("take drive out of config.toml, and edgeclaw finds the right one")
			}
		}
	}
	return nil
}

// lastingName is udev's link to disk, which stays when the disk is renamed.
func (w *driveWay) lastingName(disk string) string {
	for _, kind := range []string{"by-id", "by-path"} {
		folder := filepath.Join(filepath.Dir(disk), "disk", kind)
		links, _ := os.ReadDir(folder)
		for _, link := range links {
			if path := filepath.Join(folder, link.Name()); stlink.SameFile(path, disk) {
				return path
			}
		}
	}
	return disk
}

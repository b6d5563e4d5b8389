package nucleo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/childenv"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stlink"
)

// systemMounter mounts by itself where it has the right, and else through
// mount(8), which does what a line of /etc/fstab allows any user.
type systemMounter struct{ kind string }

func (m systemMounter) mount(ctx context.Context, disk string) error {
	folder, err := os.MkdirTemp("", driveOwnPrefix)
	if err != nil {
		return err
	}
	if err = unix.Mount(disk, folder, m.kind, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|unix.MS_NOATIME, ""); err == nil {
		return nil
	}
	if _ = os.Remove(folder); errors.Is(err, fs.ErrPermission) {
		return runMountProgram(ctx, "mount", "--source", disk)
	}
	return err
}

func (systemMounter) unmount(ctx context.Context, folder string) error {
	err := unix.Unmount(folder, unix.UMOUNT_NOFOLLOW)
	if errors.Is(err, fs.ErrPermission) {
		return runMountProgram(ctx, "umount", folder)
	}
	if err == nil && stlink.SameFile(filepath.Dir(folder), os.TempDir()) {
		_ = os.Remove(folder) // an empty folder does no harm
	}
	return err
}

func runMountProgram(ctx context.Context, program string, args ...string) error {
	const systemFailure = 32 // mount's status when it was allowed to try
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = childenv.Plain("DBUS_")
	output, err := command.CombinedOutput()
	if err == nil {
		return nil
	}
	said, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	if command.ProcessState.ExitCode() == systemFailure && !strings.Contains(said, "superuser") || ctx.Err() != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return fmt.Errorf("%w: %s", fs.ErrPermission, said)
}

// syncData sends a file's bytes to the drive, but not its size. A probe that saw
// the size so far would take the program to be whole.
func syncData(file *os.File) error {
	return unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
}

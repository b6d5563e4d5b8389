package nucleo

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func TestDriveFlashesASimulatedProbe(t *testing.T) {
	t.Parallel()
	folder, port := t.TempDir(), filepath.Join(t.TempDir(), "port")
	entry, chip := romChip(t, "nucleo-l432kc", "old")
	testenv.Must(t, chip.ServeDrive(folder))
	testenv.Must(t, chip.ServePTY(port))
	way, err := New(Options{Board: entry, Way: "drive", Drive: folder, Place: peripherals.Place{Path: port}})
	testenv.Must(t, err)
	defer way.Close()
	var console romConsole
	_, err = way.(peripherals.Talker).Listen(t.Context(), &console)
	testenv.Must(t, err)

	for range 2 { // the second finds the first one's FAIL.TXT
		romWantError(t, driveWritten(t, way, make([]byte, 3000)).Close(t.Context()), peripherals.WriteRefused, "no format")
	}
	before, program := chip.Flash(), simulator.Program(entry, "new", 100).Segments[0].Data
	link := driveWritten(t, way, program)
	if !bytes.Equal(chip.Flash(), before) {
		t.Error("the new program was there before Close")
	}
	testenv.Must(t, link.Close(t.Context()))
	if !bytes.HasPrefix(chip.Flash(), program) {
		t.Error("the flash does not hold the program")
	}
	var printed string
	testenv.Eventually(t, "the new program", func() bool { printed += console.take(); return strings.HasSuffix(printed, "new\r\n") })
}

// driveInNamespace runs the test again with mounts of its own, and reports whether
// this is that run.
func driveInNamespace(t *testing.T) bool {
	const marker = "EDGECLAW_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), marker+"=1", "TMPDIR="+t.TempDir())
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := command.CombinedOutput(); command.ProcessState == nil {
		testenv.Unsupported(t, "no user namespaces: "+err.Error())
	} else if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// A tmpfs that is named after a made-up disk stands in for the drive.
func TestDriveOnTheKernelsOwnMounts(t *testing.T) {
	if t.Parallel(); !driveInNamespace(t) {
		return
	}
	r := newDriveRig(t)
	disk, way := r.plug("sda", "1-1"), r.way(Options{})
	way.mounter, way.timing.halt = systemMounter{kind: "tmpfs"}, time.Nanosecond
	testenv.Must(t, os.Remove(r.Root+"/proc/self/mountinfo"))
	testenv.Must(t, os.Symlink("/proc/self/mountinfo", r.Root+"/proc/self/mountinfo"))

	volume, err := way.attach(t.Context())
	testenv.Must(t, err)
	if way.Route().Port != volume.folder {
		t.Errorf("mounted at %s, and found at %s", volume.folder, way.Route().Port)
	}
	testenv.Must(t, volume.release(t.Context()))
	if _, err := os.Stat(volume.folder); err == nil || way.mountPoint(disk) != "" {
		t.Error("the mount or its folder was left")
	}

	if err := runMountProgram(t.Context(), "mount", "--source", disk); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a disk with no line in fstab gave %v", err)
	}

	folder := filepath.Join(t.TempDir(), "NODE F401RE")
	testenv.Must(t, os.Mkdir(folder, 0o755))
	testenv.Must(t, syscall.Mount(disk, folder, "tmpfs", 0, "size=256k"))
	defer syscall.Unmount(folder, 0) //nolint:errcheck // the namespace ends with the test
	testenv.Write(t, folder, "MBED.HTM", drivePage("0720"))
	write := func(size int) error {
		link, err := way.Connect(t.Context(), peripherals.ForFlashing)
		testenv.Must(t, err)
		return link.Write(t.Context(), 0x08000000, make([]byte, size))
	}
	romWantError(t, write(300<<10), peripherals.LinkFailed, folder+" is full", "stale")
	testenv.Write(t, folder, "FAIL.TXT", "Cannot halt the target")
	romWantError(t, write(300<<10), peripherals.LinkFailed, "Cannot halt the target", "jumpers")
	testenv.Must(t, syscall.Mount("", folder, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	romWantError(t, write(1000), peripherals.PortDenied, "read-write")
}

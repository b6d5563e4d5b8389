package sandbox

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// backends puts bubblewrap first, as only it protects the modes and times of
// files, and keeps other processes out of sight.
func backends() []backend {
	return []backend{
		{Bubblewrap, startBubblewrap},
		{Landlock, func(j *job) (*exec.Cmd, error) { return startLandlock(j, landlockVersion()) }},
	}
}

func howToGet(name string) string {
	if name == Landlock {
		return "boot Linux 5.13 or later with landlock in its lsm= list"
	}
	return "install bubblewrap (apt install bubblewrap) and allow user namespaces"
}

func startBubblewrap(j *job) (*exec.Cmd, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not installed")
	}
	// Namespaces leave abstract Unix sockets open to a child that has the network.
	program, err := compile(commonRules(j.Network), runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	filter, err := inMemory(program)
	if err != nil {
		return nil, err
	}
	defer filter.Close()

	// --die-with-parent is left out: it watches a thread, and Go's may end at any time.
	args := []string{bwrap, "--unshare-all", "--cap-drop", "ALL", "--seccomp", "4"}
	if j.Network {
		args = append(args, "--share-net")
	}
	args = append(args, "--proc", "/proc", "--dev", "/dev",
		"--bind", j.temp, "/dev/shm", "--bind", j.temp, "/tmp", "--setenv", "TMPDIR", "/tmp")
	for _, view := range j.readable {
		if view.mode.Type() != fs.ModeSymlink {
			args = append(args, "--ro-bind-try", view.path, view.path)
		} else if target, err := os.Readlink(view.path); err == nil {
			args = append(args, "--symlink", target, view.path)
		}
	}
	bind := "--bind"
	if j.ReadOnly {
		bind = "--ro-bind"
	}
	args = append(args, bind, j.workspace, j.workspace, "--chdir", j.Dir,
		"--remount-ro", "/dev", "--remount-ro", "/", "--")
	cmd := j.command(append(args, j.Args...))
	cmd.ExtraFiles = append(cmd.ExtraFiles, filter)
	return cmd, cmd.Start()
}

func inMemory(program []unix.SockFilter) (*os.File, error) {
	fd, err := unix.MemfdCreate("seccomp", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "seccomp")
	if err = binary.Write(file, binary.NativeEndian, program); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what we use.
const (
	sinceRefer    = 2 // Linux 5.19
	sinceTruncate = 3 // 6.2
	sinceIoctl    = 5 // 6.10
	sinceScopes   = 6 // 6.12
)

const (
	readFile   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	readFolder = readFile | unix.LANDLOCK_ACCESS_FS_READ_DIR
	useDevice  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	ownFolder  = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV)
)

// landlockVersion is 0 where there is no Landlock.
func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// startLandlock confines one thread of ours, and forks the command from it.
// Landlock, seccomp and capabilities all belong to a thread and pass to its
// children, so the rest of the program is untouched.
func startLandlock(j *job, version int) (*exec.Cmd, error) {
	if version == 0 {
		return nil, errors.New("this kernel does not have it, or it is switched off")
	}
	program, err := compile(append(commonRules(j.Network), landlockGaps(version, os.Getpid())...), runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	ruleset, err := newRuleset(j, version)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ruleset)
	// Package os finds out once whether pidfds work. It must not ask under the filter.
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
	cmd := j.command(j.Args)
	onDisposableThread(func() {
		if err = confineThread(ruleset, program); err == nil {
			err = cmd.Start()
		}
	})
	return cmd, err
}

// onDisposableThread runs work on a thread, and returns once that thread is
// gone. Until then it shares both the child's sandbox and our memory, so the
// child could read us through it; the starter holds the child back meanwhile.
func onDisposableThread(work func()) {
	finished := make(chan int)
	go func() {
		runtime.LockOSThread() // a goroutine that ends locked takes its thread with it
		thread := unix.Gettid()
		if thread != os.Getpid() {
			work()
			finished <- thread
			return
		}
		// The main thread never ends. Holding it makes the next try land elsewhere.
		onDisposableThread(work)
		runtime.UnlockOSThread()
		close(finished)
	}()
	if thread, used := <-finished; used {
		for unix.Tgkill(os.Getpid(), thread, 0) == nil {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func confineThread(ruleset int, program []unix.SockFilter) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	// With no_new_privs set, not even root gets these back by running a program.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

func newRuleset(j *job, version int) (int, error) {
	handled := restrictions(version)
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return 0, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	// Landlock itself keeps the private parts of other processes in /proc closed.
	grants := map[string]uint64{"/proc": readFolder}
	for _, device := range []string{"null", "zero", "full", "random", "urandom"} {
		grants["/dev/"+device] = useDevice
	}
	for _, view := range j.readable {
		if view.mode.IsDir() {
			grants[view.path] = readFolder
		} else if view.mode.IsRegular() { // a link is judged by where it leads
			grants[view.path] = readFile
		}
	}
	grants[j.workspace], grants[j.temp] = ownFolder, ownFolder
	if j.ReadOnly {
		grants[j.workspace] = readFolder
	}
	for path, access := range grants {
		err := allow(int(fd), path, access&handled.Handled_access_fs)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return 0, errors.Join(fmt.Errorf("allowing %s: %w", path, err), unix.Close(int(fd)))
		}
	}
	return int(fd), nil
}

// restrictions is what a version of Landlock can refuse. The network is left to
// the filter, which covers every protocol on every kernel.
func restrictions(version int) unix.LandlockRulesetAttr {
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1} // all of version 1
	if version >= sinceRefer {
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if version >= sinceTruncate {
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= sinceIoctl {
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if version >= sinceScopes {
		handled.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	return handled
}

func allow(ruleset int, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		uintptr(ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

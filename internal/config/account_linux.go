package config

import (
	"cmp"
	"fmt"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// become keeps root only as the saved user id, which no child process inherits.
func become(uid, gid int, groups []int) error {
	if err := cmp.Or(syscall.Setgroups(groups), syscall.Setgid(gid)); err != nil {
		return err
	}
	return syscall.Setresuid(uid, uid, 0)
}

// AsCaller runs do as root if [Home.Enter] has given that up, for the files and commands
// that the person named. Only do's own goroutine is root, and the programs that it starts.
func AsCaller(do func() error) error {
	if _, effective, saved := unix.Getresuid(); saved != 0 || effective == 0 {
		return do()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		// Unlike the library's calls, these change one thread. Each takes zeros for root.
		for _, call := range []uintptr{unix.SYS_SETRESUID, unix.SYS_SETRESGID, unix.SYS_SETGROUPS} {
			if _, _, failure := unix.RawSyscall(call, 0, 0, 0); failure != 0 {
				result <- fmt.Errorf("cannot become root again: %w", failure)
				return
			}
		}
		result <- do()
	}()
	return <-result
}

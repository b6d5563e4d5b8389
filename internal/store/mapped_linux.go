package store

import "syscall"

func releasePages(start uintptr, size int64) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, uintptr(size), syscall.MADV_DONTNEED) // a failure costs only memory
}

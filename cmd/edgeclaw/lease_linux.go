package main

import (
	"os/exec"
	"runtime"
	"syscall"
)

// endWithUs keeps a command from going on with a board whose lease died with this
// process. Linux ties that to the thread which starts it.
func endWithUs(command *exec.Cmd) {
	runtime.LockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}

package testenv

import (
	"cmp"
	"os/exec"
	"syscall"
)

// endWithUs keeps a test that is killed, or times out, from leaving the command behind.
func endWithUs(command *exec.Cmd) {
	command.SysProcAttr = cmp.Or(command.SysProcAttr, &syscall.SysProcAttr{})
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

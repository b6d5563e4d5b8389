package nucleo

import "syscall"

// openOCDAttributes make it end with this process. In a group of its own it
// outlasts a Ctrl-C, so that the core can still be resumed.
func openOCDAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM, Setpgid: true}
}

//go:build !linux

package nucleo

import "syscall"

// Only Linux can tie a child's life to its parent's.
func openOCDAttributes() *syscall.SysProcAttr { return nil }

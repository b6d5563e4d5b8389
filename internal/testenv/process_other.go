//go:build !linux

package testenv

import "os/exec"

// endWithUs needs Linux.
func endWithUs(*exec.Cmd) {}

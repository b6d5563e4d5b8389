//go:build !linux

package main

import "os/exec"

// endWithUs needs Linux.
func endWithUs(*exec.Cmd) {}

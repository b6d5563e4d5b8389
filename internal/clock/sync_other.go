//go:build !linux

package clock

func awaitingSync() bool { return false }

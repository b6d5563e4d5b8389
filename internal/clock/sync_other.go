//go:build !linux

package clock

func awaitingSync() bool { return false }

// Adrift reports whether the kernel says that no time server keeps the clock.
func Adrift() bool { return false }

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

func awaitingSync() bool {
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil || time.Duration(uptime.Nano()) > syncPatience {
		return false
	}
	return Adrift()
}

// Adrift reports whether the kernel says that no time server keeps the clock.
func Adrift() bool {
	state, err := unix.Adjtimex(&unix.Timex{})
	return err == nil && state == unix.TIME_ERROR
}

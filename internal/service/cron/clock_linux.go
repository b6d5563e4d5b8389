package cron

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func synced() bool {
	state, err := unix.Adjtimex(&unix.Timex{})
	return err == nil && state != unix.TIME_ERROR
}

// watchSteps reads a timer that never fires, and that the kernel cancels each
// time the clock is set or the host resumes.
func watchSteps(ctx context.Context, stepped func()) error {
	var kernel unix.Timespec
	if unix.ClockGettime(unix.CLOCK_REALTIME, &kernel) != nil || time.Since(time.Unix(kernel.Unix())).Abs() > time.Second {
		return errors.New("this process does not go by the kernel's clock") // as under testing/synctest
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &unix.ItimerSpec{}, nil); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { timer.Close() })()
	for count := make([]byte, 8); ; {
		stepped() // the first time, for a step that came before the timer
		if _, err := timer.Read(count); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !errors.Is(err, unix.ECANCELED) {
			return err
		}
	}
}

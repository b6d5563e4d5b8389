package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// contextUntilSignal ends at the first signal, which lets a flash reach a safe
// point even when the terminal has gone. A second Ctrl-C ends the process.
func (c *cli) contextUntilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := catchStops()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		if <-signals == os.Interrupt {
			c.terminal.note("stopping at a safe point; press Ctrl-C again to quit now")
		}
		cancel()
		for received := range signals {
			if received == os.Interrupt {
				os.Exit(exitFailed)
			}
		}
	}()
	return ctx
}

// catchStops takes the signals that end a command away from whoever had them.
func catchStops() <-chan os.Signal {
	signals := make(chan os.Signal, 2)
	for _, stop := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(stop) { // as under nohup
			signal.Reset(stop)
			signal.Notify(signals, stop)
		}
	}
	return signals
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/client"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

type leaseGrant struct{ Board, Lease, Port string }

func (c *cli) leaseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "lease [BOARD] -- COMMAND...", Short: "Free a board's port for a command, and keep other callers off the board until it ends",
		Long: "Free a board's port for a command, and keep other callers off the board until it ends.\n\n" +
			"The command finds the port in $EDGECLAW_PORT. Its exit status is passed on.",
		Example: `  edgeclaw peripheral lease uno -- sh -c 'avrdude -p m328p -c arduino -P "$EDGECLAW_PORT" -U flash:w:blink.hex'`,
		Args: func(command *cobra.Command, words []string) error {
			if dash := command.ArgsLenAtDash(); dash < 0 || dash > 1 || dash == len(words) {
				return usagef("put -- and then the command after the board").WithHint("usage: %s", command.UseLine())
			}
			return nil
		},
		RunE: func(command *cobra.Command, words []string) error {
			dash := command.ArgsLenAtDash()
			// Found first, since a lease restarts an Arduino.
			if _, err := exec.LookPath(words[dash]); err != nil {
				return usagef("cannot run the command: %v", err).WithHint("give a program and its arguments, or sh -c 'a line for the shell'")
			}
			holder := fmt.Sprintf("%.100s (under edgeclaw, pid %d)", strings.ToValidUTF8(filepath.Base(words[dash]), "?"), os.Getpid())
			return c.runLeased(command.Context(), arguments{"holder": holder}.withBoard(words[:dash]), words[dash:])
		},
	}
}

// runLeased holds the lease as a call that stays open, so that it ends with this
// process however that ends.
func (c *cli) runLeased(ctx context.Context, args arguments, words []string) (err error) {
	held, giveBack := context.WithCancel(context.WithoutCancel(ctx))
	defer giveBack()
	grants, ended := make(chan leaseGrant, 1), make(chan error, 1)
	go func() {
		err := c.query(tools.WithProgress(held, func(progress tools.Progress) {
			var grant leaseGrant
			if progress.Stage == "leased" && json.Unmarshal([]byte(progress.Note), &grant) == nil {
				grants <- grant
			} else {
				c.terminal.progress(progress)
			}
		}), "hardware_lease", args, &leaseGrant{})
		c.terminal.clearProgress()
		ended <- err
		close(ended)
	}()
	select {
	case err = <-ended:
		return cmp.Or(err, errors.New("the lease ended as it began"))
	case <-ctx.Done():
		err = ctx.Err()
	case grant := <-grants:
		c.terminal.clearProgress()
		err = config.AsCaller(func() error { return c.runHolder(grant, words, ended) })
	}
	giveBack()
	<-ended
	return err
}

func (c *cli) runHolder(grant leaseGrant, words []string, ended <-chan error) error {
	holder := exec.Command(words[0], words[1:]...)
	holder.Stdin, holder.Stdout, holder.Stderr = os.Stdin, os.Stdout, os.Stderr
	holder.Env = append(os.Environ(), "EDGECLAW_BOARD="+grant.Board, "EDGECLAW_PORT="+grant.Port,
		client.LeaseVariable+"="+strings.TrimSpace(os.Getenv(client.LeaseVariable)+" "+grant.Lease))
	endWithUs(holder)
	signals := catchStops()
	if err := holder.Start(); err != nil {
		return tools.Errorf(tools.Failed, "cannot run the command: %v", err).WithHint("check that it is a program for this host")
	}
	done := make(chan error, 1)
	go func() { done <- holder.Wait() }()
	for {
		select {
		case stop := <-signals:
			if stop != os.Interrupt || !inForeground() { // there, the terminal has told it already
				_ = holder.Process.Signal(stop) // it may have just ended
			}
		case <-ended:
			c.terminal.note("warning: the edgeclaw that granted the lease has stopped, so " + grant.Board + " is no longer held")
			ended = nil
		case err := <-done:
			return statusOf(err)
		}
	}
}

// statusOf gives what a shell would: 128 and its number for death by a signal.
func statusOf(err error) error {
	exit, ran := errors.AsType[*exec.ExitError](err)
	if !ran {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + int(status.Signal()))
	}
	return exitStatus(exit.ExitCode())
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/tools"
)

type object = map[string]any

// edgeclaw is the program under test, with a home of its own.
type edgeclaw struct {
	program, home string
	daemon        *exec.Cmd
	exited        chan struct{}
}

// command has its own process group, so that Ctrl-C reaches only the suite.
func (e *edgeclaw) command(args ...string) *exec.Cmd {
	command := exec.Command(e.program, args...)
	command.Env = append(os.Environ(), "EDGECLAW_HOME="+e.home)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command
}

// run runs a command to its end, and decodes its result.
func (e *edgeclaw) run(result any, args ...string) error {
	var complaints bytes.Buffer
	command := e.command(append([]string{"--json"}, args...)...)
	command.Stderr = &complaints
	output, err := command.Output()
	var reply tools.Reply
	if json.Unmarshal(output, &reply) != nil || !reply.OK && reply.Error == nil {
		return fmt.Errorf("%s: %w: %s", e.program, cmp.Or(err, errors.New("no reply")), bytes.TrimSpace(complaints.Bytes()))
	}
	return decode(reply, result)
}

// call calls a tool through the daemon.
func (e *edgeclaw) call(ctx context.Context, result any, tool string, args object) error {
	conn, err := socket.Dial(e.home)
	if err != nil {
		return fmt.Errorf("the daemon does not answer: %w", err)
	}
	defer conn.Close()
	request := tools.Request{Tool: tool}
	if args != nil {
		request.Args, _ = json.Marshal(args)
	}
	return decode(conn.Call(ctx, request, nil), result)
}

// decode fills result from a failure's details too. result may be nil.
func decode(reply tools.Reply, result any) error {
	if result == nil {
		result = &struct{}{}
	}
	if reply.OK {
		return json.Unmarshal(reply.Result, result)
	}
	_ = json.Unmarshal(reply.Error.Details, result) // most failures have none
	return fmt.Errorf("%w; %s", reply.Error, cmp.Or(reply.Error.Hint, string(reply.Error.Code)))
}

func hasCode(err error, code tools.Code) bool { return err != nil && tools.AsError(err).Code == code }

// startDaemon returns once it takes calls.
func (e *edgeclaw) startDaemon() error {
	var log strings.Builder
	daemon, exited := e.command("run"), make(chan struct{})
	daemon.Stderr, daemon.WaitDelay = &log, time.Second
	if err := daemon.Start(); err != nil {
		return err
	}
	e.daemon, e.exited = daemon, exited
	go func() {
		defer close(exited)
		_ = daemon.Wait() // a call that it does not answer tells
	}()
	for deadline := time.After(time.Minute); ; {
		if conn, err := socket.Dial(e.home); err == nil {
			conn.Close()
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("the daemon ended: %s", strings.TrimSpace(log.String()))
		case <-deadline:
			return errors.New("the daemon did not start within a minute")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// stopDaemon waits until it has gone.
func (e *edgeclaw) stopDaemon(signal os.Signal) {
	if e.daemon != nil {
		_ = e.daemon.Process.Signal(signal) // it may have ended already
		<-e.exited
	}
}

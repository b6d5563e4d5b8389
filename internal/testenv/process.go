package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs beside a test, and ends with it.
type Process struct {
	t       testing.TB
	command *exec.Cmd
	exited  chan struct{}
	output  lockedText
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(data []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(data)
}

// Start starts a command. What it prints is logged if the test fails.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr, command.WaitDelay = &p.output, &p.output, time.Second
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The child is tied to the thread that starts it, which no other goroutine may end.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		endWithUs(command)
		started <- command.Start()
		_ = command.Wait() // Wait reports the status
	}()
	Must(t, <-started)
	t.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("%s printed:\n%s", filepath.Base(command.Path), p.Output())
		}
	})
	return p
}

// Output is all that the process has printed so far.
func (p *Process) Output() string {
	p.output.Lock()
	defer p.output.Unlock()
	return p.output.text.String()
}

// Await waits until the process has printed text.
func (p *Process) Await(text string) {
	p.t.Helper()
	p.Until("it to print "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Until is [Eventually], and gives up at once if the process ends first.
func (p *Process) Until(what string, holds func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		p.t.Helper()
		select {
		case <-p.exited:
			if !holds() {
				p.t.Fatalf("%s ended while the test waited for %s", p.command.Path, what)
			}
		default:
		}
		return holds()
	})
}

// Hurry helps an emulator to keep real time on a busy machine, where we may.
func (p *Process) Hurry() { _ = syscall.Setpriority(syscall.PRIO_PROCESS, p.command.Process.Pid, -10) }

// Signal sends a signal, if the process still runs.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Stop sends a signal and waits.
func (p *Process) Stop(signal os.Signal) (status int) {
	p.Signal(signal)
	return p.Wait()
}

// Wait returns the exit status, which is -1 after a fatal signal.
func (p *Process) Wait() (status int) {
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end", p.command.Path)
	}
	return p.command.ProcessState.ExitCode()
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// windUp bounds each wait for processes that have been told to die.
const windUp = 2 * time.Second

// starter stands in front of every command. It waits for a line on descriptor
// 3, so that nothing untrusted runs before we are ready. It then leaves a
// watcher there, which ends the family and the process group if edgeclaw itself
// dies. The line is the family's mark, or 0.
const starter = `read -r mark <&3 || exit 125
(trap '' HUP INT TERM; { read -r line <&3; ` + endFamily + `kill -s KILL 0; } >/dev/null 2>&1 &)
exec "$@" 3<&-`

// A job is one run of a command.
type job struct {
	Command
	workspace, temp string
	readable        []view
	// The child's ends of its pipes.
	stdin, stdout, stderr, lifeline *os.File
}

func (s *Sandbox) prepare(with backend, command Command) (_ *job, err error) {
	j := &job{Command: command}
	if j.workspace, err = s.workspace.Dir(); err != nil {
		return nil, err
	}
	if j.Dir, err = startingFolder(j.workspace, command.Dir); err != nil {
		return nil, err
	}
	if with.name != None {
		if j.readable, err = s.views(j); err != nil {
			return nil, err
		}
	}
	if j.temp, err = os.MkdirTemp("", "edgeclaw-"); err != nil {
		return nil, tools.Errorf(tools.Unavailable, "a command needs a temporary folder: %v", err).
			WithHint("make room there, or set TMPDIR to a writable folder")
	}
	if command.NoWorkspace {
		j.workspace, j.Dir, j.ReadOnly = j.temp, j.temp, false
	}
	return j, nil
}

// cleanUp removes the temporary folder, even if the command locked parts of it.
func (j *job) cleanUp() {
	if os.RemoveAll(j.temp) == nil {
		return
	}
	// Nothing more can be done about a failure, and the command has run.
	_ = os.Chmod(j.temp, 0o700)
	if root, err := os.OpenRoot(j.temp); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	_ = os.RemoveAll(j.temp)
}

// command puts args behind the starter, in a session of their own, which has
// no terminal.
func (j *job) command(args []string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", starter, "edgeclaw"}, args...)...)
	cmd.Dir = j.Dir
	cmd.Env = []string{"PATH=" + childPath, "HOME=" + j.workspace, "TMPDIR=" + j.temp, "LANG=C.UTF-8", "TERM=dumb"}
	cmd.Env = append(cmd.Env, j.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = j.stdin, j.stdout, j.stderr, []*os.File{j.lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func startUnconfined(j *job) (*exec.Cmd, error) {
	cmd := j.command(j.Args)
	return cmd, cmd.Start()
}

func (j *job) run(ctx context.Context, with backend) (Result, error) {
	// The pipes are ours and not os/exec's, whose Wait would last for as long as
	// a background process kept one open.
	stdout, childStdout, err1 := os.Pipe()
	stderr, childStderr, err2 := os.Pipe()
	childLifeline, lifeline, err3 := os.Pipe()
	childStdin, stdin, err4 := os.Pipe()
	defer closeAll(stdin, stdout, stderr, lifeline)
	j.stdin, j.stdout, j.stderr, j.lifeline = childStdin, childStdout, childStderr, childLifeline
	var cmd *exec.Cmd
	err := errors.Join(err1, err2, err3, err4, ctx.Err())
	if err == nil {
		withholdDescriptors()
		cmd, err = with.start(j)
	}
	closeAll(childStdin, childStdout, childStderr, childLifeline)
	if err != nil {
		return Result{}, err
	}

	if j.Started != nil {
		j.Started(with.name)
	}
	var copying sync.WaitGroup
	copying.Go(func() { drain(j.Stdout, stdout) })
	copying.Go(func() { drain(j.Stderr, stderr) })
	go func() {
		defer stdin.Close()
		if _, err := stdin.WriteString(j.Stdin); err == nil && j.Input != nil { // a command need not read it
			_, _ = io.Copy(stdin, j.Input)
		}
	}()
	code, err := supervise(ctx, cmd, lifeline, j.SpareDetached && with.name == None, j.Memory)
	stdin.Close()
	_ = stdout.SetReadDeadline(time.Now().Add(windUp))
	_ = stderr.SetReadDeadline(time.Now().Add(windUp))
	copying.Wait()
	return Result{ExitCode: code, Backend: with.name}, err
}

// withholdDescriptors keeps from the child what our own parent left open. Go
// does so only for the files that it opens, and no sandbox checks an open one.
func withholdDescriptors() {
	for _, folder := range []string{"/proc/self/fd", "/dev/fd"} {
		entries, err := os.ReadDir(folder)
		for _, entry := range entries {
			if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
				syscall.CloseOnExec(fd)
			}
		}
		if err == nil {
			return
		}
	}
}

// drain reads on after a writer has failed, or the command would block on a
// full pipe. Such a failure does not change how the command ended.
func drain(to io.Writer, from io.Reader) {
	if _, err := io.Copy(cmp.Or(to, io.Discard), from); err != nil {
		_, _ = io.Copy(io.Discard, from)
	}
}

// supervise lets a started command go, and returns when nothing of it is left.
func supervise(ctx context.Context, cmd *exec.Cmd, lifeline io.Writer, spareDetached bool, memory int64) (exitCode int, _ error) {
	pid := cmd.Process.Pid
	var family family
	if !spareDetached {
		family = adopt(pid)
		defer family.end()
	}
	// The watcher is in the group, so its number is not reused before this runs.
	killGroup := sync.OnceFunc(func() { _ = syscall.Kill(-pid, syscall.SIGKILL) })
	defer killGroup()
	_, _ = fmt.Fprintln(lifeline, family.mark) // if the starter has died, Wait says how
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	if memory > 0 && family.mark != 0 {
		go func() {
			if family.outgrows(running, memory) {
				end(ErrMemory)
			}
		}()
	}
	stop := context.AfterFunc(running, killGroup)
	err := cmd.Wait()
	interrupted := !stop()
	if cmd.ProcessState == nil {
		return -1, err
	}
	exitCode = cmd.ProcessState.ExitCode()
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exitCode = 128 + int(status.Signal())
	}
	if interrupted {
		return exitCode, cmp.Or(ctx.Err(), context.Cause(running))
	}
	return exitCode, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

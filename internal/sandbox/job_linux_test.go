package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestResultSaysHowTheCommandEnded(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		for text, want := range map[string]outcome{
			`echo out; echo err >&2; exit 7`: {7, "out\n", "err\n"},
			`kill -s KILL 0`:                 {code: 137},
		} {
			if got := s.sh(t, text); got != want {
				t.Errorf("%s: got %+v, want %+v", text, got, want)
			}
		}
		if got := s.run(t, Command{Args: []string{"printf", "%s|", "a b", "$HOME", "", "*"}}); got.stdout != "a b|$HOME||*|" {
			t.Errorf("arguments arrived as %+v", got)
		}
		if got := s.run(t, Command{Args: []string{"no-such-program"}}); got.code == 0 || !strings.Contains(got.stderr, "no-such-program") {
			t.Errorf("a missing program gave %+v", got)
		}
	}, None)
}

// tether makes a pipe named "tether" for a command's processes to inherit. It
// reads as ended only when the last of them has gone.
func (s site) tether(t *testing.T) int {
	path := s.dir + "/tether"
	_ = os.Remove(path) // left by the case before
	must(t, syscall.Mkfifo(path, 0o600))
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { syscall.Close(fd) })
	return fd
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func TestNoProcessIsLeftBehind(t *testing.T) {
	const stray = `sh -c 'trap "" HUP TERM; echo >ready; exec sleep 60'`
	eachSandbox(t, func(t *testing.T, s site) {
		must(t, syscall.Mkfifo(s.dir+"/ready", 0o600))
		for _, start := range []string{stray + " &", "setsid " + stray + " &", "(setsid env -i " + stray + " >/dev/null 2>&1 &)"} {
			for _, cancelled := range []bool{false, true} {
				tether := s.tether(t)
				ctx, cancel := context.WithCancel(t.Context())
				text, wantCode, wantErr := "exec 5>tether\n"+start+"\nread line <ready", 0, error(nil)
				if cancelled {
					text, wantCode, wantErr = text+"; echo now; sleep 60", 137, context.Canceled
				}
				command := script(text)
				command.Stdout = writerFunc(func(data []byte) (int, error) { cancel(); return len(data), nil })
				result, err := s.Run(ctx, command)
				cancel()
				if !errors.Is(err, wantErr) || result.ExitCode != wantCode {
					t.Errorf("%s: got %+v, %v", text, result, err)
				}
				if _, err := syscall.Read(tether, make([]byte, 1)); err != nil {
					t.Errorf("%s: a process lives on (%v)", text, err)
				}
			}
		}
	}, None)
}

func TestCommandDiesWithTheDaemon(t *testing.T) {
	for _, name := range []string{Bubblewrap, Landlock, None} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, name)
			must(t, syscall.Mkfifo(s.dir+"/tether", 0o600))
			daemon := exec.Command(s.self, "act", "daemon", name, s.dir, `setsid sh -c 'exec 5>tether; sleep 600 & sleep 600' & sleep 600`)
			daemon.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}
			must(t, daemon.Start())
			tether, err := os.Open(s.dir + "/tether") // waits for the command
			must(t, errors.Join(err, daemon.Process.Kill()))
			defer tether.Close()
			_ = daemon.Wait() // it reports the kill
			must(t, tether.SetReadDeadline(time.Now().Add(time.Minute)))
			if _, err := io.ReadAll(tether); err != nil {
				t.Errorf("the command lives on (%v)", err)
			}
		})
	}
}

func TestTemporaryFolderIsRemovedEvenIfLocked(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		t.Setenv("TMPDIR", t.TempDir())
		if got := s.sh(t, `cd "$TMPDIR" && mkdir -p a/b && echo x >a/b/f && chmod 0 a/b a .`); got != (outcome{}) {
			t.Fatalf("got %+v", got)
		}
		if left, err := os.ReadDir(os.TempDir()); err != nil || len(left) > 0 {
			t.Errorf("left %v, %v", left, err)
		}
	}, None)
}

func TestFailedWriterDoesNotBlockTheCommand(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := script("head -c 1000000 /dev/zero")
	command.Stdout = writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe })
	if result, err := newSite(t, None).Run(ctx, command); err != nil || result.ExitCode != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestCommandsRunSideBySide(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		var runs sync.WaitGroup
		for code := range 8 {
			runs.Go(func() {
				if result, err := s.Run(t.Context(), script("exit "+strconv.Itoa(code))); err != nil || result.ExitCode != code {
					t.Errorf("exit %d: got %+v, %v", code, result, err)
				}
			})
		}
		runs.Wait()
	}, None)
}

func BenchmarkRun(b *testing.B) {
	for _, name := range []string{Bubblewrap, Landlock, None} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, name)
			for b.Loop() {
				s.run(b, Command{Args: []string{"true"}})
			}
		})
	}
}

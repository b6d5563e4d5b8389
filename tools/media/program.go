package media

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/childenv"
	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// output keeps what a program makes, and stops one that makes too much.
type output struct {
	data []byte
	stop context.CancelFunc
}

func (o *output) Write(data []byte) (int, error) {
	if len(o.data) > maxMade {
		o.stop()
	} else {
		o.data = append(o.data, data...)
	}
	return len(data), nil
}

// collect returns what a program prints, or its last words if it fails.
func collect(ctx context.Context, program, hint string, run func(ctx context.Context, stdout, stderr io.Writer) (exitCode int, err error)) ([]byte, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	stdout, stderr := &output{stop: stop}, &excerpt.Buffer{Head: 1 << 10, Tail: 4 << 10}
	exitCode, err := run(running, stdout, stderr)
	switch program = filepath.Base(program); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(stdout.data) > maxMade:
		return nil, tools.Errorf(tools.TooLarge, "%s made more than %d MiB and was stopped", program, maxMade>>20).WithHint("ask for something smaller")
	case err != nil:
		return nil, err
	case exitCode != 0 || len(stdout.data) == 0:
		return nil, tools.Errorf(tools.Failed, "%s failed (exit code %d): %s", program, exitCode, cmp.Or(lastWords(stderr.String()), "it made nothing")).WithHint("%s", hint)
	}
	return stdout.data, nil
}

// lastWords prefers the lines that are marked as errors, which a page of usage may follow.
func lastWords(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	marked := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return !strings.HasPrefix(strings.ToLower(line), "error:") && !strings.HasPrefix(line, "X Error")
	})
	if len(marked) > 0 {
		lines = marked
	}
	return plaintext.Shorten(strings.Join(lines[max(0, len(lines)-2):], "; "), maxComplaint)
}

// confined runs a program that reads someone's text or file. It has no network, cannot
// write the workspace, and sees show beside the system's folders.
func (f *family) confined(ctx context.Context, program, hint string, command sandbox.Command, show ...string) ([]byte, error) {
	box := sandbox.New(sandbox.Options{Workspace: f.Workspace, Hide: f.Hide, Show: show, Backend: f.Sandbox})
	return collect(ctx, program, hint, func(ctx context.Context, stdout, stderr io.Writer) (int, error) {
		command.ReadOnly, command.Stdout, command.Stderr = true, stdout, stderr
		ended, err := box.Run(ctx, command)
		return ended.ExitCode, err
	})
}

// unconfined runs a program that needs a device, which the sandbox hides. None of its
// arguments may be a caller's text.
func unconfined(ctx context.Context, program, hint string, args []string, env ...string) ([]byte, error) {
	return collect(ctx, program, hint, func(ctx context.Context, stdout, stderr io.Writer) (int, error) {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = append(childenv.Plain("XAUTHORITY=", "LIBCAMERA_"), env...)
		cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", stdout, stderr, time.Second
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		if err := cmd.Run(); cmd.ProcessState == nil {
			return 0, err
		}
		return cmd.ProcessState.ExitCode(), nil
	})
}

// onPath returns the first of these programs that is installed, or "".
func onPath(programs ...string) string {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err == nil {
			return program
		}
	}
	return ""
}

// engine is a [Program] that has been found.
type engine struct {
	path  string
	files []string // its model's, in the order asked for
}

// find locates a program and its model's files, which differ by these suffixes. key
// names the program under [media].
func (f *family) find(p Program, name, key string, suffixes ...string) (found engine, err error) {
	if found.path = resolved(sandbox.Find(cmp.Or(p.Path, name))); found.path == "" {
		return found, tools.Errorf(tools.Unavailable, "there is no program %s", cmp.Or(p.Path, name)).
			WithHint("install it, and set %s under [media] in config.toml to its path", key)
	}
	for _, suffix := range suffixes {
		file := resolved(p.Model + suffix)
		if file == "" {
			return found, tools.Errorf(tools.Unavailable, "there is no file %s", p.Model+suffix).
				WithHint("download it, or correct %s_model under [media] in config.toml", key)
		}
		found.files = append(found.files, file)
	}
	for _, file := range append([]string{found.path}, found.files...) {
		within := func(folder string) bool {
			return resolved(folder) != "" && strings.HasPrefix(file, resolved(folder)+"/")
		}
		if f.Sandbox != sandbox.None && slices.ContainsFunc(f.Hide, within) && !within(f.Workspace) {
			return found, tools.Errorf(tools.Unavailable, "%s is in a folder that the sandbox hides", file).
				WithHint("move it elsewhere, such as ~/models, and correct its path under [media] in config.toml")
		}
	}
	return found, nil
}

func resolved(path string) string {
	if path, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
		return path
	}
	return ""
}

// show is what the sandbox must let the engine read: its model, and the folder that
// holds its libraries, which for a virtual environment or a build is above bin/.
func (e engine) show() []string {
	folder := filepath.Dir(e.path)
	above := filepath.Dir(folder)
	for _, mark := range []string{"pyvenv.cfg", "conda-meta", "CMakeCache.txt"} {
		if _, err := os.Stat(filepath.Join(above, mark)); err == nil {
			return slices.Concat([]string{above}, e.files, privatePython(above))
		}
	}
	return append([]string{folder}, e.files...)
}

// privatePython is the Python that a virtual environment runs on, if that is not the
// system's, as with pyenv and uv.
func privatePython(environment string) []string {
	settings, _ := os.ReadFile(filepath.Join(environment, "pyvenv.cfg"))
	for line := range strings.Lines(string(settings)) {
		if bin, ok := strings.CutPrefix(strings.TrimSpace(line), "home = "); ok && !strings.HasPrefix(resolved(bin), "/usr/") {
			if library, _ := filepath.Glob(filepath.Join(bin, "../lib/python3*/os.py")); len(library) > 0 {
				return []string{filepath.Dir(bin)}
			}
		}
	}
	return nil
}

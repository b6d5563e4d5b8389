package skills

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// repository is a bare one of our own making. Nothing is ever checked out of it, so no
// hook, filter, attribute or submodule of the source has any effect.
type repository struct {
	box     *sandbox.Sandbox
	program string
}

// fetch gets one commit from a relay's URL or a local repository's path.
func (l *Library) fetch(ctx context.Context, scratch, remote, ref string) (*tree, error) {
	r := repository{l.options().sandbox(filepath.Join(scratch, "repository")), sandbox.Find(cmp.Or(l.options().Git, "git"))}
	if r.program == "" {
		return nil, tools.Errorf(tools.Unavailable, "installing from a repository needs git").WithHint("apt install git")
	}
	if err := r.run(ctx, sandbox.Command{}, "init", "--quiet", "--bare", "--template=", "."); err != nil {
		return nil, err
	}
	access := sandbox.Command{Network: true, Env: []string{"GIT_ALLOW_PROTOCOL=http"}}
	if filepath.IsAbs(remote) {
		access = sandbox.Command{Reveal: []string{remote}, Env: []string{"GIT_ALLOW_PROTOCOL=file"}}
	}
	tools.Report(ctx, tools.Progress{Stage: "fetch"})
	fetch := func(depth ...string) error {
		args := []string{"-c", "http.followRedirects=false", "-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
			"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
		return r.run(ctx, access, append(append(args, depth...), "--", remote, cmp.Or(ref, "HEAD"))...)
	}
	err := fetch("--depth=1")
	if err != nil && strings.Contains(err.Error(), "shallow") { // a plain file server gives all or nothing
		err = fetch()
	}
	if err != nil {
		failure := tools.AsError(err)
		failure.Message = strings.ReplaceAll(failure.Message, remote, "the source")
		return nil, failure
	}
	var commit strings.Builder
	if err := r.run(ctx, sandbox.Command{Stdout: &commit}, "rev-parse", "--verify", "FETCH_HEAD^{commit}"); err != nil {
		return nil, err
	}
	t := &tree{commit: strings.TrimSpace(commit.String()), read: r.read, close: func() {}}
	t.entries, err = r.list(ctx, t.commit)
	return t, err
}

func (r repository) run(ctx context.Context, command sandbox.Command, args ...string) error {
	complaint := &excerpt.Buffer{Head: 500, Tail: 500}
	command.Args, command.Stderr = append([]string{r.program}, args...), complaint
	command.Env = append(command.Env, "HOME=/dev/null", "GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOC_LIMIT=128m", "LC_ALL=C")
	ended, err := r.box.Run(ctx, command)
	if err != nil || ended.ExitCode == 0 {
		return err
	}
	return tools.Errorf(tools.Failed, "git: %s", strings.TrimPrefix(plaintext.OneLine(complaint.String()), "fatal: ")).
		WithHint("check that the source is a git repository, and that the ref is a branch, a tag or a whole commit id in it")
}

// stream has consume read git's output, and stops git if consume ends first.
func (r repository) stream(ctx context.Context, stdin string, consume func(*bufio.Reader) error, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		writer.CloseWithError(r.run(ctx, sandbox.Command{Stdin: stdin, Stdout: writer}, args...))
	}()
	err := consume(bufio.NewReader(reader))
	cancel()
	reader.Close()
	<-done
	return err
}

func (r repository) list(ctx context.Context, commit string) (entries []entry, _ error) {
	err := r.stream(ctx, "", func(output *bufio.Reader) error {
		for room := 8 << 20; len(entries) <= maxEntries && room > 0; {
			record, err := output.ReadSlice(0)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				return tools.Errorf(tools.TooLarge, "a path in the repository is longer than %d bytes", output.Size())
			}
			details, path, _ := strings.Cut(strings.TrimSuffix(string(record), "\x00"), "\t")
			fields := strings.Fields(details) // mode, type, object, size
			if err != nil || len(fields) != 4 {
				return cmp.Or(err, io.ErrUnexpectedEOF)
			}
			e := entry{path: path, object: fields[2], mode: fs.ModeIrregular} // such as a submodule
			if mode, known := map[string]fs.FileMode{"100644": 0o644, "100664": 0o644, "100755": 0o755, "120000": fs.ModeSymlink}[fields[0]]; known {
				e.mode = mode
				e.size, _ = strconv.ParseInt(fields[3], 10, 64) // read refuses an object that is missing
			}
			entries, room = append(entries, e), room-len(path)
		}
		return tooManyEntries()
	}, "ls-tree", "-r", "-l", "-z", commit)
	return entries, err
}

func (r repository) read(ctx context.Context, wanted []entry, take func(entry, io.Reader) error) error {
	var objects strings.Builder
	for _, e := range wanted {
		objects.WriteString(e.object + "\n")
	}
	return r.stream(ctx, objects.String(), func(output *bufio.Reader) error {
		for _, e := range wanted {
			header, err := output.ReadString('\n')
			if err != nil {
				return err
			}
			if header != fmt.Sprintf("%s blob %d\n", e.object, e.size) {
				return tools.Errorf(tools.Failed, "the repository is damaged: it lacks %s", e.object).WithHint("try again, or tell its owner")
			}
			content := &io.LimitedReader{R: output, N: e.size}
			if err := take(e, content); err != nil {
				return err
			}
			if _, err := output.Discard(int(content.N) + 1); err != nil { // which also notices a file that was cut short
				return err
			}
		}
		return nil
	}, "cat-file", "--batch")
}

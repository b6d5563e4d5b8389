package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// launcher takes a repository's folder, its checked settings, and git's command.
//
// Git finds config and hooks in its "common" folder. That becomes the child's own
// temporary folder, with links to the repository's data, so there is no list of
// dangerous keys to keep, and no moment at which one can be slipped in.
//
// That folder is also all of PATH. Git drops GIT_COMMON_DIR when it starts itself
// in a submodule, whose config it would obey, and the git there then does nothing.
const launcher = `set -e
cd "$1"
export GIT_WORK_TREE="$PWD" GIT_DIR="$PWD/.git" GIT_COMMON_DIR="$TMPDIR" EDGECLAW_GIT="$3"
ln -s "$GIT_DIR/objects" "$GIT_DIR/refs" "$GIT_DIR/packed-refs" "$GIT_DIR/logs" "$GIT_DIR/info" "$GIT_DIR/shallow" "$GIT_DIR/worktrees" "$TMPDIR"
printf %s "$2" >"$TMPDIR/config"
printf '%s\n' '#!/bin/sh' '[ -z "$GIT_COMMON_DIR" ] || exec "$EDGECLAW_GIT" "$@"' >"$TMPDIR/git"
chmod +x "$TMPDIR/git"
export PATH="$TMPDIR" GIT_EXEC_PATH="$TMPDIR"
shift 2
exec "$@"`

// maxOutput is how much git may print before it is stopped.
const maxOutput = 64 << 20

// errEnough ends a command of which no more is wanted.
var errEnough = errors.New("enough output")

// run runs a command, and makes an error of its complaint if it fails.
func (c *client) run(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	complaint := &excerpt.Buffer{Head: 1500, Tail: 500}
	command.Stderr = complaint
	// HOME would be the workspace, where anyone can write a .gitconfig.
	command.Env = append(command.Env, "HOME=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C",
		"GIT_LITERAL_PATHSPECS=1", "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=", "GIT_ALLOC_LIMIT=256m")
	ended, err := c.box.Run(ctx, command)
	if err != nil || ended.ExitCode == 0 {
		return ended, err
	}
	said := strings.TrimSpace(complaint.String())
	if printed, ok := command.Stdout.(*excerpt.Buffer); ok {
		said = strings.TrimSpace(printed.String() + "\n" + said)
	}
	if said == "" {
		return ended, tools.Errorf(tools.Failed, "git exited with code %d", ended.ExitCode)
	}
	return ended, explain(said)
}

func explain(said string) *tools.Error {
	code, hint := tools.Failed, "the status operation shows the repository's state"
	switch has := func(phrase string) bool { return strings.Contains(said, phrase) }; {
	case has(".lock': File exists"):
		code, hint = tools.Busy, "another git is at work there; try again"
	case has("did not match any"), has("bad revision"), has("invalid reference"):
		code, hint = tools.NotFound, "status lists the files and branch the branches; names are taken as written, so * matches only itself"
	case has("CONFLICT"), has("unmerged"), has("needs merge"):
		hint = "edit the files that status lists as conflicted, then add them"
	case has("are ignored by"):
		hint = "any other files were staged; to add these, take them out of .gitignore"
	case has("a branch named"), has("A branch named"):
		hint = `leave out "create" to go to it`
	case has("not a valid branch name"):
		code, hint = tools.InvalidArgs, `give a name such as "fix/pump"`
	case has("do not have the initial commit"):
		hint = "make a commit first"
	case has("would be overwritten"):
		hint = "commit or stash the changes, or move those files away"
	case has("attempting to allocate"):
		code, hint = tools.TooLarge, `name smaller files in "files"`
	case has("corrupt"), has("is empty"), has("bad object"), has("bad signature"), has("smaller than expected"), has("not a git repository"):
		hint = "the repository is damaged; copy its folder, then run git fsck there from a shell"
	}
	return tools.Errorf(code, "git: %s", strings.TrimPrefix(said, "fatal: ")).WithHint("%s", hint)
}

// git runs git in the repository.
func (r *repository) git(ctx context.Context, stdin string, stdout io.Writer, args ...string) error {
	_, err := r.run(ctx, sandbox.Command{
		Args:  append([]string{"/bin/sh", "-c", launcher, "git", r.dir, r.settings, r.program()}, args...),
		Stdin: stdin, Stdout: stdout, ReadOnly: r.readOnly,
	})
	return err
}

// text runs git, and returns what it printed.
func (r *repository) text(ctx context.Context, stdin string, args ...string) (string, error) {
	printed := &excerpt.Buffer{Head: 3000, Tail: 1000}
	err := r.git(ctx, stdin, printed, args...)
	return strings.TrimSpace(printed.String()), err
}

// scan runs git, and hands over its output a record at a time until take has had enough.
func (r *repository) scan(ctx context.Context, separator byte, take func(record string) (more bool), args ...string) (stopped bool, _ error) {
	inner, stop := context.WithCancel(ctx)
	defer stop()
	output := &records{separator: separator, take: take, stop: stop}
	err := r.git(inner, "", output, args...)
	if output.stopped {
		return true, ctx.Err()
	}
	return false, err
}

// maxRecord holds any path. The rest of a longer record is dropped.
const maxRecord = 16 << 10

// records splits a stream, in bounded memory.
type records struct {
	separator byte
	take      func(string) bool
	stop      func()
	pending   []byte
	total     int
	stopped   bool
}

func (r *records) Write(data []byte) (int, error) {
	r.total += len(data)
	for rest := data; len(rest) > 0 && !r.stopped; {
		part, after, whole := bytes.Cut(rest, []byte{r.separator})
		r.pending, rest = append(r.pending, part[:min(len(part), maxRecord-len(r.pending))]...), after
		if whole {
			r.stopped, r.pending = !r.take(string(r.pending)), r.pending[:0]
		}
	}
	if r.stopped = r.stopped || r.total > maxOutput; r.stopped {
		r.stop()
		return 0, errEnough
	}
	return len(data), nil
}

// A budget keeps a result within what the gate passes unclipped.
type budget struct{ spent int }

// fits is true until about 100 KB of JSON have been asked for.
func (b *budget) fits(overhead int, texts ...string) bool {
	b.spent += overhead
	for _, text := range texts {
		b.spent += len(text)
	}
	return b.spent <= 100_000
}

package git

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// These tests run with no sandbox, which would hide the marker.

func TestSweepARepositoryRunsNoProgram(t *testing.T) {
	const (
		status, diff, log = `"status"`, `"diff"`, `"log"`
		commit, stash     = `"commit","message":"m","files":"."`, `"stash"`
		checkout, pop     = `"checkout","branch":"new","create":true`, `"stash","action":"pop"`
		attributes        = `echo '* filter=x diff=x merge=x' >.git/info/attributes; `
		include           = `git config include.path more; git config -f .git/more `
		submodule         = `git init -q sub; (cd sub; echo >f; git add f; git commit -qm f); git add sub; git commit -qm sub
			printf '[submodule "sub"]\npath = sub\nurl = ./sub\nignore = none\n' >.gitmodules; git config submodule.recurse true
			git -C sub config core.fsmonitor "$MARK"; `
	)
	for name, test := range map[string]struct {
		setUp, plain string
		calls        []string
	}{
		"hooks": {`for h in pre-commit post-commit post-checkout post-index-change reference-transaction; do ln -s "$MARK" .git/hooks/$h; done`,
			`git checkout -b x`, []string{checkout, stash, pop, commit}},
		"hooksPath":     {`mkdir h; cp "$MARK" h/post-commit; git config core.hooksPath h`, `git commit --allow-empty -m x`, []string{commit}},
		"fsmonitor":     {`git config core.fsmonitor "$MARK"`, `git status`, []string{status, diff, stash, pop, commit}},
		"filter":        {attributes + `git config filter.x.clean "$MARK"`, `git diff`, []string{status, diff}},
		"long filter":   {attributes + include + `filter.x.process "$MARK"`, `git diff`, []string{diff, commit}},
		"smudge":        {attributes + include + `filter.x.smudge "$MARK"`, `git cat-file --filters HEAD:a`, []string{stash, pop}},
		"merge driver":  {attributes + `seq 9 >a; git commit -qam 9; seq 0 9 >a; git stash; seq 10 >a; git commit -qam 10; git config merge.x.driver "$MARK"`, `git stash apply; git reset --hard`, []string{pop}},
		"textconv":      {attributes + `git config diff.x.textconv "$MARK"`, `git diff`, []string{diff, log}},
		"external diff": {`git config diff.external "$MARK"`, `git diff`, []string{diff}},
		"gpg":           {`git config gpg.program "$MARK"; git config commit.gpgSign true`, `git commit -am x`, []string{commit, log}},
		"editor, pager": {`git config core.editor "$MARK"; git config core.pager "$MARK"`, `git commit -a`, []string{commit, log}},
		"includeIf":     {`git config includeIf.onbranch:main.path more; git config -f .git/more core.fsmonitor "$MARK"`, `git status`, []string{status}},
		"worktree file": {`git config extensions.worktreeConfig true; git config --worktree core.fsmonitor "$MARK"`, `git status`, []string{status}},
		"home":          {`git config -f .gitconfig core.fsmonitor "$MARK"`, `git status`, []string{status}},
		"smuggled line": {`git config user.name "$(printf 'a"\n[core]\nfsmonitor = %s #' "$MARK")"; git config 'branch.a"] [core] fsmonitor = x #.remote' '\'; git config core.fsmonitor "$MARK"`, `git status`, []string{status}},
		"submodule":     {submodule, `git status`, []string{status, diff, checkout, stash, pop, `"add","files":"."`, commit}},
		"promisor": {`git config core.repositoryFormatVersion 1; git config extensions.partialClone o; git config remote.o.url "$PWD"; git config remote.o.uploadpack "$MARK"
			rm -f .git/objects/$(git rev-parse HEAD:a | sed 's,..,&/,')`, `GIT_NO_LAZY_FETCH=0 git diff`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "hooks" && name != "filter" {
				onlyInSweep(t)
			}
			b := started(t, "none")
			ran := b.marker() + ".ran"
			b.sh(`printf '#!/bin/sh\n: >"%s.ran"\n' "$MARK" >"$MARK"; chmod +x "$MARK"; mkdir -p .git/info .git/hooks; echo two >a; ` + test.setUp)
			b.sh(`rm -f "$MARK.ran"; { ` + test.plain + `; } </dev/null || :`)
			if os.Remove(ran) != nil {
				t.Fatal("plain git did not run the program, so this proves nothing")
			}
			for _, args := range test.calls {
				b.ok(`{"operation":` + args + `}`)
			}
			if test.calls == nil {
				b.fails(`{"operation":"diff"}`, tools.Failed, "unable to read")
			}
			if os.Remove(ran) == nil {
				t.Error("the program ran")
			}
		})
	}
}

func TestFilesAreNotStoredWithoutTheirFilter(t *testing.T) {
	b := started(t, "none")
	b.sh(`git config filter.git-crypt.clean false; echo secret >a`)
	for _, args := range []string{`"add","files":"a"`, `"commit","message":"m","files":"a"`, `"stash"`, `"checkout","branch":"main"`} {
		b.fails(`{"operation":`+args+`}`, tools.Denied, `"git-crypt"`, "from a shell")
	}
}

func TestARepositoryLeadsNowhereElse(t *testing.T) {
	const secret = `cd ..; git init -q -b main; echo hunter2 >a; git add a; git commit -qm hunter2; echo hunter22 >a; cd "$HOME"; `
	for name, test := range map[string]struct {
		setUp, operation string
		code             tools.Code
	}{
		"above the workspace": {`rm -rf .git`, "log", tools.NotFound},
		"broken, under one":   {`rm .git/HEAD`, "log", tools.Failed},
		"gitdir file":         {`rm -rf .git; echo 'gitdir: ../.git' >.git`, "log", tools.Denied},
		"linked .git":         {`rm -rf .git; ln -s ../.git .git`, "log", tools.Denied},
		"commondir":           {`echo ../../.git >.git/commondir`, "log", tools.Denied},
		"alternates":          {`echo ../../../.git/objects >.git/objects/info/alternates; cp ../.git/refs/heads/main .git/refs/heads`, "log", tools.Denied},
		"linked objects":      {`rm -rf .git/objects; ln -s ../../.git/objects .git; cp ../.git/refs/heads/main .git/refs/heads`, "log", tools.Denied},
		"core.worktree":       {`git config core.worktree ../..`, "diff", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := started(t, "none")
			b.holds(b.sh(secret+test.setUp+"; git "+test.operation), "hunter2")
			if args := `{"operation":"` + test.operation + `"}`; test.code != "" {
				b.fails(args, test.code)
			} else if result := b.ok(args); strings.Contains(result, "hunter2") {
				t.Errorf("got %s", result)
			}
		})
	}
}

func TestAForgedIndexShowsNothingOutside(t *testing.T) {
	b := newBench(t, "none")
	b.sh(`git init -q; mkdir XX; echo >XX/key; git add XX; echo hunter2 >../key`)
	index := testenv.Read(t, filepath.Join(b.Workspace, ".git/index"))
	testenv.Write(t, b.Workspace, ".git/index", bytes.Replace(index, []byte("XX/key"), []byte("../key"), 1))
	b.holds(b.sh(`git diff`), "hunter2")
	b.fails(`{"operation":"diff"}`, tools.Denied, ".git/index")
}

func TestAPipeInGitsFolderIsRefusedAtOnce(t *testing.T) {
	b := started(t, "none")
	b.sh(`rm .git/index; mkfifo .git/index`)
	b.fails(`{"operation":"status"}`, tools.Denied, ".git/index")
}

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// reader follows a page of the manual. Each block on the page is one of:
//
//   - console: commands, each after a prompt such as "$" or "pi$", and what they print;
//   - sh: commands that must succeed;
//   - text to add to the file whose path, from "~/", ends the line before it. On a
//     page with several prompts, "on the pi, " before the path names the machine.
type reader struct {
	t *testing.T
	// swaps are pairs of a text on the page and what stands for it here.
	swaps []string
	// before and after make the world move, around each command that contains a key.
	// A file counts as the command "save NAME".
	before, after map[string]func()
	shells        map[string]*pageShell
	// printed is the output of the last command.
	printed string
}

func newReader(t *testing.T, swaps ...string) *reader {
	return &reader{t: t, swaps: swaps, before: map[string]func(){}, after: map[string]func(){}, shells: map[string]*pageShell{}}
}

type block struct{ machine, path, kind, text string }

func readBlocks(t *testing.T, page string) (blocks []block) {
	for _, match := range regexp.MustCompile("(?m)(?:(?:[Oo]n the (\\w+), [^`]*)?`~/(\\S+)`:\n\n)?^```(\\w*)\n((?s:.*?))^```$").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block{strings.ToLower(match[1]), match[2], match[3], match[4]})
	}
	if len(blocks) == 0 || 2*len(blocks) != strings.Count(page, "```") {
		t.Fatalf("only %d blocks were understood", len(blocks))
	}
	return blocks
}

func (r *reader) follow(name string) {
	// Otherwise a port or a host that the page names would be used for real.
	page := string(testenv.Read(r.t, filepath.Join(testenv.Root(r.t), name)))
	for pair := range slices.Chunk(r.swaps, 2) {
		if !strings.Contains(page, pair[0]) {
			r.t.Fatalf("%s no longer has %q", name, pair[0])
		}
	}
	for _, b := range readBlocks(r.t, page) {
		switch {
		case b.kind == "console":
			prompt := regexp.MustCompile(`(?m)^(\w*)\$ (.*)\n`)
			outputs := prompt.Split(b.text, -1)[1:]
			for i, typed := range prompt.FindAllStringSubmatch(b.text, -1) {
				r.enter(typed[1], typed[2], outputs[i])
			}
		case b.kind == "sh":
			for line := range strings.Lines(b.text) {
				r.enter("", strings.TrimSpace(line), "…")
			}
		case b.path == "":
			r.t.Fatalf("the page does not say where this goes:\n%s", b.text)
		default:
			r.around("save "+b.path, func() { r.shell(b.machine).add(b.path, r.swap(b.text)) })
		}
	}
	for _, hooks := range []map[string]func(){r.before, r.after} {
		for key := range hooks {
			r.t.Errorf("the page never comes to %q", key)
		}
	}
}

func (r *reader) swap(text string) string { return strings.NewReplacer(r.swaps...).Replace(text) }

// around runs each hook once, at the first command that it fits.
func (r *reader) around(command string, do func()) {
	run := func(hooks map[string]func()) {
		for key, hook := range hooks {
			if strings.Contains(command, key) {
				delete(hooks, key)
				hook()
			}
		}
	}
	run(r.before)
	do()
	run(r.after)
}

func (r *reader) enter(machine, command, shown string) {
	r.around(command, func() {
		shell := r.shell(machine)
		printed, failed := shell.run(r.swap(command))
		if r.printed = printed; failed != strings.Contains(shown, "edgeclaw: error:") || !looksLike(printed, r.swap(shown)) {
			r.t.Errorf("$ %s\n%s\nThe page has:\n%s", command, printed, shown)
		}
		if strings.HasPrefix(command, "edgeclaw run") {
			awaitDaemon(r.t, filepath.Join(shell.home, ".edgeclaw"))
		}
	})
}

// looksLike lets "…" stand for any text. A time, a new key, and what depends on
// the compiler (a hash, a size, an address in flash) must only have the same form.
func looksLike(printed, shown string) bool {
	varying := regexp.MustCompile(`\d{4}-\d\d-\d\d[ T][\d:.]+|\b[0-9a-f]{12}\b|\b\d+ bytes|0x0?800[0-9a-f]{4}|"[\w-]{43}"`)
	plain := func(text string) string {
		return varying.ReplaceAllString(strings.Join(strings.Fields(text), " "), "#")
	}
	pattern := regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(plain(shown)), ".*")
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(plain(printed))
}

// pageShell is one bash, in an empty home, for all of a machine's commands.
type pageShell struct {
	*testenv.Process
	t     *testing.T
	home  string
	keys  io.Writer
	heard int
}

func (r *reader) shell(machine string) *pageShell {
	if r.shells[machine] == nil {
		s := &pageShell{t: r.t, home: r.t.TempDir()}
		command := exec.Command(testenv.Program(r.t, "bash", "bash"))
		command.Dir, command.Env = s.home, append(os.Environ(), "HOME="+s.home, "EDGECLAW_HOME="+filepath.Join(s.home, ".edgeclaw"))
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		keys, err := command.StdinPipe()
		testenv.Must(r.t, err)
		s.keys, s.Process = keys, testenv.Start(r.t, command)
		r.t.Cleanup(func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }) // with its jobs
		r.shells[machine] = s
	}
	return r.shells[machine]
}

func (s *pageShell) run(command string) (printed string, failed bool) {
	_, err := fmt.Fprintf(s.keys, "{ %s\n} </dev/null; echo \"<status $?>\"\n", command)
	testenv.Must(s.t, err)
	ended := regexp.MustCompile(`(?s)\A(.*?)<status (\d+)>\n`)
	var match []string
	s.Until(command, func() bool {
		match = ended.FindStringSubmatch(s.Output()[s.heard:])
		return match != nil
	})
	s.heard += len(match[0])
	jobNotice := regexp.MustCompile(`(?m)^\S*bash: line \d+: +\d+ Killed.*\n`)
	return jobNotice.ReplaceAllString(match[1], ""), match[2] != "0"
}

func (s *pageShell) prints(command, text string) bool {
	printed, _ := s.run(command)
	return strings.Contains(printed, text)
}

// add makes no folder, since the page must have done that.
func (s *pageShell) add(path, text string) {
	path = filepath.Join(s.home, path)
	old, _ := os.ReadFile(path)
	testenv.Must(s.t, os.WriteFile(path, append(old, text...), 0o600))
}

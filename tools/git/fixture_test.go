package git

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A bench is a workspace in a folder of its own, the tool, and plain git beside it.
type bench struct {
	*testing.T
	Options
	outside string
	who     tools.Principal
}

func newBench(t *testing.T, backend string) *bench {
	t.Parallel()
	program := os.Getenv("EDGECLAW_TEST_GIT")
	if program == "" {
		program = testenv.Program(t, "git", "git")
	}
	b := &bench{T: t, outside: t.TempDir(), who: tools.Principal{Origin: tools.CLI}}
	b.Options = Options{Workspace: filepath.Join(b.outside, "work space"), Sandbox: backend, Program: program}
	testenv.Must(t, os.Mkdir(b.Workspace, 0o755))
	return b
}

func onlyInSweep(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it starts git many times; `make sweep` runs it")
	}
}

// started is a bench whose repository has one commit, of the file a.
func started(t *testing.T, backend string) *bench {
	b := newBench(t, backend)
	b.sh(`git init -q -b main; echo one >a; git add a; git commit -qm first`)
	return b
}

// sh runs a script with plain git in the workspace.
func (b *bench) sh(script string) string {
	b.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = b.Workspace, []string{
		"PATH=" + filepath.Dir(b.Program) + ":/usr/bin:/bin", "HOME=" + b.Workspace, "GIT_CONFIG_NOSYSTEM=1", "MARK=" + b.marker(),
		"GIT_AUTHOR_NAME=Ada", "GIT_COMMITTER_NAME=Ada", "EMAIL=ada@example.org", "GIT_AUTHOR_DATE=2030-01-02T03:04:05+01:00",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (b *bench) marker() string { return filepath.Join(b.outside, "marker") }

func (b *bench) call(args string) tools.Reply {
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(b, registry.Add(New(b.Options)...))
	return registry.Call(b.Context(), b.who, tools.Request{Tool: "git", Args: []byte(args)})
}

// ok wants a result that holds each of these pieces of JSON.
func (b *bench) ok(args string, pieces ...string) string {
	b.Helper()
	reply := b.call(args)
	if !reply.OK {
		b.Fatalf("%s: %+v", args, reply.Error)
	}
	b.holds(string(reply.Result), pieces...)
	return string(reply.Result)
}

func (b *bench) fails(args string, code tools.Code, pieces ...string) {
	b.Helper()
	reply := b.call(args)
	if reply.OK || reply.Error.Code != code {
		b.Fatalf("%s: got %s %+v, want %s", args, reply.Result, reply.Error, code)
	}
	b.holds(reply.Error.Message+" / "+reply.Error.Hint, pieces...)
}

func (b *bench) holds(text string, pieces ...string) {
	b.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			b.Errorf("no %s in %.1500s", piece, text)
		}
	}
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

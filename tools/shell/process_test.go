package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A rig is the tools behind a gate, and one who calls them.
type rig struct {
	*testing.T
	gate    *tools.Registry
	options Options
	who     tools.Principal
}

func newRig(t *testing.T, options Options) rig {
	gate := tools.NewRegistry(tools.Options{})
	options.Workspace, options.Processes = t.TempDir(), &Processes{Gate: gate}
	t.Cleanup(options.Processes.Close)
	testenv.Must(t, gate.Add(New(options)...))
	return rig{t, gate, options, tools.Principal{Origin: tools.CLI}}
}

func (r rig) as(who tools.Principal) rig { r.who = who; return r }

// try decodes the result, or the failure's details, into outcome.
func (r rig) try(outcome any, tool, format string, args ...any) *tools.Error {
	r.Helper()
	reply := r.gate.Call(r.Context(), r.who, tools.Request{Tool: tool, Args: fmt.Appendf(nil, format, args...)})
	if !reply.OK {
		reply.Result = reply.Error.Details
	}
	if outcome != nil && len(reply.Result) > 0 {
		testenv.Must(r, json.Unmarshal(reply.Result, outcome))
	}
	return reply.Error
}

func (r rig) do(outcome any, tool, format string, args ...any) {
	r.Helper()
	if err := r.try(outcome, tool, format, args...); err != nil {
		r.Fatalf("%s: %#v", tool, err)
	}
}

func (r rig) refuses(code tools.Code, words, tool, format string, args ...any) {
	r.Helper()
	if err := r.try(nil, tool, format, args...); err == nil || err.Code != code || !strings.Contains(err.Message+"\n"+err.Hint, words) {
		r.Errorf("%s %s: got %#v, want %s and %q", tool, format, err, code, words)
	}
}

func (r rig) start(format string, args ...any) string {
	r.Helper()
	var started startResult
	r.do(&started, "process_start", format, args...)
	return started.ID
}

func (r rig) script(text string) string {
	return r.start(`{"command": "bash", "args": ["-c", %q]}`, text)
}

func (r rig) poll(id string) (news pollResult) {
	r.Helper()
	r.do(&news, "rune@process-poll", `{"process_id": %q, "wait_seconds": 50}`, id)
	return news
}

// end waits for a process without taking its output.
func (r rig) end(id string) {
	p, err := r.options.Processes.find(id)
	testenv.Must(r, err)
	<-p.done
}

func (r rig) list() (all listResult) {
	r.Helper()
	r.do(&all, "rune__process-list", `{}`)
	return all
}

func TestAProcessIsFedAndReadBetweenCalls(t *testing.T) {
	r := newRig(t, Options{})
	id := r.script(`while read -r line; do echo "got $line"; done; echo bye >&2; exit 3`)
	for data, want := range map[string]string{"$(one)": "got $(one)\n", "two\n": "got two\n", "": "got \n"} {
		var written writeResult
		r.do(&written, "rune@process-write", `{"process_id": %q, "data": %q}`, id, data)
		if got := r.poll(id); got != (pollResult{ID: id, Stdout: want, Alive: true}) || written.Bytes != len(want)-4 {
			t.Errorf("%q: got %+v, %+v", data, written, got)
		}
	}
	if got := r.list(); got.Count != 1 || !got.Processes[0].Alive || got.Processes[0].ExitCode != nil || got.Processes[0].Command != "bash" {
		t.Errorf("listed %+v", got)
	}
	r.do(nil, "process_write", `{"process_id": %q, "eof": true}`, id)
	r.end(id)
	if got := r.poll(id); got.Alive || *got.ExitCode != 3 || got.Stdout != "" || got.Stderr != "bye\n" {
		t.Errorf("at its end got %+v", got)
	}
	r.refuses(tools.Failed, "closed", "process_write", `{"process_id": %q, "data": "late"}`, id)
	var last pollResult
	if r.do(&last, "rune@process-kill", `{"process_id": %q}`, id); last.Status != "exited" || last.Stderr != "" || r.list().Count != 0 {
		t.Errorf("killed late: got %+v", last)
	}
	r.refuses(tools.NotFound, "process_list", "process_poll", `{"process_id": %q}`, id)
}

func TestWhatCannotStartIsNotCalledStarted(t *testing.T) {
	r := newRig(t, Options{})
	testenv.Write(t, r.options.Workspace, "plain", "echo")
	r.refuses(tools.NotFound, `"args"`, "rune@process-start", `{"command": "tail -f log"}`)
	r.refuses(tools.NotFound, "executable", "process_start", `{"command": "./plain"}`)
	for _, script := range []string{"#!/bin/sh\r\necho\r\n", "\uFEFF#!/bin/sh\necho\n"} {
		testenv.Must(t, os.Chmod(testenv.Write(t, r.options.Workspace, "sub/windows", script), 0o755))
		r.refuses(tools.Failed, "LF line ends", "process_start", `{"command": "./windows", "workdir": "sub"}`)
	}
	if sandbox.New(sandbox.Options{Workspace: r.options.Workspace}).Check() == nil {
		outside := testenv.Write(t, t.TempDir(), "outside", "#!/bin/sh\n")
		testenv.Must(t, os.Chmod(outside, 0o755))
		r.refuses(tools.NotFound, "/usr or /opt", "process_start", `{"command": %q}`, outside)
	}
	r.refuses(tools.NotFound, "no folder", "process_start", `{"command": "cat", "workdir": "none"}`)
	r.refuses(tools.InvalidArgs, "NUL", "process_start", `{"command": "cat", "args": ["\u0000"]}`)
	r.refuses(tools.InvalidArgs, "32000", "process_start", `{"command": "cat", "args": [%q]}`, strings.Repeat("x", 32000))
	r.options.Processes.Brief = func() bool { return true }
	r.refuses(tools.Unavailable, "edgeclaw run", "process_start", `{"command": "cat"}`)
	if got := r.list(); got.Count != 0 {
		t.Errorf("listed %+v", got)
	}
	r.gate.SetPolicy(tools.Policy{Model: tools.Rules{Allow: []string{"exec"}}})
	var started startResult
	if r.as(tools.Principal{Origin: tools.CLI, Model: true}).do(&started, "process_start", `{"command": "cat"}`); !strings.Contains(started.Note, "no daemon") {
		t.Errorf("a model got %+v", started)
	}
}

func TestOutputIsBounded(t *testing.T) {
	r := newRig(t, Options{})
	id := r.script("seq 100000")
	r.end(id)
	if got := r.poll(id); !got.StdoutTruncated || got.StderrTruncated || len(got.Stdout) != 2*kept+len(excerpt.Marker) || !strings.HasSuffix(got.Stdout, "\n100000\n") {
		t.Errorf("got %d bytes", len(got.Stdout))
	}
	id = r.start(`{"command": "cat", "args": ["/dev/zero"]}`)
	r.end(id)
	if got := r.poll(id); !strings.Contains(got.Note, "64 MiB") {
		t.Errorf("a flood has the note %q", got.Note)
	}
}

func TestAPollSplitsNoCharacter(t *testing.T) {
	const text = "aé€🌱\xffz\xe2\x82"
	for size := 1; size <= len(text); size++ {
		p, got := newProcess(startArguments{}, tools.Principal{}, nil), ""
		for piece := range slices.Chunk([]byte(text), size) {
			_, _ = p.stdout.Write(piece)
			got += p.news().Stdout
		}
		if close(p.done); got+p.news().Stdout != "aé€🌱\uFFFDz\uFFFD" {
			t.Errorf("in pieces of %d: got %q", size, got)
		}
	}
}

func TestAWriteThatIsNotReadIsRefusedWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	id, taken := r.script("until [ -e go ]; do sleep 0.1; done; wc -c"), 0
	for {
		err := r.try(nil, "process_write", `{"process_id": %q, "data": %q}`, id, strings.Repeat("x", 99999))
		if err != nil && err.Code == tools.Busy {
			break
		}
		if taken += 100000; err != nil || taken > 4<<20 {
			t.Fatalf("after %d bytes: %v", taken, err)
		}
	}
	r.do(nil, "process_write", `{"process_id": %q, "eof": true}`, id)
	testenv.Write(t, r.options.Workspace, "go", "")
	if got := r.poll(id); strings.TrimSpace(got.Stdout) != fmt.Sprint(taken) {
		t.Errorf("it read %q of %d bytes", got.Stdout, taken)
	}
}

func TestCountsAreBounded(t *testing.T) {
	r := newRig(t, Options{Sandbox: "none"})
	for range maxEnded + 2 {
		r.end(r.start(`{"command": "true"}`))
	}
	for range maxRunning {
		r.start(`{"command": "cat"}`)
	}
	r.refuses(tools.Busy, "process_kill", "process_start", `{"command": "cat"}`)
	if got := r.list().Count; got != maxEnded+maxRunning {
		t.Errorf("%d are listed", got)
	}
}

func TestKillAndCloseLeaveNoOrphan(t *testing.T) {
	r := newRig(t, Options{})
	path := r.options.Workspace + "/tether"
	testenv.Must(t, syscall.Mkfifo(path, 0o600))
	tether, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	testenv.Must(t, err)
	defer syscall.Close(tether)
	for _, end := range []func(id string){
		func(id string) { r.do(nil, "process_kill", `{"process_id": %q}`, id) },
		func(string) { r.options.Processes.Close() },
	} {
		id := r.script(`set -m; (trap '' TERM HUP; exec 5>tether; echo held; sleep 600) & wait`)
		if got := r.poll(id); got.Stdout != "held\n" {
			t.Fatalf("got %+v", got)
		}
		end(id)
		if _, err := syscall.Read(tether, make([]byte, 1)); err != nil {
			t.Errorf("a process lives on (%v)", err)
		}
	}
	r.refuses(tools.Unavailable, "stopping", "process_start", `{"command": "cat"}`)
}

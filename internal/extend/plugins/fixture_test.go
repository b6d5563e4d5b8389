package plugins

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A site is a home folder, as one principal sees its plug-ins.
type site struct {
	*Options
	t    *testing.T
	home string
	ctx  context.Context
	who  tools.Principal
}

func newSite(t *testing.T) site {
	home, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	options := &Options{
		Folder: home + "/tools", Sandbox: sandbox.Options{Workspace: home + "/workspace", Hide: []string{home}},
		Gate: tools.NewRegistry(tools.Options{}), Slots: NewSlots(),
	}
	testenv.Must(t, os.Mkdir(options.Sandbox.Workspace, 0o700))
	return site{options, t, home, t.Context(), tools.Principal{Origin: tools.CLI}}
}

// eachSandbox asks the host whether it has a backend, and so needs the interpreters too.
func eachSandbox(t *testing.T, test func(*testing.T, site)) {
	testenv.File(t, "/usr/bin/python3", "python3")
	testenv.File(t, "/usr/bin/node", "nodejs")
	for _, backend := range []string{sandbox.Bubblewrap, sandbox.Landlock} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Sandbox.Backend = backend
			if err := sandbox.New(s.Sandbox).Check(); err != nil {
				testenv.Unsupported(t, err.Error())
			}
			test(t, s)
		})
	}
}

func (s site) write(name, text string) { testenv.Write(s.t, s.Folder, name, text) }

// script makes the plug-in that is named as the file is.
func (s site) script(file, code, more string) {
	name := strings.TrimSuffix(file, filepath.Ext(file))
	if !strings.Contains(more, "timeout_ms") {
		more += "\ntimeout_ms: 120000"
	}
	s.write(file, code)
	s.write(name+".yaml", "name: "+name+"\nmodule: tools/"+file+"\n"+more)
}

// load wants no fault.
func (s site) load() {
	s.t.Helper()
	if faults := s.loadAny().Faults; faults != nil {
		s.t.Fatalf("got faults: %v", faults)
	}
}

func (s site) loadAny() Set {
	set := Load(*s.Options)
	for _, tool := range set.Tools {
		testenv.Must(s.t, s.Gate.Replace(tool))
	}
	return set
}

func (s site) call(name, args string) tools.Reply {
	return s.Gate.Call(s.ctx, s.who, tools.Request{Tool: Prefix + name, Args: json.RawMessage(args)})
}

func (s site) gives(name, args, want string) {
	s.t.Helper()
	if reply := s.call(name, args); string(reply.Result) != want {
		s.t.Errorf("%s %s gave %s %s, want %s", name, args, reply.Result, show(reply.Error), want)
	}
}

// fails wants each text in the message, the hint or the details.
func (s site) fails(name, args string, code tools.Code, wanted ...string) {
	s.t.Helper()
	reply := s.call(name, args)
	if reply.OK || reply.Error.Code != code {
		s.t.Errorf("%s gave %s %s, want %s", name, reply.Result, show(reply.Error), code)
		return
	}
	for _, want := range wanted {
		if !strings.Contains(show(reply.Error), want) {
			s.t.Errorf("%s: want %q in %s", name, want, show(reply.Error))
		}
	}
}

func show(err *tools.Error) string {
	if err == nil {
		return ""
	}
	return string(err.Code) + ": " + err.Message + "\n" + err.Hint + "\n" + string(err.Details)
}

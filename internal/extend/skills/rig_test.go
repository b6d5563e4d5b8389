package skills

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type (
	args  = map[string]any
	files = map[string]string
)

var (
	owner  = tools.Principal{Origin: tools.CLI}
	model  = tools.Principal{Origin: tools.CLI, Model: true}
	remote = tools.Principal{Origin: tools.MQTT}
)

// rig is a library behind a gate that allows everything.
type rig struct {
	*Library
	t               *testing.T
	registry        *tools.Registry
	home, workspace string
}

func newRig(t *testing.T, skills files) *rig {
	home := t.TempDir()
	write(t, filepath.Join(home, "skills"), skills)
	return openRig(t, home)
}

func openRig(t *testing.T, home string) *rig {
	r := &rig{t: t, home: home, workspace: filepath.Join(home, "workspace")}
	everything := tools.Rules{Allow: []string{"*", "*:*"}}
	r.registry = tools.NewRegistry(tools.Options{Policy: tools.Policy{Model: everything, Origins: map[tools.Origin]tools.Rules{tools.MQTT: everything}}})
	var held map[string]*tools.Tool
	r.Library = New(filepath.Join(home, "skills"), Options{Workspace: r.workspace, Hide: []string{home}, Screen: func(string) error { return nil }},
		func(offered map[string]*tools.Tool) error {
			for name := range held {
				r.registry.Remove(name)
			}
			held = offered
			for _, tool := range offered {
				testenv.Must(t, r.registry.Add(tool))
			}
			return nil
		})
	testenv.Must(t, r.registry.Add(r.Tools()...))
	return r
}

func write(t *testing.T, dir string, content files) string {
	for name, text := range content {
		testenv.Write(t, dir, name, text)
	}
	return dir
}

func markdown(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\nDo it well.\n"
}

func (r *rig) call(who tools.Principal, tool string, given args) tools.Reply {
	return r.registry.Call(r.t.Context(), who, tools.Request{Tool: tool, Args: jsontext.Of(given)})
}

// gives checks that the owner's call succeeds, and that its JSON has each phrase.
func (r *rig) gives(tool string, given args, phrases ...string) string {
	r.t.Helper()
	reply := r.call(owner, tool, given)
	if !reply.OK {
		r.t.Fatalf("%s %v: %s", tool, given, jsontext.Of(reply.Error))
	}
	hasAll(r.t, string(reply.Result), phrases...)
	return string(reply.Result)
}

func (r *rig) refuses(who tools.Principal, tool string, given args, code tools.Code, phrases ...string) {
	r.t.Helper()
	reply := r.call(who, tool, given)
	if reply.OK || reply.Error.Code != code {
		r.t.Fatalf("%s %.200v: want %s, got %s", tool, given, code, jsontext.Of(reply))
	}
	hasAll(r.t, reply.Error.Message+" "+reply.Error.Hint+" "+string(reply.Error.Details), phrases...)
}

func (r *rig) prints(tool string, given args, want string) {
	r.t.Helper()
	var got output
	testenv.Must(r.t, json.Unmarshal([]byte(r.gives(tool, given)), &got))
	if got.Stdout != want {
		r.t.Errorf("%s %v printed %q and %q, want %q", tool, given, got.Stdout, got.Stderr, want)
	}
}

func hasAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %s", phrase, text)
		}
	}
}

func absent(t *testing.T, path ...string) {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(path...)); err == nil {
		t.Errorf("%s is there", filepath.Join(path...))
	}
}

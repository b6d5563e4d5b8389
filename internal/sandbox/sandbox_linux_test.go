package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func working(name string) backend { return backend{name, startUnconfined} }

func absent(name string) backend {
	return backend{name, func(*job) (*exec.Cmd, error) { return nil, errors.New("not here") }}
}

func forbidden(name string) backend {
	return backend{name, func(j *job) (*exec.Cmd, error) {
		j.Args = script("echo no namespaces >&2; exit 1").Args
		return startUnconfined(j)
	}}
}

// says is an error's message and hint.
func says(err error) string {
	if err == nil {
		return ""
	}
	return err.Error() + "\n" + tools.AsError(err).Hint
}

func TestChoiceOfBackend(t *testing.T) {
	for _, test := range []struct {
		name, wanted         string
		bubblewrap, landlock func(string) backend
		runs, check          string // runs is empty when the command must be refused
	}{
		{"the strongest", "", working, working, Bubblewrap, ""},
		{"the next", Auto, forbidden, working, Landlock, ""},
		{"the named one", Landlock, working, working, Landlock, ""},
		{"neither says why", Auto, forbidden, absent, None, "bubblewrap: no namespaces; landlock: not here"},
		{"neither says what to install", Auto, absent, absent, None, "apt install bubblewrap"},
		{"a named one never falls back", Bubblewrap, absent, working, "", "apt install bubblewrap"},
		{"switched off", None, working, working, None, "switched off"},
		{"mistyped", "landlok", working, working, "", `did you mean "landlock"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			box := New(Options{Workspace: t.TempDir(), Backend: test.wanted})
			box.candidates = []backend{test.bubblewrap(Bubblewrap), test.landlock(Landlock)}
			if err := box.Check(); (err == nil) != (test.check == "") || !strings.Contains(says(err), test.check) {
				t.Errorf("Check says %q, want %q", says(err), test.check)
			}
			if name, err := box.InForce(t.Context()); name != test.runs || !strings.Contains(says(err), test.check) {
				t.Errorf("InForce says %q, %q", name, says(err))
			}
			if result, err := box.Run(t.Context(), script(":")); result.Backend != test.runs || (err != nil) != (test.runs == "") {
				t.Errorf("got %+v, %v; want %q", result, err, test.runs)
			}
		})
	}
}

func TestOnlySuccessIsRemembered(t *testing.T) {
	box := New(Options{Workspace: t.TempDir()})
	for i, step := range []struct {
		host func(string) backend
		want string
	}{{absent, None}, {working, Bubblewrap}, {absent, Bubblewrap}} {
		box.candidates = []backend{step.host(Bubblewrap)}
		if result, err := box.Run(t.Context(), script(":")); err != nil || result.Backend != step.want {
			t.Errorf("run %d: got %+v, %v; want %s", i, result, err, step.want)
		}
	}
}

func TestAutoFallsBackToLandlockWithoutBwrap(t *testing.T) {
	requireHost(t, Landlock)
	t.Setenv("PATH", t.TempDir())
	if result, err := New(Options{Workspace: t.TempDir()}).Run(t.Context(), script(":")); err != nil || result.Backend != Landlock {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestNothingRunsWithoutAProgramOrAfterTheContextEnds(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{Auto, None} {
		box := New(Options{Workspace: t.TempDir(), Backend: name})
		if result, err := box.Run(ended, script(":")); !errors.Is(err, context.Canceled) || result.Backend != "" {
			t.Errorf("%s, cancelled: got %+v, %v", name, result, err)
		}
		if _, err := box.Run(t.Context(), Command{}); !strings.Contains(says(err), "empty") {
			t.Errorf("%s, no program: got %v", name, err)
		}
	}
}

func TestWhatCannotBeHiddenStopsEveryCommand(t *testing.T) {
	top := t.TempDir()
	put(t, top+"/workspace/config.toml", "")
	put(t, top+"/safe/config.toml", "")
	for name, target := range map[string]string{
		"link": "workspace/config.toml", "dangling": top + "/workspace/later.toml",
		"workspace/hop": "../safe", "through": "workspace/hop/config.toml",
		"harmless": "safe/config.toml", "loop": "loop",
	} {
		must(t, os.Symlink(target, top+"/"+name))
	}
	for hide, refused := range map[string]bool{
		"workspace": true, "workspace/config.toml": true, "workspace/not/yet": true,
		"link": true, "dangling": true, "workspace/hop/config.toml": true, "through": true,
		".": false, "workspace.toml": false, "harmless": false, "loop": false,
	} {
		box := New(Options{Workspace: top + "/workspace", Hide: []string{"", top + "/" + hide}})
		box.candidates = []backend{working(Bubblewrap)}
		_, err := box.Run(t.Context(), script(":"))
		if (err != nil) != refused || refused && !strings.Contains(says(err), "move it out") {
			t.Errorf("hiding %s: got %v", hide, err)
		}
	}
}

// Package skills loads the skills in a folder, offers their tools, and installs more.
//
// A skill is a folder with a SKILL.md, which instructs a model, a SKILL.toml, which may
// also declare tools, or both.
package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxSkills = 200

// Options are what a changed config can change.
type Options struct {
	// Workspace, Hide and Sandbox confine commands, as they do the shell tool's.
	Workspace string
	Hide      []string
	Sandbox   string
	// Screen refuses a bash command that starts a program which is not allowed.
	Screen func(script string) error
	// Send makes an http tool's request, if its URL is allowed.
	Send func(context.Context, Request) (json.RawMessage, error)
	// Proxy chooses the proxy for what is installed.
	Proxy func(*http.Request) (*url.URL, error)
	// Git is git's path. The default is the system's.
	Git string
	// Env has, by a skill's name, the environment variables that it is given.
	Env map[string][]string
	// PromptBytes bounds what a model is told of the skills unasked.
	PromptBytes int
}

func (o *Options) sandbox(workspace string) *sandbox.Sandbox {
	return sandbox.New(sandbox.Options{Workspace: workspace, Hide: o.Hide, Backend: o.Sandbox})
}

// Library is the skills of one folder. It is safe for concurrent use.
type Library struct {
	dir      string
	offer    func(map[string]*tools.Tool) error
	settings atomic.Pointer[Options]
	// turn is held by the call that changes the folder.
	turn chan struct{}

	// mu is held while the folder is read, and while a skill's folder is moved.
	mu       sync.Mutex
	skills   []*skill // by name
	problems []Problem
}

// New reads the skills in dir, which need not exist. offer is given the tools that
// depend on them, by name, now and after each change.
func New(dir string, options Options, offer func(map[string]*tools.Tool) error) *Library {
	l := &Library{dir: dir, offer: offer, turn: make(chan struct{}, 1)}
	l.Reload(options)
	return l
}

// Reload takes on other options, and reads the folder again.
func (l *Library) Reload(options Options) {
	l.settings.Store(&options)
	l.refresh()
}

func (l *Library) options() *Options { return l.settings.Load() }

// Tools are those that do not depend on which skills there are.
func (l *Library) Tools() []*tools.Tool {
	return []*tools.Tool{l.listTool(), l.searchTool(), l.runTool(), l.installTool(), l.updateTool(), l.removeTool(), l.depsTool()}
}

// Check says what is wrong in a folder of skills, and how many load.
func Check(dir string) (problems []Problem, loaded int) {
	l := New(dir, Options{}, func(map[string]*tools.Tool) error { return nil })
	return l.problems, len(l.skills)
}

// folders finds each skill's folder by its name. One that a power cut caught between
// its two versions is the earlier.
func (l *Library) folders() (map[string]string, error) {
	found := map[string]string{}
	for _, parent := range []string{l.previous(""), l.dir} {
		entries, err := os.ReadDir(parent)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); !strings.HasPrefix(name, ".") && !entry.Type().IsRegular() {
				found[name] = filepath.Join(parent, name)
			}
		}
	}
	return found, nil
}

func (l *Library) refresh() ([]*skill, []Problem) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.skills, l.problems = nil, []Problem{}
	folders, err := l.folders()
	if err != nil {
		l.problems = append(l.problems, *problemIn(l.dir, err))
	}
	offered := map[string]*tools.Tool{}
	for i, name := range slices.Sorted(maps.Keys(folders)) {
		if i == maxSkills {
			l.problems = append(l.problems, Problem{File: l.dir, Cause: fmt.Sprintf("only the first %d skills are read", maxSkills), Fix: "remove some"})
			break
		}
		s, _, err := load(folders[name], folders[name])
		if err == nil {
			err = clash(s, l.skills)
		}
		if err == nil {
			err = l.declare(s, offered)
		}
		if err != nil {
			l.problems = append(l.problems, *problemIn(folders[name], err))
			continue
		}
		l.skills, l.problems = append(l.skills, s), append(l.problems, s.ignored...)
	}
	sorting.Sort(l.skills, func(a, b *skill) int { return cmp.Compare(a.id(), b.id()) })
	offered[viewName] = l.viewTool(l.skills)
	if err := l.offer(offered); err != nil {
		l.problems = append(l.problems, *problemIn(l.dir, err))
	}
	return l.skills, l.problems
}

// clash finds a skill among others that has the name of s, or of one of its tools.
func clash(s *skill, others []*skill) error {
	for _, other := range others {
		if other.id() == s.id() {
			return tools.Errorf(tools.Failed, "the skill in %s is named %s too", other.dir, s.name).WithHint("rename or remove one")
		}
		for _, c := range s.commands {
			if slices.ContainsFunc(other.commands, func(theirs *command) bool { return theirs.name == c.name }) {
				problem := c.place
				problem.Cause, problem.Fix = "the skill "+other.name+" has a tool named "+c.name+" too", "rename one"
				return &problem
			}
		}
	}
	return nil
}

// declare adds all of a skill's tools to those offered, or none.
func (l *Library) declare(s *skill, offered map[string]*tools.Tool) error {
	own := map[string]*tools.Tool{}
	for _, c := range s.commands {
		arguments := c.parameters
		if c.request != nil {
			own[c.name] = l.requestTool(s, c)
		} else {
			own[c.name], arguments = l.scriptTool(s, c)
		}
		if err := own[c.name].SetSchema(arguments.schema()); err != nil {
			problem := c.place
			problem.Cause, problem.Fix = err.Error(), "give the tool fewer or shorter arguments"
			return &problem
		}
	}
	maps.Copy(offered, own)
	return nil
}

func named(skills []*skill, name string) *skill {
	for _, matches := range []func(*skill) bool{
		func(s *skill) bool { return s.id() == slug(name) },
		func(s *skill) bool { return slug(filepath.Base(s.dir)) == slug(name) },
		func(s *skill) bool { return names.Fold(s.name) == names.Fold(name) },
	} {
		if i := slices.IndexFunc(skills, matches); i >= 0 {
			return skills[i]
		}
	}
	return nil
}

// find takes a skill's name or its folder's, in any letter case.
func (l *Library) find(name string) (*skill, error) {
	l.mu.Lock()
	s := named(l.skills, name)
	l.mu.Unlock()
	if s != nil {
		return s, nil
	}
	skills, problems := l.refresh() // it may have been written a moment ago
	if s := named(skills, name); s != nil {
		return s, nil
	}
	for _, problem := range problems {
		if folder := filepath.Dir(problem.File); folder != l.dir && slug(filepath.Base(folder)) == slug(name) {
			return nil, broken(&problem)
		}
	}
	hint := "none is installed; `edgeclaw skills install` adds one"
	if len(skills) > 0 {
		var known []string
		for _, s := range skills {
			known = append(known, s.name)
		}
		hint = names.Suggest(name, known)
	}
	return nil, tools.Errorf(tools.NotFound, "there is no skill named %s", names.Quote(name)).WithHint("%s", hint)
}

func broken(err error) error {
	problem := problemIn("", err)
	return tools.Errorf(tools.Failed, "the skill is broken: %v", problem).WithHint("%s", problem.Fix)
}

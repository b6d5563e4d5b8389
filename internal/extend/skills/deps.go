package skills

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

// depsTime allows for a compiler on a small host.
const depsTime = time.Hour

// noSteps stands for an empty plan that was approved, since "" would let any plan run.
const noSteps = "nothing"

type depsArgs struct {
	Name     string `json:"name" alias:"skill"`
	Approved bool   `json:"approved,omitempty" jsonschema:"run the plan; without it the plan is only shown"`
	Recipe   string `json:"recipe,omitempty" jsonschema:"the id or kind of the one to use"`
	Plan     string `json:"plan,omitempty" jsonschema:"the plan that was shown; another one is refused"`
	Private  bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"for a download from the local network"`
}

type plan struct {
	Name string `json:"name"`
	// Plan is the steps' commands, a line each.
	Plan  string `json:"plan"`
	Steps []step `json:"steps"`
	Ran   bool   `json:"ran"`
	// Missing are the programs that are not there now.
	Missing []string `json:"missing"`
	Note    string   `json:"note,omitempty"`
}

func (l *Library) depsTool() *tools.Tool {
	return tools.New(tools.Spec[depsArgs]{
		Name: "skills_install_deps", Description: "Show the plan to install the programs that a skill needs, or run it.",
		Risk: append([]tools.Class{tools.Read}, toInstall(true).All...), Timeout: depsTime,
		Needs: func(args depsArgs) (tools.Needs, error) {
			if args.Approved {
				return tools.Needs{}, nil // all of Risk
			}
			return tools.Needs{All: []tools.Class{tools.Read}}, nil
		},
		Pin: func(ctx context.Context, args depsArgs) (map[string]any, error) {
			_, p, err := l.plan(tools.Caller(ctx), args)
			return map[string]any{"plan": cmp.Or(p.Plan, noSteps)}, err
		},
	}, func(ctx context.Context, args depsArgs) (result plan, err error) {
		if !args.Approved {
			if _, result, err = l.plan(tools.Caller(ctx), args); len(result.Steps) > 0 {
				result.Note = `nothing has run; call again with "approved": true`
			}
			return result, err
		}
		err = l.change(ctx, func(scratch string) (err error) {
			result, err = l.runPlan(ctx, args, scratch)
			return err
		})
		return result, err
	})
}

// wanted is the programs that are missing: those that the skill requires or, if it
// names none, those of its recipes.
func (l *Library) wanted(s *skill) []string {
	programs := slices.Clone(s.needs.programs)
	if len(l.missing(s, s.needs.anyProgram)) == len(s.needs.anyProgram) {
		programs = append(programs, s.needs.anyProgram...)
	}
	for _, r := range s.recipes {
		if len(s.needs.programs)+len(s.needs.anyProgram) == 0 && suitsHost(r.systems) {
			programs = append(programs, r.Bins...)
		}
	}
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(l.missing(s, programs))))...)
}

// plan chooses one recipe for each missing program. If it is to run, who must be able to run it.
func (l *Library) plan(who tools.Principal, args depsArgs) (*skill, plan, error) {
	s, err := l.find(args.Name)
	if err != nil {
		return nil, plan{}, err
	}
	p := plan{Name: s.name, Steps: []step{}, Missing: l.wanted(s)}
	recipes := slices.Clone(s.recipes)
	sorting.SortStable(recipes, func(a, b recipe) int { return strings.Index(kinds, a.Kind) - strings.Index(kinds, b.Kind) })
	left := slices.Clone(p.Missing)
	// A skill that names no program leaves no way to tell whether its recipe is needed.
	blind := len(s.needs.programs)+len(s.needs.anyProgram) == 0 && !slices.ContainsFunc(recipes, func(r recipe) bool { return len(r.Bins) > 0 })
	var commands, refusals []string
	for _, r := range recipes {
		gives := func(program string) bool { return len(r.Bins) == 0 || slices.Contains(r.Bins, program) }
		if args.Recipe != "" && !strings.EqualFold(args.Recipe, r.ID) && !strings.EqualFold(args.Recipe, r.Kind) || !blind && !slices.ContainsFunc(left, gives) {
			continue
		}
		next, err := r.step(l.depsDir(s))
		if err != nil {
			refusals = append(refusals, next.Recipe+": "+err.Error())
			continue
		}
		if len(r.Bins) == 0 {
			next.Bins = slices.Clone(left)
		}
		p.Steps, commands, blind = append(p.Steps, next), append(commands, next.Command), false
		either := slices.ContainsFunc(s.needs.anyProgram, gives)
		left = slices.DeleteFunc(left, func(program string) bool {
			return gives(program) || either && !slices.Contains(s.needs.programs, program)
		})
	}
	switch p.Plan = strings.Join(commands, "\n"); {
	case args.Plan != "" && args.Plan != cmp.Or(p.Plan, noSteps):
		return s, p, tools.Errorf(tools.Failed, "the plan has changed since it was shown").WithHint("look at it again").WithDetails(p)
	case len(p.Steps) == 0 && len(left)+len(refusals) > 0:
		return s, p, tools.Errorf(tools.Unavailable, "no recipe can install %s here (%s)",
			cmp.Or(strings.Join(left, ", "), "anything"), cmp.Or(strings.Join(refusals, "; "), "none is for that")).
			WithHint("install it yourself, in /usr/bin or /usr/local/bin")
	case len(p.Steps) == 0:
		p.Note = "no program is missing"
	case args.Approved:
		return s, p, mayRun(who, s, p.Steps)
	}
	return s, p, nil
}

func mayRun(who tools.Principal, s *skill, steps []step) error {
	// A package's scripts are not held to allowed_commands, and whoever installed an
	// untrusted skill can change its plan after the owner has read it.
	if s.origin.Untrusted {
		return tools.Errorf(tools.Denied, "the recipes of %s do not run, because %s", s.name, untrustedReason).WithHint("%s", s.howToTrust())
	}
	if i := slices.IndexFunc(steps, func(s step) bool { return s.System }); i >= 0 && !who.Origin.Local() {
		return tools.Errorf(tools.Denied, "%s changes the whole host, outside the sandbox, so a remote caller may not run it", steps[i].Kind).
			WithHint("run `edgeclaw skills deps %s` on the host", s.id())
	}
	return nil
}

func (l *Library) runPlan(ctx context.Context, args depsArgs, scratch string) (plan, error) {
	s, p, err := l.plan(tools.Caller(ctx), args)
	if err != nil || len(p.Steps) == 0 {
		return p, err
	}
	dir := l.depsDir(s)
	err = cmp.Or(os.MkdirAll(dir, 0o755), os.WriteFile(l.unfinished(s), nil, 0o600), syncPath(filepath.Dir(dir)))
	for i, next := range p.Steps {
		if err != nil {
			return p, err
		}
		tools.Report(ctx, tools.Progress{Stage: "install", Done: i, Total: len(p.Steps), Note: next.Command})
		if next.Kind == "download" {
			err = l.download(ctx, next, dir, scratch, args.Private)
		} else {
			err = l.runInstaller(ctx, next, dir)
		}
	}
	if err != nil {
		return p, err
	}
	if err := cmp.Or(syncTree(dir), os.Remove(l.unfinished(s))); err != nil {
		return p, err
	}
	p.Ran, p.Missing = true, l.wanted(s)
	if len(p.Missing) > 0 {
		return p, tools.Errorf(tools.Failed, "the plan ran, but a skill's commands still cannot find %s", strings.Join(p.Missing, ", ")).
			WithHint("they look in /usr/bin and /usr/local/bin; put it there").WithDetails(p)
	}
	return p, nil
}

// runInstaller confines an installer to the skill's folder of programs, unless it is the system's.
func (l *Library) runInstaller(ctx context.Context, s step, dir string) error {
	// The shell gives the caches a place that goes when the command ends.
	const prelude = `export PATH="$PATH:${1%/*}" npm_config_cache="$TMPDIR/npm" UV_CACHE_DIR="$TMPDIR/uv" GOPATH="$PWD/.go" GOCACHE="$PWD/.go/cache"; exec "$@"`
	command := sandbox.Command{Args: append([]string{"/bin/sh", "-c", prelude, s.Kind}, s.args...), Network: true, Env: append(l.installerEnv(), s.env...)}
	box := l.options().sandbox(dir)
	defer os.RemoveAll(filepath.Join(dir, ".go"))
	if s.System {
		box = sandbox.New(sandbox.Options{Workspace: dir, Backend: sandbox.None})
		command.Args, ctx = s.args, context.WithoutCancel(ctx) // a package manager that is killed leaves a mess
	} else if target, err := filepath.EvalSymlinks(s.args[0]); err == nil && !sandbox.OnPath(filepath.Dir(s.args[0])) {
		command.Reveal = []string{filepath.Dir(s.args[0]), filepath.Dir(target)}
		if s.Kind != "uv" { // which is one file
			command.Reveal[1] = filepath.Dir(filepath.Dir(target))
		}
	}
	if _, err := capture(ctx, box, command, depsTime, maskerOf(nil)); err != nil {
		failure := tools.AsError(err)
		failure.Message, failure.Hint = s.Command+": "+failure.Message, "see its output"
		if s.Kind == "apt" {
			failure.Hint = "run `sudo apt-get update`, and then that command, yourself"
		}
		return failure
	}
	return nil
}

// installerEnv passes on the owner's mirrors and proxy, but none that has a login:
// a package's own scripts would see it.
func (l *Library) installerEnv() (env []string) {
	for name := range strings.FieldsSeq(`GOPROXY GOSUMDB GONOSUMDB GOPRIVATE GOTOOLCHAIN npm_config_registry NPM_CONFIG_REGISTRY
		UV_DEFAULT_INDEX UV_INDEX_URL SSL_CERT_FILE NODE_EXTRA_CA_CERTS no_proxy NO_PROXY`) {
		if value := os.Getenv(name); value != "" && !strings.Contains(value, "@") {
			env = append(env, name+"="+value)
		}
	}
	for _, scheme := range []string{"http", "https"} {
		if choose := l.options().Proxy; choose != nil {
			if proxy, _ := choose(&http.Request{URL: &url.URL{Scheme: scheme, Host: "example.org"}}); proxy != nil && proxy.User == nil {
				env = append(env, scheme+"_proxy="+proxy.String())
			}
		}
	}
	return env
}

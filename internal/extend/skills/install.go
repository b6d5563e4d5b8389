package skills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// installTime allows for a slow network and a slow card.
const installTime = 30 * time.Minute

// toInstall has exec, though nothing runs now, because a skill decides what runs later.
func toInstall(network bool) tools.Needs {
	return tools.Needs{All: append(toRun(network).All, tools.Write)}
}

type installArgs struct {
	Source   string `json:"source" min:"1" max:"4096" alias:"slug,url,path" jsonschema:"a git URL or a folder"`
	Skill    string `json:"skill,omitempty" max:"1024" jsonschema:"which one, by its folder, if the source has several"`
	All      bool   `json:"all,omitempty" jsonschema:"every skill of the source"`
	Ref      string `json:"ref,omitempty" max:"256" jsonschema:"a branch, tag or commit"`
	Replace  bool   `json:"replace,omitempty" alias:"force" jsonschema:"take the place of a skill of the same name"`
	Private  bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
	Trust    bool   `json:"trust,omitempty" grant:"true" jsonschema:"give it what the config gives skills"`
	Approved bool   `json:"approved,omitempty" jsonschema:"has no effect: policy decides"`
}

func (a installArgs) origin() origin {
	return origin{Source: strings.TrimSpace(a.Source), Ref: a.Ref, Path: a.Skill, Private: a.Private}
}

type installed struct {
	summary
	Replaced bool `json:"replaced,omitempty"`
	// Skipped are links that lead out of the skill, submodules and special files.
	Skipped []string `json:"skipped,omitempty"`
}

type installResult struct {
	Installed []installed `json:"installed"`
	Problems  []Problem   `json:"problems,omitempty"`
}

func (l *Library) installTool() *tools.Tool {
	return tools.New(tools.Spec[installArgs]{
		Name: "skills_install", Description: "Install a skill from a git URL or a folder. Nothing of it runs.",
		Risk: toInstall(true).All, Timeout: installTime,
		Needs:  func(args installArgs) (tools.Needs, error) { return toInstall(isWeb(args.origin().Source)), nil },
		Screen: func(who tools.Principal, args installArgs) error { return l.checkSource(who, args.origin()) },
	}, func(ctx context.Context, args installArgs) (installResult, error) {
		from := args.origin()
		from.Untrusted = !vouches(ctx, args.Trust)
		return l.install(ctx, from, args.All, func(s *skill, taken bool) error {
			if taken && !args.Replace {
				return tools.Errorf(tools.Failed, "a skill named %s is already installed", s.name).
					WithHint(`update it, or set "replace"`)
			}
			return nil
		})
	})
}

type updateArgs struct {
	Name    string `json:"name" alias:"skill"`
	Ref     string `json:"ref,omitempty" max:"256" jsonschema:"another branch, tag or commit"`
	Replace bool   `json:"replace,omitempty" alias:"force" jsonschema:"even if its files were changed here"`
	Private bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
	Trust   bool   `json:"trust,omitempty" grant:"true" jsonschema:"for a trusted skill's folder, or another ref of it"`
}

func (l *Library) updateTool() *tools.Tool {
	return tools.New(tools.Spec[updateArgs]{
		Name: "skills_update", Description: "Install a skill again from where it came.", Risk: toInstall(true).All, Timeout: installTime,
	}, func(ctx context.Context, args updateArgs) (installResult, error) {
		old, err := l.findFolder(args.Name)
		if err != nil {
			return installResult{}, err
		}
		from := old.origin
		if from.Source == "" {
			return installResult{}, tools.Errorf(tools.Failed, "%s was not installed by edgeclaw, so its source is not known", old.name).
				WithHint("run `edgeclaw skills install --replace SOURCE`")
		}
		// Whoever trusted a URL and ref trusted what comes from them. Others may write a folder.
		if args.Ref != "" || !isWeb(from.Source) {
			if err := mayDisplace(vouches(ctx, args.Trust), old.name, from); err != nil {
				return installResult{}, err
			}
		}
		from.Ref, from.Path = cmp.Or(args.Ref, from.Ref), cmp.Or(from.Path, ".")
		from.Private = args.Private || from.Private && isOwner(tools.Caller(ctx))
		return l.install(ctx, from, false, func(s *skill, _ bool) error {
			if s.id() != old.id() {
				return tools.Errorf(tools.Failed, "the source now names the skill %s", s.name).WithHint("remove %s, and install that", old.id())
			}
			if !args.Replace && wasEdited(old.dir) {
				return tools.Errorf(tools.Failed, "the files of %s have been changed here, and an update would undo that", old.name).
					WithHint(`copy what you want to keep, and set "replace"`)
			}
			return nil
		})
	})
}

// findFolder is find that also takes a broken skill, by its folder's name.
func (l *Library) findFolder(name string) (*skill, error) {
	s, err := l.find(name)
	if err == nil {
		return s, nil
	}
	folders, _ := l.folders() // err says enough
	for folder, dir := range folders {
		if slug(folder) == slug(name) {
			return &skill{name: folder, dir: dir, origin: readReceipt(dir).origin}, nil
		}
	}
	return nil, err
}

// install takes the chosen skills of a source, each whole or not at all. accept may refuse one.
func (l *Library) install(ctx context.Context, from origin, all bool, accept func(s *skill, taken bool) error) (result installResult, _ error) {
	var refusal error
	err := l.change(ctx, func(scratch string) error {
		t, from, err := l.open(ctx, from, scratch)
		if err != nil {
			return err
		}
		defer t.close()
		folders, err := t.choose(from.Path, all)
		for i, folder := range folders {
			tools.Report(ctx, tools.Progress{Stage: "install", Done: i, Total: len(folders), Note: folder})
			from.Path, from.Commit = folder, t.commit
			s, one, err := l.installOne(ctx, t, from, scratch, accept)
			if err != nil {
				refusal, result.Problems = cmp.Or(refusal, err), append(result.Problems, *problemIn(folder, err))
				continue
			}
			result.Installed, result.Problems = append(result.Installed, one), append(result.Problems, s.ignored...)
		}
		if len(result.Installed) == 0 {
			err = cmp.Or(err, refusal)
		}
		return cmp.Or(err, ctx.Err())
	})
	if _, inFile := errors.AsType[*Problem](err); inFile {
		err = broken(err)
	}
	return result, err
}

func (l *Library) installOne(ctx context.Context, t *tree, from origin, scratch string, accept func(*skill, bool) error) (_ *skill, result installed, err error) {
	staged := &stage{
		dir: filepath.Join(scratch, "skill"), bytes: maxSkillBytes, files: maxSkillFiles,
		tooLarge: tools.Errorf(tools.TooLarge, "a skill may have %d files and %d MiB", maxSkillFiles, maxSkillBytes>>20).
			WithHint("install from a folder that has only the skill"),
	}
	defer os.RemoveAll(staged.dir)
	if err := os.Mkdir(staged.dir, 0o755); err != nil {
		return nil, result, err
	}
	if result.Skipped, err = t.export(ctx, from.Path, staged); err != nil {
		return nil, result, err
	}
	shown := path.Join(t.name, from.Path)
	s, _, err := load(staged.dir, shown)
	if err == nil && s.name == path.Base(shown) && s.name != s.id() { // a nameless skill takes the name of its new folder
		s, _, err = load(staged.dir, path.Join(path.Dir(shown), s.id()))
	}
	if err != nil {
		return nil, result, err
	}
	s.origin = from
	folder, taken, err := l.placeFor(s)
	if err == nil && taken {
		err = mayDisplace(!from.Untrusted, s.name, readReceipt(filepath.Join(l.dir, folder)).origin)
	}
	if err := cmp.Or(err, accept(s, taken)); err != nil {
		return nil, result, err
	}
	staged.files, staged.bytes = 1, maxText
	if err := cmp.Or(staged.write(originFile, false, bytes.NewReader(jsontext.Of(receipt{from, hashTree(staged.dir)}))), syncTree(staged.dir), ctx.Err()); err != nil {
		return nil, result, err
	}
	if err := l.publish(staged.dir, folder, scratch); err != nil {
		return nil, result, err
	}
	s.dir = filepath.Join(l.dir, folder)
	l.mu.Lock() // for the next skill of the same source
	l.skills = append(slices.DeleteFunc(slices.Clone(l.skills), func(other *skill) bool { return other.dir == s.dir }), s)
	l.mu.Unlock()
	result.summary, result.Replaced = l.summarise(s), taken
	return s, result, nil
}

// placeFor names the folder for a skill, and says whether an earlier version is in it.
func (l *Library) placeFor(s *skill) (folder string, taken bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	folder = s.id()
	var others []*skill
	for _, other := range l.skills {
		if other.id() == s.id() {
			folder = filepath.Base(other.dir)
		} else {
			others = append(others, other)
		}
	}
	if i := slices.IndexFunc(others, func(other *skill) bool { return filepath.Base(other.dir) == folder }); i >= 0 {
		return "", false, tools.Errorf(tools.Failed, "the folder %s holds the skill %s", folder, others[i].name).WithHint("rename the folder")
	}
	folders, err := l.folders()
	if _, taken = folders[folder]; !taken && len(folders) >= maxSkills {
		return "", false, tools.Errorf(tools.TooLarge, "%d skills are installed, which is the limit", maxSkills).WithHint("remove one")
	}
	return folder, taken, cmp.Or(err, clash(s, others), borrowsName(s, others), l.declare(s, map[string]*tools.Tool{}))
}

type removeArgs struct {
	Name  string `json:"name" alias:"skill"`
	Trust bool   `json:"trust,omitempty" grant:"true" jsonschema:"for a trusted skill"`
}

type removed struct {
	Name string `json:"name"`
}

func (l *Library) removeTool() *tools.Tool {
	return tools.New(tools.Spec[removeArgs]{
		Name: "skills_remove", Description: "Remove a skill, and the programs that were installed for it alone.",
		Risk: toInstall(false).All, Timeout: installTime,
	}, func(ctx context.Context, args removeArgs) (result removed, _ error) {
		err := l.change(ctx, func(scratch string) error {
			s, err := l.findFolder(args.Name)
			if err != nil {
				return err
			}
			if err := mayDisplace(vouches(ctx, args.Trust), s.name, s.origin); err != nil {
				return err
			}
			result.Name = s.name
			if err := discard(s.dir, scratch); err != nil {
				return fmt.Errorf("cannot remove %s: %w", names.Quote(s.name), err)
			}
			if s.id() == "" { // a folder with no letter in its name has no programs
				return nil
			}
			return cmp.Or(discard(l.depsDir(s), scratch), discard(l.unfinished(s), scratch))
		})
		return result, err
	})
}

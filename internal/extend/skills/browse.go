package skills

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	viewName = "skill_view"
	// pageBytes leaves room for JSON's escapes within what the gate lets through.
	pageBytes = 100 << 10
	maxViewed = 4 << 20
	maxListed = 60
)

type summary struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	Active      bool     `json:"active"`
	Reasons     []string `json:"gated_reasons"`
	InstallHint string   `json:"install_hint,omitempty"`
	TrustHint   string   `json:"trust_hint,omitempty"`
	Tools       []string `json:"tools,omitempty"`
	origin
}

func (l *Library) summarise(s *skill) summary {
	g := l.unmet(s)
	result := summary{
		Name: s.name, Version: s.version, Description: s.description, Tags: append([]string{}, s.tags...),
		Active: len(g.reasons) == 0, Reasons: g.reasons, InstallHint: strings.Join(g.fixes, "; "), origin: s.origin,
	}
	if s.origin.Untrusted {
		result.TrustHint = s.howToTrust()
	}
	for _, c := range s.commands {
		result.Tools = append(result.Tools, c.name)
	}
	return result
}

type listing struct {
	Skills   []summary `json:"skills"`
	Problems []Problem `json:"problems"`
}

func (l *Library) listTool() *tools.Tool {
	return tools.New(tools.Spec[struct{}]{
		Name: "skills_list", Description: "List the installed skills, and say which are broken.", Risk: []tools.Class{tools.Read},
	}, func(context.Context, struct{}) (listing, error) {
		skills, problems := l.refresh()
		result := listing{Skills: []summary{}, Problems: problems}
		for _, s := range skills {
			result.Skills = append(result.Skills, l.summarise(s))
		}
		return result, nil
	})
}

type viewArgs struct {
	Name   string `json:"name" alias:"skill"`
	File   string `json:"file,omitempty" alias:"path" jsonschema:"one of its other files"`
	Offset int    `json:"offset,omitempty" min:"0"`
}

type view struct {
	*summary
	Author   string    `json:"author,omitempty"`
	Recipes  []recipe  `json:"install_recipes,omitempty"`
	Files    []string  `json:"files,omitempty"`
	Note     string    `json:"note,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
	// Next is where a long text goes on.
	Next         int    `json:"next_offset,omitempty"`
	Instructions string `json:"skill_md,omitempty"`
	File         string `json:"file,omitempty"`
	Text         string `json:"text,omitempty"`
}

// viewTool carries the skills' descriptions in its own. So they count against a model's
// budget for tools, and reach exactly those who may read the skills.
func (l *Library) viewTool(skills []*skill) *tools.Tool {
	description := "Read a skill's instructions, or one of its files."
	active := slices.DeleteFunc(slices.Clone(skills), func(s *skill) bool { return l.unmet(s).err() != nil })
	if len(active) > 0 {
		description = "Read a skill before a task that it covers. " + catalogue(active, cmp.Or(l.options().PromptBytes, defaultPromptBytes))
	}
	return tools.New(tools.Spec[viewArgs]{
		Name: viewName, Description: description, Risk: []tools.Class{tools.Read}, HideFromModel: len(skills) == 0,
	}, l.view)
}

func (l *Library) view(_ context.Context, args viewArgs) (result view, err error) {
	s, err := l.find(args.Name)
	if err != nil {
		return result, err
	}
	if args.File != "" {
		text, err := s.readFile(args.File)
		result.File = args.File
		result.Text, result.Next = page(text, args.Offset)
		return result, err
	}
	s, text, err := load(s.dir, s.dir)
	if err != nil {
		return result, broken(err)
	}
	result = view{summary: new(l.summarise(s)), Author: s.author, Recipes: s.recipes, Files: s.files(maxListed), Problems: s.ignored}
	if len(result.Files) > 0 || len(s.recipes) > 0 || len(s.needs.variables) > 0 {
		result.Note = "skill_view reads its files. Run its commands with skill_run, not shell."
	}
	result.Instructions, result.Next = page(text, args.Offset)
	return result, nil
}

func (s *skill) readFile(name string) (string, error) {
	name = path.Clean(strings.TrimPrefix(name, "{baseDir}/"))
	if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.HasPrefix(part, ".") || part == "" }) {
		return "", tools.Errorf(tools.Denied, "%s is hidden, or is not in the skill's folder", names.Quote(name)).WithHint("give a path from the skill's list of files")
	}
	content, err := workspace.New(s.dir).ReadFile(name, maxViewed)
	if err != nil {
		failure := tools.AsError(err)
		return "", tools.Errorf(failure.Code, "%s", strings.ReplaceAll(failure.Message, "the workspace", "the skill")).
			WithHint("%s", names.Suggest(name, append(s.files(maxListed), markdownFile)))
	}
	if content = plaintext.Clean(content); bytes.IndexByte(content, 0) >= 0 {
		return "", tools.Errorf(tools.InvalidArgs, "%s is not text", names.Quote(name)).WithHint("skill_run can copy it to the workspace, with cp")
	}
	return strings.ToValidUTF8(string(content), "\uFFFD"), nil
}

func page(text string, offset int) (_ string, next int) {
	boundary := func(i int) int {
		for i = min(i, len(text)); i < len(text) && !utf8.RuneStart(text[i]); {
			i++
		}
		return i
	}
	start := boundary(offset)
	if next = boundary(start + pageBytes); next == len(text) {
		return text[start:], 0
	}
	return text[start:next], next
}

package skills

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	markdownFile = "SKILL.md"
	manifestFile = "SKILL.toml"
	// originFile says where an installed skill came from.
	originFile = ".origin.json"

	maxText        = tomlfile.MaxSize
	maxDescription = 1024
)

// skill is what is kept in memory. Its text is read when it is asked for.
type skill struct {
	name, version, description, author string
	tags                               []string
	needs                              requirements
	recipes                            []recipe
	commands                           []*command
	// ignored are the parts that edgeclaw cannot use.
	ignored []Problem

	dir    string
	origin origin
}

// origin is enough to install a skill again.
type origin struct {
	Source string `json:"source,omitempty"`
	Ref    string `json:"ref,omitempty"`
	// Path is the skill's folder within the source.
	Path    string `json:"path,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Private bool   `json:"private,omitempty"`
	// Untrusted is true if nobody vouched for it. A folder made by hand is the owner's.
	Untrusted bool `json:"untrusted,omitempty"`
}

// Problem is something wrong in a skill's file.
type Problem struct {
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
	Cause string `json:"cause"`
	Fix   string `json:"fix,omitempty"`
	// Loaded is true if the rest of the skill is in use.
	Loaded bool `json:"loaded,omitempty"`
}

func (p *Problem) Error() string {
	return (&tomlfile.Fault{File: p.File, Line: p.Line, Cause: p.Cause}).Error()
}

// problemIn places any failure in a file, unless it names one itself.
func problemIn(file string, err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	if fault, ok := errors.AsType[*tomlfile.Fault](err); ok {
		return &Problem{File: fault.File, Line: fault.Line, Cause: fault.Cause, Fix: fault.Fix}
	}
	return &Problem{File: file, Cause: err.Error(), Fix: tools.AsError(err).Hint}
}

// id names the skill's folder.
func (s *skill) id() string { return slug(s.name) }

func slug(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_'
	}), "-")
}

func describesSkill(file string) bool {
	return strings.EqualFold(file, markdownFile) || strings.EqualFold(file, manifestFile)
}

// readNamed reads a file of the folder whatever the letter case of its name. found is
// the name that it has, or "".
func readNamed(dir, wanted string) (found string, text []byte, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if found != wanted && strings.EqualFold(entry.Name(), wanted) {
			found = entry.Name()
		}
	}
	if found != "" {
		text, err = workspace.New(dir).ReadFile(found, maxText)
	}
	return found, text, err
}

// load reads the skill in dir, which its problems call shown. It returns the skill's
// instructions too. The error is a [*Problem].
func load(dir, shown string) (_ *skill, text string, _ error) {
	s := &skill{dir: dir}
	var last string
	for _, format := range []struct {
		file  string
		parse func(*skill, string, []byte) (string, error)
	}{{markdownFile, (*skill).parseMarkdown}, {manifestFile, (*skill).parseManifest}} {
		found, content, err := readNamed(dir, format.file)
		if found == "" && err == nil {
			continue
		}
		last = filepath.Join(shown, found)
		var more string
		if err == nil {
			more, err = format.parse(s, last, content)
		}
		if err != nil {
			return nil, "", problemIn(last, err)
		}
		text = strings.TrimSpace(text + "\n\n" + more)
	}
	if last == "" {
		return nil, "", &Problem{File: shown, Cause: "it has no SKILL.md or SKILL.toml", Fix: "write one, or remove the folder"}
	}
	s.name, s.version = cmp.Or(s.name, filepath.Base(shown)), cmp.Or(s.version, "0.1.0")
	s.description = plaintext.Fit(plaintext.OneLine(cmp.Or(s.description, firstProse(text))), maxDescription)
	if !validName(s.name) {
		return nil, "", &Problem{File: last, Line: 1, Cause: "the folder's name cannot be a skill's", Fix: "give the skill a name"}
	}
	if s.description == "" {
		return nil, "", &Problem{File: last, Line: 1, Cause: "the skill has no description", Fix: "say in a description what it does and when to use it"}
	}
	s.origin = readReceipt(dir).origin
	return s, text, s.nameCommands()
}

func validName(name string) bool { return slug(name) != "" && len(name) <= names.MaxLength }

// readHeader takes the keys that both formats have. What is left out stays as it was.
func (s *skill) readHeader(header field) {
	if name := plaintext.OneLine(header.at("name").text()); name != "" {
		if s.name = name; !validName(name) {
			header.at("name").fail("use up to 64 letters, digits and hyphens", "the name cannot be %s", names.Quote(name))
		}
	}
	metadata := header.at("metadata").expanded()
	s.description = cmp.Or(strings.TrimSpace(header.at("description").prose()), s.description)
	s.version = plaintext.Fit(plaintext.OneLine(cmp.Or(header.at("version").prose(), metadata.at("version").prose(), s.version)), names.MaxLength)
	s.author = plaintext.Fit(plaintext.OneLine(cmp.Or(header.at("author").prose(), metadata.at("author").prose(), s.author)), 200)
	if tags := header.at("tags").words(); tags != nil {
		s.tags = tags
	}
	s.readNeeds(header)
	// Each product keeps the same keys under its own name.
	for _, product := range []string{"edgeclaw", "openclaw", "clawdbot", "clawdis", "moltbot", "nanobot", "zeptoclaw"} {
		if own := metadata.at(product); own.value != nil {
			s.readNeeds(own)
			break
		}
	}
}

func (s *skill) toolName(own string) string {
	return regexp.MustCompile(`\W`).ReplaceAllString("skill_"+s.name+"_"+own, "_")
}

// nameCommands waits for the skill's name, which may come from either file or the folder.
func (s *skill) nameCommands() error {
	taken := map[string]bool{}
	for _, c := range s.commands {
		c.name = s.toolName(c.name)
		problem := c.place
		switch {
		case len(c.name) > names.MaxLength:
			problem.Cause, problem.Fix = c.name+" is longer than 64 characters", "shorten the tool's name or the skill's"
		case taken[c.name]:
			problem.Cause, problem.Fix = "two tools would be named "+c.name, "rename one"
		default:
			taken[c.name] = true
			continue
		}
		return &problem
	}
	return nil
}

// files lists the skill's own files, but for hidden ones.
func (s *skill) files(limit int) (paths []string) {
	_ = fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, _ error) error { // what cannot be listed is left out
		switch {
		case entry == nil, len(paths) == limit:
			return fs.SkipAll
		case path != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && !describesSkill(path):
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

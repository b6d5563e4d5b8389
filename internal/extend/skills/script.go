package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

const (
	maxScript = 32000
	// mark goes round a placeholder's number while a template is parsed. Bash's grammar
	// takes it for a letter, and no name holds it.
	mark = "\uE000"
	// folderSlot is the number of the skill's folder.
	folderSlot = -1
)

// script is a bash command whose text no argument ever joins: where the template had a
// placeholder, it expands an environment variable, in quotes.
type script struct {
	text string
	// used are the parameters, in the order of their variables.
	used parameters
	// byCaller is set for a command that the skill's author did not write.
	byCaller bool
}

func variable(slot int) string { return "SKILL_ARG_" + strconv.Itoa(slot+1) }

func (s *script) environment(values map[string]string) (env []string) {
	for slot, p := range s.used {
		env = append(env, variable(slot)+"="+values[p.name])
	}
	return env
}

// screened is the script as allowed_commands is to judge it. That takes a variable which
// nothing sets for empty, so it is told which hold text.
func (s *script) screened() string {
	var assignments strings.Builder
	for slot, p := range s.used {
		if p.kind != "integer" {
			assignments.WriteString(variable(slot) + "=text\n")
		}
	}
	return assignments.String() + s.text
}

func namesFolder(name string) bool {
	return slices.Contains([]string{"skill_dir", "baseDir", "SKILL_DIR", "CLAUDE_SKILL_DIR"}, name)
}

func marked(slot int) string { return mark + strconv.Itoa(slot) + mark }

// compileTool compiles a SKILL.toml's command. One with no placeholder takes "args" as
// one more word, if that is safe.
func compileTool(template string, declared parameters, dir string) (*script, parameters, error) {
	if strings.Contains(template, mark) {
		return nil, nil, badTemplate("take it out", "the command holds the character U+E000")
	}
	s := &script{}
	text := fill(template, func(name string) bool { return declared.find(name) >= 0 || namesFolder(name) }, func(name string) string {
		if namesFolder(name) {
			return marked(folderSlot)
		}
		return marked(s.used.use(name, declared))
	})
	if err := s.compile(text, dir); err != nil || len(s.used) > 0 {
		return s, s.used, err
	}
	file, _ := parseScript(text) // it has just been parsed
	if last := lastCall(file); last != nil {
		end := last.End().Offset()
		open := &script{used: parameters{{name: "args", description: "added as one argument", optional: true}}}
		if open.compile(text[:end]+" "+marked(0)+text[end:], dir) == nil {
			s = open
		}
	}
	return s, s.used, nil
}

// compileCommand points a caller's own command at the skill's files. What it cannot
// read is left to bash.
func compileCommand(command, dir string) string {
	text := placeholderPattern().ReplaceAllStringFunc(command, func(match string) string {
		if namesFolder(strings.Trim(match, "${} ")) {
			return marked(folderSlot)
		}
		return match
	})
	s := script{byCaller: true}
	if strings.Contains(command, mark) || s.compile(text, dir) != nil {
		return command
	}
	return s.text
}

func lastCall(file *syntax.File) *syntax.CallExpr {
	if len(file.Stmts) == 0 {
		return nil
	}
	for last := file.Stmts[len(file.Stmts)-1].Cmd; ; {
		switch command := last.(type) {
		case *syntax.BinaryCmd:
			last = command.Y.Cmd
		case *syntax.CallExpr:
			return command
		default:
			return nil
		}
	}
}

func parseScript(text string) (*syntax.File, error) {
	if len(text) > maxScript {
		return nil, badTemplate("move it to a script in the skill's folder", "the command is longer than %d bytes", maxScript)
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return nil, badTemplate("write it with printf", "the command holds a control character")
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(shallowReader{strings.NewReader(text)}, "")
	if err != nil {
		return nil, badTemplate("correct it", "the command is not valid bash: %v", strings.ReplaceAll(err.Error(), mark, ""))
	}
	return file, nil
}

// shallowReader stops a parser whose stack has grown too deep for a small host.
type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(to []byte) (int, error) {
	if runtime.Callers(500, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.text.Read(to[:min(64, len(to))])
}

// edit replaces a part of a template.
type edit struct {
	start, end int
	with       string
}

type compiler struct {
	source, dir string
	used        parameters
	byCaller    bool
	// path is the nodes from the top down to the one being visited.
	path  []syntax.Node
	edits []edit
	// placed counts the placeholders that have been dealt with.
	placed int
}

func (s *script) compile(text, dir string) error {
	file, err := parseScript(text)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.used, parameter.freeText) {
		if err := cmp.Or(refuseEvaluation(file), s.refuseHosts(file)); err != nil {
			return err
		}
	}
	c := &compiler{source: text, dir: dir, used: s.used, byCaller: s.byCaller}
	syntax.Walk(file, c.visit)
	if 2*c.placed != strings.Count(text, mark) {
		return badTemplate("move it to a word of its own",
			"a placeholder cannot follow $ or a backslash, nor stand in backquotes, ${...}, a name or a here-document with a quoted end")
	}
	sorting.Sort(c.edits, func(a, b edit) int { return cmp.Compare(b.start, a.start) })
	for _, e := range c.edits {
		text = text[:e.start] + e.with + text[e.end:]
	}
	s.text = text
	return nil
}

func (c *compiler) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case nil:
		c.path = c.path[:len(c.path)-1]
		return true
	case *syntax.ParamExp, *syntax.ExtGlob:
		return false
	case *syntax.CmdSubst:
		if node.Backquotes {
			return false
		}
	case *syntax.Comment:
		c.placed += strings.Count(node.Text, mark) / 2
	case *syntax.CallExpr:
		c.findFiles(node)
	case *syntax.SglQuoted:
		reopen := "'"
		if node.Dollar {
			reopen = "$'"
		}
		c.place(node, node.Dollar, func(slot int) string { return "'" + c.word(slot) + reopen })
	case *syntax.Lit:
		c.placeInLiteral(node)
	}
	c.path = append(c.path, node)
	return true
}

func (c *compiler) placeInLiteral(literal *syntax.Lit) {
	if _, quoted := c.path[len(c.path)-1].(*syntax.DblQuoted); quoted {
		c.place(literal, true, func(slot int) string { return `"` + c.word(slot) + `"` })
		return
	}
	word, inWord := c.path[len(c.path)-1].(*syntax.Word)
	if !inWord {
		return
	}
	switch owner := c.path[len(c.path)-2].(type) {
	case *syntax.Redirect:
		if owner.Op != syntax.Hdoc && owner.Op != syntax.DashHdoc {
			c.place(literal, true, c.word)
		} else if end := owner.Word.Lit(); word == owner.Hdoc && end != "" && !strings.Contains(end, `\`) {
			c.place(literal, true, expansion)
		}
	case *syntax.CallExpr:
		c.place(literal, true, func(slot int) string {
			if slot != folderSlot && c.used[slot].optional && word.Lit() == marked(slot) {
				return fmt.Sprintf(`${%s:+%s}`, variable(slot), c.word(slot)) // no word, and not an empty one
			}
			return c.word(slot)
		})
	default:
		c.place(literal, true, c.word)
	}
}

func expansion(slot int) string {
	if slot == folderSlot {
		return "${SKILL_DIR}"
	}
	return "${" + variable(slot) + "}"
}

// word is a slot's value outside any quotes. The folder is written out, so that
// allowed_commands can tell which program is meant.
func (c *compiler) word(slot int) string {
	if slot == folderSlot {
		return quote(c.dir)
	}
	return `"` + expansion(slot) + `"`
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// place replaces the placeholders within a node.
func (c *compiler) place(node syntax.Node, escapes bool, with func(slot int) string) {
	offset := int(node.Pos().Offset())
	pieces := strings.Split(c.source[offset:min(max(offset, int(node.End().Offset())), len(c.source))], mark)
	for i := 1; i+1 < len(pieces); i += 2 {
		start := offset + len(pieces[i-1])
		offset = start + len(pieces[i]) + 2*len(mark)
		before := c.source[:start]
		backslashes := len(before) - len(strings.TrimRight(before, `\`))
		_, single := node.(*syntax.SglQuoted)
		slot, err := strconv.Atoi(pieces[i])
		if err != nil || slot < folderSlot || slot >= len(c.used) || escapes && backslashes%2 == 1 || !single && strings.HasSuffix(before, "$") && !strings.HasSuffix(before, `\$`) {
			continue
		}
		c.edits, c.placed = append(c.edits, edit{start, offset, with(slot)}), c.placed+1
	}
}

// findFiles makes a word such as scripts/plot.py mean the skill's file of that name,
// although the command runs in the workspace. A caller's bare name must be a script's,
// since README.md is as likely to be the workspace's, or a text to search for.
func (c *compiler) findFiles(call *syntax.CallExpr) {
	for _, word := range call.Args {
		name, fixed := fixedText(word)
		if !fixed || !strings.ContainsAny(name, "./") || !filepath.IsLocal(name) || strings.Contains(name, mark) {
			continue
		}
		path := filepath.Join(c.dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && (!c.byCaller || strings.Contains(name, "/") || isScript(info)) {
			c.edits = append(c.edits, edit{int(word.Pos().Offset()), int(word.End().Offset()), quote(path)})
		}
	}
}

func isScript(file fs.FileInfo) bool {
	endings := strings.Fields(".awk .cjs .jq .js .lua .mjs .pl .py .rb .sed .sh .ts")
	return file.Mode()&0o100 != 0 || slices.Contains(endings, strings.ToLower(filepath.Ext(file.Name())))
}

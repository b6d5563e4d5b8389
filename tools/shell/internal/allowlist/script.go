package allowlist

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const simpler = "write it more simply"

// A judge reads one script. It takes no account of order or of what is reached.
type judge struct {
	list      List
	source    string
	functions []string
	variables map[string]use
	err       error // the first refusal
}

// Script judges a command for bash -c.
func (l List) Script(source string) error {
	if l == nil {
		return nil
	}
	j := &judge{list: l, source: source, variables: map[string]use{}}
	if j.characters(); j.err != nil {
		return j.err
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(shallowReader{strings.NewReader(source)}, "")
	if err != nil {
		return tools.Errorf(tools.InvalidArgs, "the command cannot be parsed, so allowed_commands cannot judge it: %v", err).
			WithHint("correct it, or " + simpler)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if function, ok := node.(*syntax.FuncDecl); ok && function.Name != nil {
			j.functions = append(j.functions, function.Name.Value)
		}
		return true
	})
	syntax.Walk(file, j.visit)
	j.crossCheck()
	return j.err
}

// shallowReader bounds the parser's recursion, which has no limit of its own.
type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(to []byte) (int, error) {
	const maxFrames, step = 1000, 128
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.text.Read(to[:min(step, len(to))])
}

// characters refuses those on which the parser and bash would split the text differently.
func (j *judge) characters() {
	for _, r := range j.source {
		if r < unicode.MaxASCII+1 && unicode.IsControl(r) && r != '\n' && r != '\t' {
			j.refuse("end lines with LF alone, and write control characters with printf", "it holds the control character %q", r)
		}
	}
	for line := range strings.Lines(j.source) {
		if strings.HasSuffix(line, "\\\n") && (!strings.HasSuffix(line, " \\\n") || strings.Contains(line, "#")) {
			j.refuse("put a space before the backslash, or join the lines", "a line is continued within a word or after a #")
		}
	}
}

func (j *judge) text(node syntax.Node) string {
	end := min(node.End().Offset(), uint(len(j.source)))
	return j.source[min(node.Pos().Offset(), end):end]
}

func (j *judge) quote(node syntax.Node) string { return names.Quote(j.text(node)) }

// visit refuses any kind of node that it does not know.
func (j *judge) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.Comment, *syntax.Stmt, *syntax.Subshell, *syntax.Block, *syntax.BinaryCmd, *syntax.IfClause,
		*syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause, *syntax.CaseItem, *syntax.TestClause, *syntax.ParenTest,
		*syntax.ProcSubst, *syntax.SglQuoted, *syntax.ArrayExpr, *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.ParenArithm:
	case *syntax.CallExpr:
		j.call(node)
	case *syntax.FuncDecl:
		if node.Name == nil || !syntax.ValidName(node.Name.Value) {
			j.refuse("name it with letters, digits and _", "a function has an odd name")
		}
	case *syntax.Redirect:
		return j.redirect(node)
	case *syntax.Word:
		text := j.text(node)
		if rest := j.source[min(int(node.End().Offset()), len(j.source)):]; strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") && strings.IndexAny(rest, "<>") == 0 {
			j.refuse("give the descriptor a number", "%s before a redirection sets a variable", j.quote(node))
		}
	case *syntax.Lit:
		bare := withoutEscapes(node.Value)
		if slices.ContainsFunc([]string{"`", "$(", "${", "$[", "<(", ">("}, func(start string) bool { return strings.Contains(bare, start) }) {
			j.refuse("put it in single quotes", "bash might expand %s", names.Quote(node.Value))
		}
	case *syntax.DblQuoted:
		if node.Dollar {
			j.refuse("drop the $", "bash expands the translation of %s", j.quote(node))
		}
	case *syntax.CmdSubst:
		// Bash ends backquotes at the next one, whatever lies between, and unescapes what it finds.
		if text := j.text(node); node.TempFile || node.ReplyVar || node.Backquotes && (strings.Count(text, "`") != 2 || strings.ContainsAny(text, "\\#\n") || strings.Contains(text, "<<")) {
			j.refuse("write $(...)", "the substitution %s is not a plain one", j.quote(node))
		}
	default:
		if !j.visitVariables(node) {
			j.refuse(simpler, "%s is not among the forms that it can follow", j.quote(node))
		}
	}
	return j.err == nil
}

func (j *judge) call(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		return
	}
	for _, assign := range call.Assigns {
		j.export(assign.Name.Value)
	}
	words := make([]word, len(call.Args))
	for i, arg := range call.Args {
		words[i] = wordOf(arg)
	}
	switch name := words[0].text; {
	case !words[0].fixed:
		j.refuse("write the program's name out", "the program %s is known only once it runs", j.quote(call.Args[0]))
	case j.builtin(name, words[1:]):
	case !slices.Contains(j.functions, name) || slices.Contains(j.list, name):
		j.fail(j.list.program(name, words[1:]))
	case sandbox.Find(name) != "" || name == "kill": // which would run if the definition were skipped
		j.refuse("give the function another name", "the function %s has the name of a program that is not allowed", name)
	}
}

// redirect reports whether bash expands anything in it.
func (j *judge) redirect(redirect *syntax.Redirect) bool {
	if redirect.N != nil && !digits(redirect.N.Value) {
		j.refuse("give the descriptor a number", "%s before a redirection sets a variable", j.quote(redirect.N))
	}
	target := wordOf(redirect.Word)
	switch redirect.Op {
	case syntax.DplIn, syntax.DplOut:
		if !target.fixed || target.text != "-" && !digits(target.text) {
			j.refuse("give a descriptor's number, or write &>FILE", "bash expands %s twice after >&", j.quote(redirect.Word))
		}
	case syntax.Hdoc, syntax.DashHdoc:
		quoted := strings.ContainsAny(j.text(redirect.Word), `'"\`)
		j.hereDocument(redirect, target, quoted)
		return !quoted && j.err == nil
	}
	return j.err == nil
}

// hereDocument makes sure that bash, which looks for the last line before it reads
// anything else, ends the text where the parser did.
func (j *judge) hereDocument(redirect *syntax.Redirect, end word, quoted bool) {
	if spelt := j.text(redirect.Word); !end.fixed || !syntax.ValidName("_"+end.text) || end.text == "" || strings.Trim(spelt, `'"\`) != end.text {
		j.refuse("end it with a plain word, such as EOF", "a here-document ends at %s", j.quote(redirect.Word))
	}
	if redirect.Hdoc == nil {
		return
	}
	body := j.text(redirect.Hdoc)
	body = body[:strings.LastIndexByte(body, '\n')+1] // the parser counts the last line in
	for line := range strings.Lines(body) {
		rest, ends := strings.CutPrefix(strings.TrimLeft(line, "\t"), end.text)
		if ends && (rest == "\n" || strings.Contains(rest, ")")) || !quoted && strings.HasSuffix(line, "\\\n") {
			j.refuse("choose another word for its end, and put that in quotes", "a here-document might end early or late, at %s", names.Quote(line))
		}
	}
}

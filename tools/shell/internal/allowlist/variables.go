package allowlist

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	// shellsOwn are the variables, beside BASH* and the like, that bash reads or sets, or passes on.
	shellsOwn = `_ PATH HOME TMPDIR TERM ENV SHELL SHELLOPTS SHLVL CDPATH PWD OLDPWD DIRSTACK EXECIGNORE GLOBIGNORE GLOBSORT FIGNORE
		POSIXLY_CORRECT PS0 PS1 PS2 PS3 PS4 PROMPT_COMMAND RANDOM SRANDOM SECONDS EPOCHSECONDS EPOCHREALTIME LINENO OPTIND OPTARG OPTERR
		REPLY MAPFILE COPROC FUNCNAME FUNCNEST GROUPS UID EUID PPID PIPESTATUS HOSTNAME HOSTTYPE MACHTYPE OSTYPE MAIL MAILCHECK MAILPATH
		TEXTDOMAIN TEXTDOMAINDIR TMOUT FCEDIT HISTCMD HISTFILE histchars auto_resume`
	// settings have a value from the start, but a command may give them another.
	settings = `IFS LANG TZ NO_COLOR COLUMNS LINES`
)

// use is all that a script does with one variable, anywhere.
type use uint8

const (
	text     use = 1 << iota // it may be given something other than a number
	counted                  // arithmetic evaluates its value
	unquoted                 // its value is split into the words of a test
	array
	declared // declare or its kin gives it a value that is not a list
)

func (j *judge) note(how use, variables ...string) {
	for _, name := range variables {
		j.variables[name] |= how
	}
}

// crossCheck looks for text that bash would evaluate: x='a[$(program)]'; echo $((x)) runs the program.
func (j *judge) crossCheck() {
	for _, name := range slices.Sorted(maps.Keys(j.variables)) {
		uses := j.variables[name]
		mayBeText := uses&text != 0 || !isOwnNumber(name) && (reserved(name) || isSetting(name))
		switch {
		case mayBeText && uses&counted != 0:
			j.refuse(`compare it with [ "$x" -lt 5 ], or calculate with expr or awk`, "arithmetic would run what is in $%s, which may not be a number", name)
		case mayBeText && uses&unquoted != 0:
			j.refuse("put it in double quotes", "$%s could become any test", name)
		case uses&array != 0 && uses&declared != 0:
			j.refuse("assign it a list, as in x=(1 2)", "bash would evaluate the text that the array %s is declared with", name)
		}
	}
}

func reserved(name string) bool {
	return among(name, shellsOwn) || slices.ContainsFunc([]string{"BASH", "LD_", "DYLD_", "COMP_", "READLINE_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isSetting(name string) bool { return among(name, settings) || strings.HasPrefix(name, "LC_") }

func isOwnNumber(name string) bool {
	return among(name, "# ? $ ! RANDOM SRANDOM SECONDS EPOCHSECONDS LINENO UID EUID PPID BASHPID PIPESTATUS")
}

func (j *judge) assign(name string, how use) {
	if reserved(name) {
		j.refuse("use a variable of your own, with a lower-case name", "setting %s could change what runs", name)
	}
	j.note(how, name)
}

func (j *judge) assignTo(name word, how use) {
	if !name.fixed || !syntax.ValidName(name.text) {
		j.refuse("write a plain name", "%s could name any variable", j.quote(name.node))
	}
	j.assign(name.text, how)
}

// export allows few, since programs take commands from many, such as PAGER and GIT_SSH.
func (j *judge) export(name string) {
	if !isSetting(name) {
		j.refuse("give the program an option instead; it may be passed only LC_*, "+strings.ReplaceAll(settings, " ", ", "),
			"passing %s to a program could change what runs", name)
	}
}

// isEvery is true of the index in ${x[@]} and ${x[*]}.
func isEvery(index syntax.ArithmExpr) bool {
	word, ok := index.(*syntax.Word)
	return ok && among(word.Lit(), "@ *")
}

// visitVariables judges the nodes that set or evaluate variables, and is false for any other.
func (j *judge) visitVariables(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Assign:
		j.assignment(node)
	case *syntax.DeclClause:
		j.declaration(node)
	case *syntax.ParamExp:
		j.expansion(node)
	case *syntax.WordIter:
		if j.assign(node.Name.Value, 0); !node.InPos.IsValid() {
			j.note(text, node.Name.Value)
		}
		for _, item := range node.Items {
			j.note(kindOf(item), node.Name.Value)
		}
	case *syntax.ArrayElem:
		j.arithmetic(node.Index)
	case *syntax.ArithmExp:
		j.arithmetic(node.X)
	case *syntax.ArithmCmd:
		j.arithmetic(node.X)
	case *syntax.CStyleLoop:
		j.arithmetic(node.Init, node.Cond, node.Post)
	case *syntax.BinaryTest:
		if among(node.Op.String(), "-eq -ne -lt -le -gt -ge") {
			x, xIsWord := node.X.(*syntax.Word)
			y, yIsWord := node.Y.(*syntax.Word)
			if !xIsWord || !yIsWord {
				return false
			}
			j.arithmetic(x, y)
		}
	case *syntax.UnaryTest:
		name, ok := node.X.(*syntax.Word)
		return node.Op != syntax.TsVarSet && node.Op != syntax.TsRefVar || ok && syntax.ValidName(name.Lit())
	default:
		return false
	}
	return true
}

func (j *judge) assignment(assign *syntax.Assign) {
	if assign.Name == nil {
		return // an option, which declaration has judged
	}
	how := kindOf(assign.Value)
	if assign.Append && assign.Array == nil {
		how = text // 1 and -0xa are numbers, but what they make together need not be
	}
	if assign.Index != nil || assign.Array != nil {
		how |= array
	}
	if assign.Array != nil {
		for _, element := range assign.Array.Elems {
			how |= kindOf(element.Value)
		}
	}
	j.assign(assign.Name.Value, how)
	j.arithmetic(assign.Index)
}

func (j *judge) declaration(clause *syntax.DeclClause) {
	if !among(clause.Variant.Value, "declare typeset local export readonly") {
		j.fail(j.list.program(clause.Variant.Value, nil)) // another shell's word, which bash takes for a program
	}
	var how use
	for _, arg := range clause.Args {
		switch {
		case arg.Name == nil && among(arg.Value.Lit(), "-r -g"):
		case arg.Name == nil && among(arg.Value.Lit(), "-a -A"):
			how = array
		case arg.Name == nil, arg.Index != nil:
			j.refuse("write NAME=VALUE, with no option but -a, -A, -g or -r", "%s %s could set any variable, or evaluate one", clause.Variant.Value, j.quote(arg))
		case clause.Variant.Value == "export":
			j.export(arg.Name.Value)
			fallthrough
		default:
			if j.note(how, arg.Name.Value); arg.Value != nil {
				j.note(declared, arg.Name.Value)
			}
		}
	}
}

func (j *judge) expansion(e *syntax.ParamExp) {
	operator := ""
	if e.Exp != nil {
		operator = e.Exp.Op.String()
	}
	if e.Param == nil || e.Excl && (!isEvery(e.Index) || e.Exp != nil || e.Repl != nil || e.Slice != nil) || operator == "@" && !among(e.Exp.Word.Lit(), "Q U L u") {
		j.refuse("name the variable itself", "%s evaluates a variable's text", j.quote(e))
		return
	}
	if e.Index != nil {
		if j.note(array, e.Param.Value); !isEvery(e.Index) {
			j.arithmetic(e.Index)
		}
	}
	if e.Slice != nil {
		j.arithmetic(e.Slice.Offset, e.Slice.Length)
	}
	if operator == "=" || operator == ":=" {
		j.assign(e.Param.Value, kindOf(e.Exp.Word))
	}
	if e.Exp != nil {
		j.operand(e.Exp.Word)
	}
	if e.Repl != nil {
		j.operand(e.Repl.Orig)
		j.operand(e.Repl.With)
	}
}

// operand refuses the x of ${name:-x} if it matters whether quotes quote there, which
// depends on the operator, on what is around it and on bash's version.
func (j *judge) operand(operand *syntax.Word) {
	if operand == nil {
		return
	}
	for _, part := range operand.Parts {
		doubtful := ""
		switch part := part.(type) {
		case *syntax.Lit:
			doubtful = withoutEscapes(part.Value)
		case *syntax.SglQuoted:
			if !among(part.Value, `\n \r \t`) {
				doubtful = part.Value
			}
		case *syntax.DblQuoted:
			j.operand(&syntax.Word{Parts: part.Parts})
		}
		if strings.ContainsAny(doubtful, "$`'\"\\(){}") {
			j.refuse("put it in a variable first", "bash might expand %s within ${...}", names.Quote(doubtful))
		}
	}
}

package skills

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quotes keep a value from being syntax only until something evaluates it, and it can
// get there by a variable, a pipe or a file. So a template that takes text may evaluate
// nothing that is not written out in it.
const (
	shells = "sh bash rbash dash ash zsh ksh mksh fish csh tcsh"
	// evaluators make a command, or a variable's name, of any of their words.
	evaluators = `eval source . trap alias unset wait let mapfile readarray getopts compgen complete fc bind enable hash
		declare typeset local export readonly read set shopt ssh sshpass su runuser watch script flock parallel`
	// launchers run the program that a later word names.
	launchers = "exec command builtin env sudo doas time timeout nice ionice nohup setsid stdbuf xargs busybox find"
)

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// fixedText is a word's text, if nothing in it is expanded. The skill's folder counts as fixed.
func fixedText(word *syntax.Word) (text string, fixed bool) { return fixedStart(word.Parts) }

// fixedStart is the text up to the first expansion.
func fixedStart(parts []syntax.WordPart) (text string, whole bool) {
	for _, part := range parts {
		more := ""
		switch part := part.(type) {
		case *syntax.Lit:
			more, whole = strings.ReplaceAll(part.Value, `\`, ""), true
		case *syntax.SglQuoted:
			more, whole = part.Value, true
		case *syntax.DblQuoted:
			more, whole = fixedStart(part.Parts)
		case *syntax.ParamExp:
			more, whole = "", part.Short && part.Param != nil && part.Param.Value == "SKILL_DIR"
			if whole {
				more = marked(folderSlot)
			}
		default:
			whole = false
		}
		if i := strings.Index(strings.ReplaceAll(more, marked(folderSlot), strings.Repeat("_", len(marked(folderSlot)))), mark); i >= 0 {
			more, whole = more[:i], false
		}
		if text += more; !whole {
			return text, false
		}
	}
	return text, true
}

func computed(word *syntax.Word) bool {
	_, fixed := fixedText(word)
	return !fixed
}

// refuseEvaluation returns an error if the script could take a value for code.
func refuseEvaluation(file *syntax.File) error {
	var hazard string
	syntax.Walk(file, func(node syntax.Node) bool {
		if hazard == "" {
			hazard = hazardOf(node)
		}
		return hazard == ""
	})
	if hazard == "" {
		return nil
	}
	return badTemplate(`pass the argument to a script, as in scripts/run.sh {{name}}, or give it type = "integer" or an enum`,
		"%s could run an argument as code", hazard)
}

func hazardOf(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop, *syntax.ArrayExpr:
		return "arithmetic, or an array,"
	case *syntax.BinaryTest:
		if among(node.Op.String(), "-eq -ne -lt -le -gt -ge") {
			return node.Op.String() + " within [[ ]]"
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar {
			return node.Op.String()
		}
	case *syntax.ParamExp:
		if node.Excl || node.Index != nil || node.Slice != nil || node.Exp != nil && node.Exp.Op == syntax.OtherParamOps ||
			node.Exp != nil && strings.HasSuffix(node.Exp.Op.String(), "=") && node.Param != nil && evaluated(node.Param.Value) {
			return "an indirect, indexed or transforming ${...}"
		}
	case *syntax.WordIter:
		if evaluated(node.Name.Value) {
			return "setting " + node.Name.Value
		}
	case *syntax.Assign:
		if node.Name == nil || node.Index != nil {
			return "a declaration with an option or an index"
		}
		if evaluated(node.Name.Value) && node.Value != nil && computed(node.Value) {
			return "setting " + node.Name.Value
		}
	case *syntax.Redirect:
		if (node.Op == syntax.DplOut || node.Op == syntax.DplIn) && computed(node.Word) { // bash expands this word twice
			return node.Op.String()
		}
	case *syntax.CallExpr:
		return hazardOfCall(node.Args)
	}
	return ""
}

// evaluated is true of the variables whose values bash runs or calculates.
func evaluated(name string) bool {
	return among(name, "ENV PS0 PS1 PS2 PS4 PROMPT_COMMAND RANDOM SRANDOM SECONDS OPTIND HISTCMD LINENO MAILCHECK DIRSTACK GROUPS PIPESTATUS FUNCNAME") ||
		strings.HasPrefix(name, "BASH")
}

func hazardOfCall(words []*syntax.Word) string {
	if len(words) == 0 {
		return ""
	}
	name, fixed := fixedText(words[0])
	name, rest := path.Base(name), words[1:]
	switch {
	case !fixed:
		return "a program's name that is not written out"
	case among(name, "eval source . alias trap let declare typeset local mapfile readarray"), among(name, evaluators) && slices.ContainsFunc(rest, computed):
		return name
	case name == "read" && slices.ContainsFunc(rest, func(word *syntax.Word) bool { text, _ := fixedText(word); return evaluated(text) }):
		return name
	case name == "printf" && printfSets(rest), (name == "test" || name == "[") && testEvaluates(rest):
		return name + ", with a variable's name or a format that is not written out,"
	case among(name, shells):
		return hazardOfShell(name, rest)
	case among(name, launchers):
		return hazardOfLauncher(name, rest)
	case isInterpreter(name):
		return hazardOfInterpreter(name, rest)
	}
	return hazardInArguments(rest)
}

// programOf is a shell's first word that is no option: the code, or the file that has it.
func programOf(words []*syntax.Word) *syntax.Word {
	for i := 0; i < len(words); i++ {
		switch text, fixed := fixedText(words[i]); {
		case !fixed || !strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "+"):
			return words[i]
		case among(text, "-O +O --rcfile --init-file"), len(text) > 1 && text[1] != '-' && strings.HasSuffix(text, "o"):
			i++ // its value
		}
	}
	return nil
}

func hazardOfShell(name string, words []*syntax.Word) string {
	program := programOf(words)
	if program == nil || !namesCode(program) {
		return name
	}
	text, _ := fixedText(program)
	for _, word := range words[:slices.Index(words, program)] {
		switch option, _ := fixedText(word); {
		case strings.HasPrefix(option, "--"):
		case strings.Contains(option, "s"): // its commands come from its input
			return name
		case strings.Contains(option, "c"):
			if inner, err := parseScript(text); err != nil || refuseEvaluation(inner) != nil {
				return name + " -c"
			}
		}
	}
	return ""
}

// hazardOfLauncher does not know each launcher's options, so it takes any word for the program.
func hazardOfLauncher(name string, words []*syntax.Word) string {
	named := name == "find"
	for i, word := range words {
		text, fixed := fixedText(word)
		switch {
		case !fixed && !named && (name != "env" || !strings.Contains(text, "=") || strings.HasPrefix(text, "-") || evaluated(strings.Split(text, "=")[0])):
			return name
		case among(text, "-exec -execdir -ok -okdir"):
			named = false
		case !fixed || strings.HasPrefix(text, "-") || strings.Contains(text, "=") || strings.Trim(text, "0123456789.smh") == "" && !among(text, "sh ssh"):
		case among(path.Base(text), launchers):
			name, named = path.Base(text), false
		case name == "xargs" && among(path.Base(text), shells): // which may add or replace its command
			return name
		default:
			if hazard := hazardOfCall(words[i:]); hazard != "" {
				return hazard
			}
			named = true
		}
	}
	if !named && name == "xargs" && len(words) > 0 {
		return name
	}
	return ""
}

// printfSets is true if printf could assign to a variable, with -v or %n.
func printfSets(words []*syntax.Word) bool {
	if len(words) > 1 && words[0].Lit() == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return false
	}
	format, fixed := fixedText(words[0])
	return !fixed || strings.HasPrefix(format, "-v") || slices.ContainsFunc(strings.Split(format, "%")[1:], func(directive string) bool {
		return strings.HasPrefix(strings.TrimLeft(directive, "#'-+ .*0123456789hjlLtz"), "n")
	})
}

// testEvaluates is true if a value could follow -v, which evaluates an index in it.
func testEvaluates(words []*syntax.Word) bool {
	for i, word := range words {
		splits := slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
			_, variable := part.(*syntax.ParamExp)
			_, output := part.(*syntax.CmdSubst)
			return variable || output
		})
		if splits {
			return true
		}
		if text, fixed := fixedText(word); (!fixed || text == "-v") && i+1 < len(words) && computed(words[i+1]) {
			return true
		}
	}
	return false
}

// refuseHosts returns an error if text could add to the host of a URL that is written out.
func (s *script) refuseHosts(file *syntax.File) (err error) {
	open := regexp.MustCompile(`(?i)https?://[^\s/?#]*`)
	syntax.Walk(file, func(node syntax.Node) bool {
		word, isWord := node.(*syntax.Word)
		if !isWord {
			return true
		}
		for _, server := range open.FindAllString(writtenText(word.Parts), -1) {
			for slot, p := range s.used {
				if p.freeText() && strings.Contains(server, marked(slot)) {
					err = badTemplate("write the host out and put a / after it, or give the argument an enum", "the argument %q could change the URL's host", p.name)
				}
			}
		}
		return true
	})
	return err
}

// writtenText is a word without its quotes and expansions.
func writtenText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(writtenText(part.Parts))
		}
	}
	return text.String()
}

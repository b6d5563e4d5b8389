package allowlist

import (
	"slices"
	"strings"
)

const (
	// plainBuiltins run nothing and set no variable of the caller's choice.
	plainBuiltins = `: true false echo cd pwd exit return break continue shift type umask`
	// opaqueBuiltins can run text as code, or change what a name means. Those that
	// declare are here for when they are not written as the parser knows them.
	opaqueBuiltins = `eval source . exec command builtin trap alias unalias enable hash fc history bind complete compgen compopt
		jobs fg bg disown suspend mapfile readarray getopts let shopt caller help logout dirs pushd popd times ulimit coproc
		declare typeset local export readonly`
)

// builtin judges a call of one of bash's own commands, and is false for any other name.
// kill is left to the list, like the program of that name.
func (j *judge) builtin(name string, args []word) bool {
	switch {
	case among(name, plainBuiltins):
	case name == "exec" && len(args) == 0: // only its redirections
	case name == "command" && len(args) > 0 && args[0].fixed && among(args[0].text, "-v -V"):
	case among(name, opaqueBuiltins):
		j.refuse("write the command itself, without "+name, "%s can run or change other commands", name)
	case name == "test", name == "[":
		j.test(args)
	case name == "printf":
		j.printf(args)
	case name == "read":
		j.read(args)
	case name == "set":
		j.set(args)
	case name == "unset":
		for _, arg := range args {
			if !arg.fixed || !among(arg.text, "-v -f") {
				j.assignTo(arg, 0)
			}
		}
	case name == "wait": // whose -p names a variable
		for _, arg := range args {
			if !arg.fixed || arg.text != "-n" {
				j.number(arg.node)
			}
		}
	default:
		return false
	}
	return true
}

// test keeps an array's element from following -v, which evaluates its index.
func (j *judge) test(args []word) {
	afterV := false
	for _, arg := range args {
		if !arg.single {
			sources, numeric := numericSources(arg.node)
			if !numeric {
				j.refuse("put it in double quotes", "%s could become any test", j.quote(arg.node))
			}
			j.note(unquoted, sources...)
			continue // it may vanish, and so join its neighbours
		}
		if afterV && (!arg.fixed || strings.Contains(arg.text, "[")) {
			j.refuse("use [[ ... ]]", "test could evaluate %s as the name of a variable", j.quote(arg.node))
		}
		afterV = arg.mayBe("-v")
	}
}

// printf sets a variable with -v, and with %n.
func (j *judge) printf(args []word) {
	if len(args) > 1 && args[0].fixed && args[0].text == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	sets := func(directive string) bool {
		return strings.HasPrefix(strings.TrimLeft(directive, "#'-+ .*0123456789hjlLtz"), "n")
	}
	if format := args[0]; !format.fixed || strings.HasPrefix(format.text, "-v") ||
		slices.ContainsFunc(strings.Split(format.text, "%")[1:], sets) {
		j.refuse(`write the format out, as in printf '%s\n' "$x"`, "printf could set a variable with %s", j.quote(format.node))
	}
}

func (j *judge) read(args []word) {
	for len(args) > 0 && args[0].fixed && strings.HasPrefix(args[0].text, "-") {
		switch option := strings.TrimLeft(args[0].text[1:], "rs"); {
		case option == "" && args[0].text != "-":
			args = args[1:]
		case option == "a" && len(args) > 1:
			j.assignTo(args[1], text|array)
			args = args[2:]
		case among(option, "d n N t u p") && len(args) > 1 && args[1].single:
			args = args[2:]
		default:
			j.refuse("give -r, -s, -a, -d, -n, -N, -t, -u or -p, and its value apart", "read has the option %s", j.quote(args[0].node))
			return
		}
	}
	for _, arg := range args {
		j.assignTo(arg, text)
	}
}

// set allows the options that change neither how text is read nor what a program inherits.
func (j *judge) set(args []word) {
	for _, arg := range args {
		switch letters := strings.TrimLeft(arg.text, "-+"); {
		case arg.fixed && arg.text == "--":
			return
		case arg.fixed && letters != arg.text && strings.Trim(letters, "euxfvCEo") == "":
		case arg.fixed && among(arg.text, "pipefail errexit nounset xtrace noglob noclobber errtrace verbose"):
		default:
			j.refuse("keep to -e, -u, -x, -f and -o pipefail, and put -- before arguments", "set %s could change what runs", j.quote(arg.node))
		}
	}
}

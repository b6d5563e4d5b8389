package skills

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// interpreterOptions are the options whose next word is code or its file, and those whose
// next word is something else. Both are empty for a program that is no known interpreter.
func interpreterOptions(name string) (code, valued string) {
	switch strings.TrimRight(name, "0123456789.") {
	case "python":
		return "-c -m", "-W -X"
	case "perl":
		return "-e -E", "-I"
	case "ruby":
		return "-e", "-C -E -I -r"
	case "node", "nodejs":
		return "-e -p --eval --print", "-r --require --import"
	case "php":
		return "-r -f -B -R -E", "-c -d"
	case "lua":
		return "-e", "-l"
	case "awk", "gawk", "mawk":
		return "-e -f --source --file", "-v -F"
	case "sed":
		return "-e -f --expression --file", "-l"
	}
	return "", ""
}

func isInterpreter(name string) bool {
	code, _ := interpreterOptions(name)
	return code != ""
}

// endsIn is true of one of the options, and of a cluster such as -ne that ends in one.
func endsIn(option, options string) bool {
	return among(option, options) || len(option) > 2 && option[0] == '-' && option[1] != '-' && among("-"+option[len(option)-1:], options)
}

// hazardOfInterpreter looks for a value in the code, or where it could be an option that brings code.
func hazardOfInterpreter(name string, words []*syntax.Word) string {
	code, valued := interpreterOptions(name)
	hasCode, takesOptions := false, true
	for i := 0; i < len(words); i++ {
		text, fixed := fixedText(words[i])
		option := takesOptions && (strings.HasPrefix(text, "-") && (text != "-" || !fixed) || !fixed && text == "")
		switch {
		case !hasCode && (!fixed || text == "-" || namesStream(text)):
			return name + "'s program"
		case option && !fixed:
			return name + ", with no -- before a word that may start with -,"
		case option && text == "--":
			takesOptions = false
		case option && endsIn(text, code):
			if i++; i == len(words) || !namesCode(words[i]) {
				return name + "'s program"
			}
			hasCode, takesOptions = true, !strings.HasPrefix(name, "python")
		case option && among(text, valued):
			if i++; i < len(words) && computed(words[i]) && !strings.HasSuffix(name, "awk") { // such as a module to load
				return name + " " + text
			}
		case option:
		case name != "sed": // which alone takes options after its other words
			return ""
		default:
			hasCode = true
		}
	}
	if !hasCode {
		return name + ", which reads its program from its input,"
	}
	return ""
}

func namesStream(file string) bool {
	return strings.HasPrefix(file, "/dev/") || strings.HasPrefix(file, "/proc/")
}

// namesCode is true of code that is written out, and of a file's name that is not the input's.
func namesCode(word *syntax.Word) bool {
	text, fixed := fixedText(word)
	return fixed && text != "-" && !namesStream(text)
}

// hazardInArguments finds code that is handed to a program we do not know, as in
// docker exec box sh -c CODE.
func hazardInArguments(words []*syntax.Word) string {
	for i := 0; i+1 < len(words); i++ {
		name, _ := fixedText(words[i])
		name = path.Base(name)
		code, _ := interpreterOptions(name)
		if among(name, shells) {
			code = "-c"
		}
		if option, _ := fixedText(words[i+1]); endsIn(option, code) {
			return hazardOfCall(words[i:])
		}
	}
	return ""
}

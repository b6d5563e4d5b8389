package symbols

import (
	"strconv"
	"strings"
)

// sourceName is what the programmer called a symbol, with its scopes and with no
// parameters. It knows the Itanium C++ ABI's plain names, and returns "" for the
// rest: templates, operators and the compiler's own tables.
func sourceName(linkName string) string {
	name, _, _ := strings.Cut(linkName, ".") // as in count.1 and write.constprop.19
	mangled, isCPP := strings.CutPrefix(name, "_Z")
	if !isCPP {
		return name
	}
	mangled, local := strings.CutPrefix(mangled, "Z")
	name, rest := scopedName(mangled)
	if !local || name == "" {
		return name
	}
	// The function's parameters end with E, and the variable may have a number after it.
	for at := strings.LastIndexByte(rest, 'E'); at >= 0; at = strings.LastIndexByte(rest[:at], 'E') {
		if inner, after := countedName(rest[at+1:]); inner != "" && strings.Trim(after, "_0123456789") == "" {
			return name + "::" + inner
		}
	}
	return ""
}

func scopedName(mangled string) (name, rest string) {
	rest, nested := strings.CutPrefix(mangled, "N")
	if !nested {
		return countedName(strings.TrimPrefix(rest, "L"))
	}
	var scopes []string
	for rest = strings.TrimLeft(rest, "KV"); !strings.HasPrefix(rest, "E"); {
		var part string
		switch {
		case len(scopes) > 0 && len(rest) > 2 && rest[0] == 'C':
			part, rest = scopes[len(scopes)-1], rest[2:]
		case len(scopes) > 0 && len(rest) > 2 && rest[0] == 'D':
			part, rest = "~"+scopes[len(scopes)-1], rest[2:]
		default:
			part, rest = countedName(strings.TrimPrefix(rest, "L"))
		}
		if part == "" || len(scopes) > maxDepth {
			return "", ""
		}
		if !strings.HasPrefix(part, "_GLOBAL__N") { // a namespace with no name
			scopes = append(scopes, part)
		}
	}
	return strings.Join(scopes, "::"), rest[1:]
}

func countedName(mangled string) (name, rest string) {
	rest = strings.TrimLeft(mangled, "0123456789")
	length, err := strconv.Atoi(mangled[:len(mangled)-len(rest)])
	if err != nil || length > len(rest) {
		return "", ""
	}
	return rest[:length], rest[length:]
}

// lastName drops the scopes.
func lastName(name string) string { return name[strings.LastIndexByte(name, ':')+1:] }

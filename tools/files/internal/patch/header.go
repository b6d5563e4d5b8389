package patch

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

const noFile = "/dev/null"

// header reads what a diff says about a file before its hunks.
func (p *parser) header() (File, error) {
	file := File{Diff: true}
	var before, after string
	pair, git := strings.CutPrefix(p.peek(0), "diff --git ")
	if git {
		before, after = splitPair(pair)
		p.at++
		if err := p.gitHeaders(&file); err != nil {
			return file, err
		}
	}
	// Where git has named the file, a pair that names another starts the next diff.
	if p.atNames() && (!git || before == "" || file.To != "" || p.repeats(before, after)) {
		oldName, oldAbsent := stampedName(p.peek(0)[4:])
		newName, newAbsent := stampedName(p.peek(1)[4:])
		p.at += 2
		if before == "" {
			before, after = oldName, newName
		}
		// A file that is really dated 1970 shows its lines, where an absent one has none.
		if oldName == noFile || oldAbsent && strings.HasPrefix(p.peek(0), "@@ -0,0 ") {
			file.Action = Add
		} else if newName == noFile || newAbsent && strings.Contains(p.peek(0), " +0,0 @@") {
			file.Action = Delete
		}
	}
	if file.Paths == nil {
		file.Paths = candidates(before, after, git)
	}
	if len(file.Paths) == 0 || (file.Action == Move || file.Action == Copy) && file.To == "" {
		return file, p.fault(`name it as "--- a/PATH" and "+++ b/PATH"`, "the diff above does not say which file it is for")
	}
	return file, nil
}

func (p *parser) repeats(before, after string) bool {
	oldName, _ := stampedName(p.peek(0)[4:])
	newName, _ := stampedName(p.peek(1)[4:])
	return strings.HasSuffix(before, oldName) || strings.HasSuffix(after, newName)
}

func (p *parser) gitHeaders(file *File) error {
	for ; p.more(); p.at++ {
		line, value := p.peek(0), ""
		is := func(words string) (ok bool) {
			value, ok = strings.CutPrefix(line, words+" ")
			return ok
		}
		mode := ""
		switch {
		case is("new file mode"):
			file.Action, mode = Add, value
		case is("deleted file mode"):
			file.Action, mode = Delete, value
		case is("old mode"), is("new mode"):
			mode = value
		case is("rename from"):
			file.Action, file.Paths = Move, []string{unquote(value)}
		case is("copy from"):
			file.Action, file.Paths = Copy, []string{unquote(value)}
		case is("rename to"), is("copy to"):
			file.To = unquote(value)
		case is("index"):
			_, mode, _ = strings.Cut(value, " ")
		case is("similarity index"), is("dissimilarity index"):
		default:
			return nil
		}
		if mode = strings.TrimSpace(mode); mode != "" && !strings.HasPrefix(mode, "100") {
			return p.fault("leave it out of the diff", "mode %s is a link or a submodule, not a file", names.Quote(mode))
		}
		if is("new mode") || is("new file mode") {
			file.Executable = new(strings.HasPrefix(mode, "1007"))
		}
	}
	return nil
}

// splitPair parts the names after "diff --git", which may hold spaces. They are
// empty if it cannot tell, and then later lines have them.
func splitPair(pair string) (before, after string) {
	if quoted, err := strconv.QuotedPrefix(pair); err == nil && pair[0] == '"' {
		return unquote(quoted), unquote(strings.TrimSpace(pair[len(quoted):]))
	}
	if strings.Count(pair, " ") == 1 {
		before, after, _ = strings.Cut(pair, " ")
		return before, unquote(after)
	}
	if half := len(pair) / 2; half > 1 && pair[half] == ' ' && pair[2:half] == pair[min(half+3, len(pair)):] {
		return pair[:half], pair[half+1:]
	}
	return "", ""
}

// stampedName reads a name and its time, which diff -N sets to 1970 for a file that is absent.
func stampedName(text string) (name string, epoch bool) {
	name, stamp, _ := strings.Cut(text, "\t")
	if stamp == "" {
		name = strings.TrimSpace(name)
	}
	when, err := time.Parse("2006-01-02 15:04:05 -0700", stamp)
	return unquote(name), err == nil && when.Unix() == 0
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

// candidates lists the paths that a diff's two names may mean.
func candidates(before, after string, git bool) (paths []string) {
	oldTop, oldRest, oldDeep := strings.Cut(before, "/")
	newTop, newRest, newDeep := strings.Cut(after, "/")
	switch {
	case before == noFile:
		paths = []string{strings.TrimPrefix(after, "b/")}
	case after == noFile:
		paths = []string{strings.TrimPrefix(before, "a/")}
	case !oldDeep || !newDeep || oldTop == newTop || oldTop == "" || newTop == "":
		paths = []string{after, before}
	case oldRest == newRest && (git || oldTop+newTop == "ab"):
		paths = []string{newRest}
	case oldRest == newRest:
		paths = []string{newRest, before, after}
	case git || oldTop+newTop == "ab":
		return candidates(oldRest, newRest, false)
	default:
		paths = []string{after, before}
	}
	// Of pump.c.orig and pump.c, or pump.c and pump.c.new, the shorter is the file.
	sorting.SortStable(paths, func(a, b string) int { return len(a) - len(b) })
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

package workspace

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxAlternatives bounds what a pattern's braces may multiply out to.
const maxAlternatives = 64

// Glob returns the regular files that match pattern, sorted. "**" matches any
// number of folders, and does not follow links. When more than limit match, it
// returns those nearest the top, and more is true.
func (w *Workspace) Glob(ctx context.Context, pattern string, limit int) (paths []string, more bool, err error) {
	paths = []string{}
	err = w.Walk(ctx, Search{Pattern: pattern}, func(file Found) bool {
		if more = len(paths) == limit; !more {
			paths = append(paths, file.Path)
		}
		return !more
	})
	if err != nil {
		return nil, false, err
	}
	slices.Sort(paths)
	return paths, more, nil
}

// entries reads a folder in batches, so that a huge one costs no memory. One
// that cannot be read counts as empty, as it does for a shell's glob.
func entries(root *os.Root, dir string) iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		folder, err := openFolder(root, dir)
		if err != nil {
			return
		}
		defer folder.Close()
		for err == nil {
			var batch []fs.DirEntry
			batch, err = folder.ReadDir(256)
			for _, entry := range batch {
				if !yield(entry) {
					return
				}
			}
		}
	}
}

func isRegular(root *os.Root, name string, entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeSymlink {
		return entry.Type().IsRegular()
	}
	info, err := root.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// alternatives is a pattern with its braces multiplied out. Left to the
// matcher, braces can take exponential time, which no context interrupts.
type alternatives []string

func parsePattern(pattern string) (alternatives, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, tools.Errorf(tools.InvalidArgs, "%s is not a valid pattern", names.Quote(pattern)).
			WithHint(`close every [ and {, or put \ before it; an example is "src/**/*.{c,h}"`)
	}
	var done alternatives
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		if len(done)+len(pending) > maxAlternatives {
			return nil, tools.Errorf(tools.TooLarge, "the pattern's braces give more than %d alternatives", maxAlternatives).
				WithHint("use * in place of some of them")
		}
		if choices := expandFirst(pending[0]); choices != nil {
			pending = append(pending, choices...)
		} else {
			done = append(done, pending[0])
		}
	}
	return done, nil
}

// expandFirst gives one pattern for each choice in the first braces, or nil.
func expandFirst(pattern string) (expanded []string) {
	var before string
	depth, from, inClass := 0, 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				before, from = pattern[:i], i+1
			}
		case depth == 1 && c == ',':
			expanded, from = append(expanded, before+pattern[from:i]), i+1
		case depth == 1 && c == '}':
			expanded = append(expanded, before+pattern[from:i])
			for n := range expanded {
				expanded[n] += pattern[i+1:]
			}
			return expanded
		case c == '}':
			depth--
		}
	}
	return nil
}

func (a alternatives) match(name string) bool {
	return slices.ContainsFunc(a, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

// reachesInto reports whether a file in dir is at a depth that could match.
func (a alternatives) reachesInto(dir string) bool {
	return slices.ContainsFunc(a, func(pattern string) bool {
		return strings.Contains(pattern, "**") || strings.Count(pattern, "/") > strings.Count(dir, "/")
	})
}

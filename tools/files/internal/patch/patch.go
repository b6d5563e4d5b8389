// Package patch reads patches, in the "*** Begin Patch" format or as unified
// diffs, and applies their hunks to text. It touches no file.
package patch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	bom      = "\uFEFF"
	maxLines = 100_000
)

// Action is what a patch does to a file.
type Action int

// The actions. A file that is moved or copied may have hunks too.
const (
	Update Action = iota
	Add
	Delete
	Move
	Copy
)

// File is one file's part of a patch.
type File struct {
	Action Action
	// Paths are what the patch may mean, the likeliest first: a diff names a file
	// twice, often under folders that only its author had.
	Paths []string
	// To is where the file is moved or copied.
	To string
	// Executable is nil unless the patch gives a mode.
	Executable *bool
	// Diff is true for a unified diff, which shows all of a file that it deletes,
	// and whose line ends mean something.
	Diff  bool
	hunks []hunk
}

type hunk struct {
	anchors []string
	// start is the index where the old lines should be, if numbered is true.
	start    int
	numbered bool
	atEnd    bool
	// lines begin with ' ', '-' or '+', and keep their ends.
	lines []string
}

// HasHunks reports whether the patch says anything about the file's lines.
func (f *File) HasHunks() bool { return len(f.hunks) > 0 }

// FromNothing reports whether the file is shown as empty before the patch, which
// is how some diffs show a new one.
func (f *File) FromNothing() bool {
	return len(f.hunks) == 1 && f.hunks[0].numbered && f.hunks[0].start == 0 && len(f.hunks[0].side('+')) == 0
}

// side returns the hunk's text before the patch, without '+', or after it, without '-'.
func (h hunk) side(without byte) (lines []string) {
	for _, line := range h.lines {
		if line[0] != without {
			lines = append(lines, line[1:])
		}
	}
	return lines
}

// Parse reads a patch in either format. Text around it, such as a mail's headers
// or a code fence, is ignored.
func Parse(text string) (files []File, err error) {
	text = strings.TrimPrefix(text, bom)
	// Where only some lines end in CRLF, they are the lines of a CRLF file.
	switch breaks := strings.Count(text, "\n"); breaks {
	case 0:
		text = strings.ReplaceAll(text, "\r", "\n")
	case strings.Count(text, "\r\n"):
		text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\r")
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if count := strings.Count(text, "\n"); count > maxLines {
		return nil, tools.Errorf(tools.TooLarge, "the patch has %d lines, and the limit is %d", count, maxLines).
			WithHint("split it into several patches")
	}
	p := &parser{lines: slices.Collect(strings.Lines(text))}
	for ; p.more(); p.at++ {
		if _, begins := p.marker("Begin Patch"); begins || p.atSection() {
			files, err = p.envelopes()
			break
		}
		if p.atDiff() {
			files, err = p.diffs()
			break
		}
	}
	if err == nil && len(files) == 0 {
		err = tools.Errorf(tools.InvalidArgs, "the patch names no file").
			WithHint("%s", `give a unified diff, or "*** Begin Patch\n*** Update File: PATH\n@@\n-old line\n+new line\n*** End Patch"`)
	}
	return files, err
}

type parser struct {
	lines []string
	at    int
}

func (p *parser) more() bool { return p.at < len(p.lines) }

// peek returns a line from here on without its end, or "" past the last.
func (p *parser) peek(ahead int) string {
	if p.at+ahead >= len(p.lines) {
		return ""
	}
	return bare(p.lines[p.at+ahead])
}

func (p *parser) fault(hint, format string, args ...any) error {
	return tools.Errorf(tools.InvalidArgs, "line %d of the patch: %s", min(p.at+1, len(p.lines)), fmt.Sprintf(format, args...)).
		WithHint("%s", hint)
}

// hunkLine returns the line here if it can be part of a hunk. An empty one is
// context whose space an editor has trimmed.
func (p *parser) hunkLine() (line string, ok bool) {
	if !p.more() {
		return "", false
	}
	if line = p.lines[p.at]; bare(line) == "" {
		line = " " + line
	}
	return line, line[0] == ' ' || line[0] == '-' || line[0] == '+'
}

// dropGap removes the empty lines just read, which part the hunk from what follows.
func (p *parser) dropGap(h *hunk) {
	for back := 1; len(h.lines) > 0 && p.peek(-back) == ""; back++ {
		h.lines = h.lines[:len(h.lines)-1]
	}
}

func bare(line string) string { return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r") }

package patch

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files/internal/nearest"
)

// maxSteps bounds the search for one file's hunks, which is quadratic if its
// lines are all alike. A step is about one short line compared.
const maxSteps = 20_000_000

// target is a text while hunks are applied to it.
type target struct {
	path  string
	lines []string // with their ends
	done  int      // how many have been dealt with
	drift int      // how far the last hunk was from where it said
	steps int
	out   strings.Builder
	// open is true while the last line written has no end.
	open bool
}

// Apply returns text with the file's hunks applied. path is for messages.
//
// Lines that stay are copied from text, and new ones end as their neighbours do.
// A byte order mark stays, and so does the lack of a last line break. A diff
// that spells out any of these is obeyed instead.
func (f *File) Apply(path, text string) (string, error) {
	count := strings.Count(text, "\n")
	if count > nearest.MaxLines {
		return "", tools.Errorf(tools.TooLarge, "%s has %d lines, and the limit for a patch is %d", names.Quote(path), count, nearest.MaxLines).
			WithHint("change it with file_edit")
	}
	marked := strings.HasPrefix(text, bom) && !f.showsBOM()
	if marked {
		text = text[len(bom):]
	}
	t := &target{path: path, lines: slices.AppendSeq(make([]string, 0, count+1), strings.Lines(text))}
	t.out.Grow(len(bom) + len(text) + f.mostAdded())
	t.out.WriteString(bom) // so that the text is not copied to gain one
	staysOpen := text != "" && !strings.HasSuffix(text, "\n")
	for i, h := range f.hunks {
		old := h.side('+')
		at, err := t.locate(h, old, i+1)
		if err != nil {
			return "", err
		}
		t.keep(at)
		// A diff whose old lines are right to the byte knows the file's line ends.
		literal := f.Diff && len(old) > 0 && strings.HasSuffix(old[0], "\n") && slices.Equal(old, t.lines[at:at+len(old)])
		for _, line := range h.lines {
			switch kind, line := line[0], line[1:]; {
			case kind == ' ':
				t.keep(t.done + 1)
			case kind == '-':
				t.done++
				staysOpen = staysOpen && strings.HasSuffix(line, "\n")
			case literal, !strings.HasSuffix(line, "\n"), f.Diff && len(t.lines) <= 1 && strings.HasSuffix(line, "\r\n"):
				t.write(line)
			default:
				t.write(bare(line) + t.lineEnd())
			}
		}
	}
	t.keep(len(t.lines))
	result := t.out.String()[len(bom):]
	if staysOpen && !t.open {
		result = bare(result)
	}
	if marked && result != "" && !strings.HasPrefix(result, bom) || marked && f.Action != Delete && result == "" {
		result = t.out.String()[:len(bom)+len(result)]
	}
	return result, nil
}

// mostAdded bounds how many bytes the hunks add, with every line end as CRLF.
func (f *File) mostAdded() (size int) {
	for _, h := range f.hunks {
		for _, line := range h.lines {
			size += len(line) + len("\r\n")
		}
	}
	return size
}

func (f *File) showsBOM() bool {
	if len(f.hunks) == 0 {
		return false
	}
	old := f.hunks[0].side('+')
	return len(old) > 0 && strings.HasPrefix(old[0], bom)
}

// keep copies the lines before the index end.
func (t *target) keep(end int) {
	for ; t.done < end; t.done++ {
		t.write(t.lines[t.done])
	}
}

func (t *target) write(line string) {
	if t.open {
		t.out.WriteString(t.lineEnd())
	}
	t.out.WriteString(line)
	t.open = !strings.HasSuffix(line, "\n")
}

// lineEnd is that of the line last dealt with, or of the nearest that has one.
func (t *target) lineEnd() string {
	at := max(0, t.done-1)
	if at > 0 && !strings.HasSuffix(t.lines[at], "\n") {
		at--
	}
	if at < len(t.lines) && strings.HasSuffix(t.lines[at], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// locate finds the index of a hunk's old lines.
func (t *target) locate(h hunk, old []string, number int) (int, error) {
	from, anchor := t.done, -1
	for _, text := range h.anchors {
		if anchor = t.findAnchor(text, max(from, anchor+1)); anchor < 0 {
			return 0, t.mismatch(tools.Errorf(tools.Failed, `the "@@" line of hunk %d is not in %s`, number, names.Quote(t.path)).
				WithHint(`after "@@", give a line that is above the change, or nothing`), []string{text}, from)
		}
		from = max(from, anchor)
	}
	near := from
	if h.numbered {
		near = h.start + t.drift
	}
	if len(old) == 0 {
		switch {
		case h.atEnd, !h.numbered && anchor < 0:
			return len(t.lines), nil
		case !h.numbered:
			return max(from, anchor+1), nil
		case near < from || near > len(t.lines):
			return 0, tools.Errorf(tools.Failed, "hunk %d adds to %s after line %d, which is past its end or above the hunk before", number, names.Quote(t.path), near).
				WithHint("give the hunk a line of context")
		}
		return near, nil
	}
	if h.atEnd {
		from = max(from, len(t.lines)-len(old))
	}
	if at := t.find(old, from, near); at >= 0 {
		if h.numbered {
			t.drift = at - h.start
		}
		return at, nil
	}
	hint := "nothing was changed; read the file, and copy the lines to keep and to remove exactly"
	if t.find(old, 0, near) >= 0 {
		hint = `nothing was changed; put the hunks in the file's order, each below its "@@" line, and mark only the one that ends the file`
	} else if changed := h.side('-'); len(changed) > 0 && len(changed) >= len(old) && t.find(changed, t.done, near) >= 0 {
		hint = "nothing was changed; the hunk's new lines are there, so it may have been applied already"
	}
	return 0, t.mismatch(tools.Errorf(tools.Failed, "hunk %d does not match %s", number, names.Quote(t.path)).WithHint("%s", hint), old, near)
}

func (t *target) mismatch(err *tools.Error, old []string, near int) error {
	if t.steps > maxSteps {
		return tools.Errorf(tools.TooLarge, "the search for the hunks' lines in %s takes too long", names.Quote(t.path)).
			WithHint("send fewer and shorter hunks, with the right line numbers")
	}
	for i := range old {
		old[i] = bare(old[i])
	}
	return nearest.Explain(err, t.path, t.lines, old, near, func(line string, i int) bool { return trimmed(line) == trimmed(old[i]) })
}

// find returns the index, from on and closest to near, at which the lines are,
// or -1. Only if they are nowhere does it overlook spaces at their ends.
func (t *target) find(want []string, from, near int) int {
	last := len(t.lines) - len(want)
	near = max(from, min(near, last))
	for _, form := range []func(string) string{bare, trimmed} {
		matches := func(at int) bool {
			if at < from || at > last {
				return false
			}
			for i, line := range want {
				if t.steps += 1 + (len(line)+len(t.lines[at+i]))/128; form(line) != form(t.lines[at+i]) {
					return false
				}
			}
			return true
		}
		for away := 0; (near+away <= last || near-away >= from) && t.steps <= maxSteps; away++ {
			if matches(near + away) {
				return near + away
			}
			if away > 0 && matches(near-away) {
				return near - away
			}
		}
	}
	return -1
}

// findAnchor prefers a whole line to a part of one. It looks above from too,
// since two hunks in one function name the same line.
func (t *target) findAnchor(text string, from int) int {
	whole := func(line, text string) bool { return strings.TrimSpace(line) == text }
	for _, has := range []func(line, text string) bool{whole, strings.Contains} {
		for i := 0; i < len(t.lines) && t.steps <= maxSteps; i++ {
			at := from + i
			if at >= len(t.lines) {
				at = len(t.lines) - 1 - i
			}
			if t.steps += 1 + len(t.lines[at])/128; has(t.lines[at], text) {
				return at
			}
		}
	}
	return -1
}

func trimmed(line string) string { return strings.TrimPrefix(strings.TrimRight(line, " \t\r\n"), bom) }

package patch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// usualContext is how many unchanged lines a diff shows after a change.
const usualContext = 3

func (p *parser) atNames() bool {
	return strings.HasPrefix(p.peek(0), "--- ") && strings.HasPrefix(p.peek(1), "+++ ")
}

func (p *parser) atDiff() bool {
	return p.atNames() || p.atBinary() || strings.HasPrefix(p.peek(0), "diff --git ")
}

func (p *parser) atBinary() bool {
	line := p.peek(0)
	return line == "GIT binary patch" || strings.HasPrefix(line, "Binary files ") && strings.HasSuffix(line, " differ")
}

// diffs reads the rest of the patch as unified diffs.
func (p *parser) diffs() (files []File, _ error) {
	// After a hunk whose counts are right, text that is not a diff is a comment.
	// After any other, it may be lines of that hunk.
	counted := true
	for p.more() {
		switch line := p.peek(0); {
		case p.atBinary():
			return nil, p.fault("leave that file out of the diff", "it changes a binary file")
		case p.atSection():
			return nil, p.fault("send them in two calls", "%s follows a unified diff", names.Quote(line))
		case p.atDiff():
			file, err := p.header()
			if err != nil {
				return nil, err
			}
			files, counted = append(files, file), false
		case strings.HasPrefix(line, "@@@"):
			return nil, p.fault("make a diff against one parent", "it is the combined diff of a merge")
		case strings.HasPrefix(line, "@@"):
			h, exact, err := p.hunk()
			if err != nil {
				return nil, err
			}
			last := &files[len(files)-1]
			last.hunks, counted = append(last.hunks, h), exact
		case strings.HasPrefix(line, "From "), line == "-- ": // the edges of a mail
			counted = true
			p.at++
		case !counted && line != "" && (line[0] == '+' || line[0] == '-'):
			return nil, p.fault(`open a hunk with "@@", and `+prefixHint, "%s is outside a hunk", names.Quote(line))
		default:
			p.at++
		}
	}
	for _, file := range files {
		if file.Action == Update && file.Executable == nil && len(file.hunks) == 0 {
			return nil, p.fault("send the whole patch", "the diff of %s has no hunk", names.Quote(file.Paths[0]))
		}
	}
	return files, nil
}

// hunk trusts the counts in a hunk's header if the lines bear them out, since
// only they tell a removed "-- x" from a file's name. People and models miscount,
// so otherwise it takes all the lines that look like a hunk's.
func (p *parser) hunk() (h hunk, exact bool, _ error) {
	before, after, numbered := h.readRange(p.peek(0))
	p.at++
	first := p.at
	take := func() bool {
		line, ok := p.hunkLine()
		if ok {
			h.lines = append(h.lines, line)
			if p.at++; strings.HasPrefix(p.peek(0), `\`) {
				h.noNewline()
				p.at++
			}
		}
		return ok
	}
	if numbered {
		for removed, added := before, after; removed >= 0 && added >= 0; {
			if removed == 0 && added == 0 {
				if p.hunkEnds() && len(h.lines) > 0 {
					return h, true, nil
				}
				break
			}
			if !take() {
				break
			}
			if kind := h.lines[len(h.lines)-1][0]; kind == ' ' {
				removed, added = removed-1, added-1
			} else if kind == '-' {
				removed--
			} else {
				added--
			}
		}
	}
	p.at, h.lines, h.atEnd = first, nil, false
	for more := true; more; {
		more = !p.atNames() && take()
	}
	next := p.peek(0)
	last := !p.more() || strings.HasPrefix(next, "```")
	follows := p.atDiff() || strings.HasPrefix(next, "@@") || strings.HasPrefix(next, "diff ") || strings.HasPrefix(next, "Index: ")
	if !last && !follows && p.peek(-1) != "" {
		return h, false, p.fault(prefixHint, "%s is not a line of a hunk", names.Quote(next))
	}
	if p.dropGap(&h); !slices.ContainsFunc(h.lines, func(line string) bool { return line[0] != ' ' }) {
		return h, false, p.fault(prefixHint, "the hunk before it changes nothing")
	}
	// Trimming a patch takes away blank context at its end, which does no harm.
	lacksOld, lacksNew := before-len(h.side('+')), after-len(h.side('-'))
	if last && max(lacksOld, lacksNew) > 0 && (lacksOld != lacksNew || lacksOld > usualContext) {
		return h, false, p.fault(`send the whole patch; if it is whole, open the hunk with a bare "@@"`,
			"the last hunk is shorter than its header says, so it may have been cut off")
	}
	return h, false, nil
}

// hunkEnds reports whether no more changed lines follow the context, if any, from here on.
func (p *parser) hunkEnds() bool {
	ahead := *p
	for ; ahead.more() && !ahead.atNames(); ahead.at++ {
		if line, ok := ahead.hunkLine(); !ok {
			break
		} else if line[0] != ' ' {
			// A mail's signature, which git follows with its version.
			next := ahead.peek(1)
			return strings.TrimSpace(line) == "--" && next != "" && next[0] >= '0' && next[0] <= '9'
		}
	}
	return true
}

// readRange reads "@@ -12,3 +12,4 @@", and returns the two counts.
func (h *hunk) readRange(line string) (before, after int, ok bool) {
	fields := strings.SplitN(bare(line), " ", 4)
	if len(fields) < 3 {
		return 0, 0, false
	}
	span := func(field, sign string) (start, count int, ok bool) {
		field, signed := strings.CutPrefix(field, sign)
		from, length, _ := strings.Cut(field, ",")
		a, errA := strconv.ParseUint(from, 10, 28)
		b, errB := strconv.ParseUint(cmp.Or(length, "1"), 10, 28)
		return int(a), int(b), signed && errA == nil && errB == nil
	}
	start, before, okOld := span(fields[1], "-")
	_, after, okNew := span(fields[2], "+")
	if !okOld || !okNew {
		return 0, 0, false
	}
	// With no old lines, the number is of the line before.
	if h.start, h.numbered = start, true; before > 0 {
		h.start = max(0, start-1)
	}
	return before, after, true
}

// noNewline obeys "\ No newline at end of file".
func (h *hunk) noNewline() {
	last := &h.lines[len(h.lines)-1]
	*last, h.atEnd = strings.TrimSuffix(*last, "\n"), true
}

package patch

import (
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const prefixHint = `start each line of a hunk with " " to keep it, "-" to remove it or "+" to add it`

// marker reads a line such as "*** Move to: PATH", and returns what follows the words.
func (p *parser) marker(words string) (rest string, ok bool) {
	line, ok := strings.CutPrefix(p.peek(0), "***")
	if line = strings.TrimSpace(line); !ok || len(line) < len(words) || !strings.EqualFold(line[:len(words)], words) {
		return "", false
	}
	return strings.TrimSpace(line[len(words):]), true
}

func (p *parser) section() (File, bool) {
	for action, words := range []string{Update: "Update File:", Add: "Add File:", Delete: "Delete File:"} {
		if path, ok := p.marker(words); ok {
			return File{Action: Action(action), Paths: []string{path}}, true
		}
	}
	return File{}, false
}

func (p *parser) atSection() bool {
	_, ok := p.section()
	return ok
}

// envelopes reads every "*** Begin Patch" to its "*** End Patch".
func (p *parser) envelopes() (files []File, _ error) {
	open := false
	for p.more() {
		if file, ok := p.section(); ok {
			p.at++
			if err := p.body(&file); err != nil {
				return nil, err
			}
			files, open = append(files, file), true
			continue
		}
		if _, ok := p.marker("Begin Patch"); ok {
			open = true
		} else if _, ok := p.marker("End Patch"); ok {
			open = false
		} else if open && strings.TrimSpace(p.peek(0)) != "" {
			return nil, p.fault(`start a file with "*** Add File: PATH", "*** Update File: PATH" or "*** Delete File: PATH"`,
				"%s is out of place", names.Quote(p.peek(0)))
		} else if p.atDiff() {
			return nil, p.fault("send them in two calls", `a unified diff follows "*** End Patch"`)
		}
		p.at++
	}
	if open {
		return nil, p.fault("send the whole patch, with that as its last line", `there is no "*** End Patch", so it may have been cut off`)
	}
	return files, nil
}

func (p *parser) body(file *File) error {
	if file.Action == Delete {
		return nil
	}
	for p.more() && p.peek(0) == "" && file.Action == Update {
		p.at++
	}
	if to, ok := p.marker("Move to:"); ok && file.Action == Update {
		file.Action, file.To = Move, to
		p.at++
	}
	var h hunk
	finish := func() {
		if p.dropGap(&h); len(h.lines) > 0 {
			file.hunks, h = append(file.hunks, h), hunk{}
		}
	}
	for ; p.more(); p.at++ {
		line, ok := p.hunkLine()
		if _, ends := p.marker("End of File"); ends {
			h.atEnd = true
			finish()
			continue
		}
		if strings.HasPrefix(line, "***") {
			break
		}
		switch {
		case file.Action == Add && bare(p.lines[p.at]) == "":
			h.lines = append(h.lines, "+\n")
		case file.Action == Add && line[0] == '+', file.Action != Add && ok:
			h.lines = append(h.lines, line)
		case line[0] == '\\' && len(h.lines) > 0:
			h.noNewline()
		case file.Action == Add && bare(line) != "@@":
			return p.fault(`start each line of a new file with "+"`, "%s does not start with +", names.Quote(p.peek(0)))
		case strings.HasPrefix(line, "@@"):
			finish()
			if _, _, numbered := h.readRange(line); !numbered {
				if anchor := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(line[2:]), "@@")); anchor != "" {
					h.anchors = append(h.anchors, anchor)
				}
			}
		default:
			return p.fault(prefixHint, "%s is not a line of a hunk", names.Quote(p.peek(0)))
		}
	}
	if finish(); file.Action == Update && len(file.hunks) == 0 {
		return p.fault(prefixHint, "the update of %s has no lines", names.Quote(file.Paths[0]))
	}
	return nil
}

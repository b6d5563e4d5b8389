package mqtt

import (
	"bytes"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/signature"
)

// idFinder picks the id out of a request that cannot be parsed, because it is
// broken or too large to keep, so that the refusal goes where the sender waits.
// It takes the text in pieces, and holds only the start of one member.
type idFinder struct {
	depth   int
	skipped int  // bytes of a signature's line, past the room in member
	quote   byte // of the open string, or 0
	escaped bool
	member  []byte // the current member of the outermost object
	found   string
	done    bool
}

const memberRoom = 2 * names.MaxLength

func salvageID(text []byte) string {
	var finder idFinder
	_, _ = finder.Write(text) // it cannot fail
	return finder.id()
}

func (f *idFinder) Write(text []byte) (int, error) {
	for rest := text; len(rest) > 0 && !f.done; rest = rest[1:] {
		// Nearly all of a large request is one string, so leap through it.
		if f.quote != 0 && !f.escaped && len(f.member) == memberRoom {
			rest = rest[f.plainRun(rest):]
		}
		f.take(rest[0])
	}
	return len(text), nil
}

// plainRun is how many bytes can be skipped inside a string, always leaving one.
// It looks only a short way, or a text full of escapes would take quadratic time.
func (f *idFinder) plainRun(text []byte) int {
	run := text[:min(len(text)-1, 512)]
	for _, stop := range [...]byte{'\\', f.quote} {
		if at := bytes.IndexByte(run, stop); at >= 0 {
			run = run[:at]
		}
	}
	return len(run)
}

func (f *idFinder) take(b byte) {
	switch {
	case f.depth == 0:
		if b == '{' {
			f.depth, f.member = 1, f.member[:0]
			return
		}
		if len(f.member) == memberRoom { // too much text for a request to follow, unless it is a signature
			f.skipped++
			f.done = f.skipped > signature.MaxLine || !bytes.Contains(f.member, []byte(headerStart))
		}
	case f.escaped:
		f.escaped = false
	case b == '\\':
		f.escaped = true
	case f.quote != 0:
		if b == f.quote {
			f.quote = 0
		}
	case b == '"' || b == '\'':
		f.quote = b
	case f.depth == 1 && (b == ',' || b == '}'):
		f.found = idOfMember(string(f.member), len(f.member) < memberRoom)
		f.done, f.member = f.found != "" || b == '}', f.member[:0]
		return
	case b == '{' || b == '[':
		f.depth++
	case f.depth > 1 && (b == '}' || b == ']'):
		f.depth--
	}
	if len(f.member) < memberRoom && (len(f.member) > 0 || b > ' ') {
		f.member = append(f.member, b)
	}
}

// id returns a valid id, or "".
func (f *idFinder) id() string {
	if f.done || f.depth == 0 {
		return f.found
	}
	return idOfMember(string(f.member), false)
}

// idOfMember reads "id":"a1" in the forms that shells leave: with single quotes,
// escaped quotes or none. An id that may be cut short could be another request's.
func idOfMember(member string, whole bool) string {
	if strings.HasPrefix(member, `\"`) {
		member = strings.ReplaceAll(member, `\"`, `"`)
	}
	key, value, _ := strings.Cut(member, ":")
	value = strings.TrimSpace(value)
	if !strings.EqualFold(strings.Trim(key, "\"' \t\r\n"), "id") || value == "" || value == "null" || value == "true" || value == "false" {
		return ""
	}
	if quote := value[:1]; quote == `"` || quote == "'" {
		value, _, whole = strings.Cut(value[1:], quote)
	}
	if !whole || names.CheckID(value) != nil {
		return ""
	}
	return value
}

package memory

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// privateCategory keeps a memory from remote callers other than its maker.
const privateCategory = "private"

// remotes are the ways from outside the host that had a hand in a call.
func remotes(who tools.Principal) []string {
	origins := append([]string{string(who.Origin)}, strings.Fields(who.Also)...)
	return slices.DeleteFunc(origins, func(origin string) bool { return tools.Origin(origin).Local() })
}

func isUser(who tools.Principal) bool { return !who.Model && len(remotes(who)) == 0 }

// source tells a reader how far to trust a memory.
func source(maker tools.Principal) string {
	from := strings.Join(remotes(maker), "+")
	if from != "" && maker.Key != "" { // a local caller's key names only its leases
		from += ":" + maker.Key
	}
	switch {
	case isUser(maker):
		return "user"
	case from == "":
		return "model"
	case maker.Model:
		return "model for " + from
	}
	return from
}

// reaches is whether who is on the host, or came by no way that maker did not.
func reaches(who, maker tools.Principal) bool {
	ways, makers := remotes(who), remotes(maker)
	stranger := slices.ContainsFunc(ways, func(way string) bool { return !slices.Contains(makers, way) })
	return len(ways) == 0 || !stranger && who.Key == maker.Key
}

func (r record) visibleTo(who tools.Principal) bool {
	return r.Category != privateCategory || reaches(who, r.Maker)
}

// checkChange lets nobody undo the work of one who is trusted more.
func (r record) checkChange(who tools.Principal) error {
	if reaches(who, r.Maker) && (r.Maker.Model || !who.Model) {
		return nil
	}
	return tools.Errorf(tools.Denied, "the memory %s is from %q, so %q cannot replace or forget it", names.Quote(r.Key), source(r.Maker), source(who)).
		WithHint("store yours under another key, or ask the host's user to change this one")
}

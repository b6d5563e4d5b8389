package skills

import (
	"context"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// The config gives variables and private hosts to skills, and its jobs call their tools,
// by name alone. So a skill that a model or a remote caller chose is untrusted, and can
// neither use those rights nor take the place of a skill that has them.

// isOwner is true of the host's own user, who can read its files anyway.
func isOwner(who tools.Principal) bool { return who.Origin.Local() && !who.Model }

// vouches is true of the owner's call, and of one that policy has allowed to set "trust".
func vouches(ctx context.Context, trust bool) bool { return trust || isOwner(tools.Caller(ctx)) }

// mayDisplace refuses to let a call that does not vouch replace or remove a trusted skill.
func mayDisplace(vouched bool, name string, old origin) error {
	if vouched || old.Untrusted {
		return nil
	}
	return tools.Errorf(tools.Denied, "%s is a trusted skill, which only the host's own user may change", name).
		WithHint(`leave it to them, or set "trust", which policy must allow`)
}

// borrowsName refuses a tool that policy would take for a trusted skill's, by a glob such as skill_plug_*.
func borrowsName(s *skill, others []*skill) error {
	for _, other := range others {
		prefix := other.toolName("")
		if s.origin.Untrusted && !other.origin.Untrusted && slices.ContainsFunc(s.commands, func(c *command) bool { return strings.HasPrefix(c.name, prefix) }) {
			return tools.Errorf(tools.Denied, "a tool's name would start with %s, as those of the trusted skill %s do", prefix, other.name).
				WithHint("give the skill another name")
		}
	}
	return nil
}

const untrustedReason = "a model or a remote caller installed it"

func (s *skill) howToTrust() string {
	return "read it, and then run `edgeclaw skills install --replace " + quote(s.dir) + "`"
}

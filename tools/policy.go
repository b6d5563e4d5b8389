package tools

import (
	"path"
	"slices"
	"strings"
)

// Rules say what one origin, or the model, may do. An entry is a class, a
// tool's canonical name or a glob of names. Deny beats Ask, Ask beats Allow, and
// what no entry matches is left to the defaults.
//
// An argument that widens a guard is allowed only by an entry of the form
// "tool:argument", where either part may be a glob.
type Rules struct {
	Allow, Ask, Deny []string
}

// Policy decides who may do what. In its zero value [CLI] and [Config] may do
// everything, [MQTT] and [MCP] may read, and a model asks before it runs a
// program, captures, actuates, flashes or widens a guard.
type Policy struct {
	Origins map[Origin]Rules
	// Keys has the rules for signed calls, in place of their origin's, by [Principal.Key].
	// A key that it lacks has no rights. If it is nil, keys make no difference.
	Keys map[string]Rules
	// Model applies to a model's calls, on top of the rules of its prompt's origin.
	Model Rules
	// RemoteExec is asked before an origin that is not local runs a program, and
	// refuses with an error, as on a host with no sandbox. Nil never refuses.
	RemoteExec func() error
}

type verdict int

// From the mildest to the strictest, so that max combines them.
const (
	allow verdict = iota
	ask
	deny
)

// obstacle is a right that one table of the config does not simply allow.
type obstacle struct {
	verdict   verdict
	who       string
	table     string // in the config
	revoked   bool   // who is a key that has no table
	right     string // a class, or tool:argument
	rules     Rules
	byDefault verdict
}

// ruling is all that stands in the way of a call. An empty one allows it.
type ruling []obstacle

func (r ruling) verdict() verdict {
	strictest := allow
	for _, o := range r {
		strictest = max(strictest, o.verdict)
	}
	return strictest
}

// judge rules on a call that needs these classes and sets these guarded arguments.
func (p Policy) judge(who Principal, tool string, needs Needs, guarded []string) ruling {
	var result, mildest ruling
	for _, class := range needs.All {
		result = append(result, p.judgeRight(who, tool, string(class))...)
	}
	for i, class := range needs.OneOf {
		if option := p.judgeRight(who, tool, string(class)); i == 0 || option.verdict() < mildest.verdict() {
			mildest = option
		}
	}
	result = append(result, mildest...)
	for _, argument := range guarded {
		result = append(result, p.judgeRight(who, tool, tool+":"+argument)...)
	}
	return result
}

func (p Policy) judgeRight(who Principal, tool, right string) (result ruling) {
	for _, party := range who.parties() {
		origin, byDefault := party.origin, deny
		if origin.Local() || right == string(Read) && (origin == MQTT || origin == MCP) {
			byDefault = allow
		}
		name, _, _ := strings.Cut(party.key, ":")
		switch rules, trusted := p.Keys[party.key]; {
		case party.key == "" || p.Keys == nil:
			result = append(result, p.Origins[origin].judge(string(origin), "policy."+string(origin), tool, right, byDefault)...)
		case trusted:
			result = append(result, rules.judge("the key "+name, "signing.keys."+name, tool, right, byDefault)...)
		default:
			result = append(result, obstacle{verdict: deny, who: "the key " + party.key, table: "signing.keys." + name, right: right, revoked: true})
		}
	}
	if !who.Model {
		return result
	}
	byDefault := ask
	if slices.Contains([]Class{Read, Write, Net, Model}, Class(right)) {
		byDefault = allow
	}
	return append(result, p.Model.judge("a model", "policy.model", tool, right, byDefault)...)
}

func (r Rules) judge(who, table, tool, right string, byDefault verdict) ruling {
	decided := byDefault
	for level, entries := range [][]string{allow: r.Allow, ask: r.Ask, deny: r.Deny} {
		if len(covering(entries, tool, right)) > 0 {
			decided = verdict(level)
		}
	}
	if decided == allow {
		return nil
	}
	return ruling{{verdict: decided, who: who, table: table, right: right, rules: r, byDefault: byDefault}}
}

// covering returns the entries that speak of this right in a call of this tool.
func covering(entries []string, tool, right string) []string {
	isGrant := strings.Contains(right, ":")
	if isGrant {
		tool = right
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		matched, _ := path.Match(entry, tool) // the config refuses a malformed glob
		return isGrant != strings.Contains(entry, ":") || !matched && entry != right
	})
}

// checkRemoteExec refuses a program that the host could not confine.
func (p Policy) checkRemoteExec(who Principal, needs []Class) error {
	if p.RemoteExec == nil || who.Origin.Local() || !slices.Contains(needs, Exec) {
		return nil
	}
	err := p.RemoteExec()
	if err == nil {
		return nil
	}
	refusal := AsError(err)
	refusal.Code = Denied
	return refusal
}

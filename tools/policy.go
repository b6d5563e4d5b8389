package tools

import (
	"fmt"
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

// ruling is a verdict with what a refusal needs to explain it.
type ruling struct {
	verdict verdict
	section string // the config table, after "policy."
	right   string // a class, or tool:argument
	entry   string // the entry that decided, or "" for a default
	rules   Rules
}

func stricter(a, b ruling) ruling {
	if b.verdict > a.verdict {
		return b
	}
	return a
}

// judge rules on a call that needs these classes and sets these guarded arguments.
func (p Policy) judge(who Principal, tool string, needs Needs, guarded []string) ruling {
	var result ruling
	for _, class := range needs.All {
		result = stricter(result, p.judgeRight(who, tool, string(class)))
	}
	for _, argument := range guarded {
		result = stricter(result, p.judgeRight(who, tool, tool+":"+argument))
	}
	var mildest ruling
	for i, class := range needs.OneOf {
		if option := p.judgeRight(who, tool, string(class)); i == 0 || option.verdict < mildest.verdict {
			mildest = option
		}
	}
	return stricter(result, mildest)
}

func (p Policy) judgeRight(who Principal, tool, right string) ruling {
	byDefault := deny
	if who.Origin.Local() || right == string(Read) && (who.Origin == MQTT || who.Origin == MCP) {
		byDefault = allow
	}
	result := p.Origins[who.Origin].judge(string(who.Origin), tool, right, byDefault)
	if !who.Model {
		return result
	}
	byDefault = ask
	if slices.Contains([]Class{Read, Write, Net, Model}, Class(right)) {
		byDefault = allow
	}
	return stricter(result, p.Model.judge("model", tool, right, byDefault))
}

func (r Rules) judge(section, tool, right string, byDefault verdict) ruling {
	result := ruling{verdict: byDefault, section: section, right: right, rules: r}
	for level, entries := range [][]string{allow: r.Allow, ask: r.Ask, deny: r.Deny} {
		if i := slices.IndexFunc(entries, func(entry string) bool { return covers(entry, tool, right) }); i >= 0 {
			result.verdict, result.entry = verdict(level), entries[i]
		}
	}
	return result
}

func covers(entry, tool, right string) bool {
	isGrant := strings.Contains(right, ":")
	if isGrant != strings.Contains(entry, ":") {
		return false
	}
	if isGrant {
		tool = right
	}
	matched, _ := path.Match(entry, tool) // the config refuses a malformed glob
	return matched || entry == right
}

// refusal names the config line that would allow the call.
func (r ruling) refusal(tool string) *Error {
	who := r.section
	if who == "model" {
		who = "a model"
	}
	err, list := Errorf(Denied, "%s needs %q, which is not allowed for %s", tool, r.right, who), "deny"
	if r.verdict == ask {
		err, list = Errorf(Denied, "%s needs %q, for which %s must ask, and there is no terminal to ask at", tool, r.right, who), "ask"
	}
	allowed := r.rules.Allow
	if !slices.Contains(allowed, r.right) {
		allowed = append(slices.Clone(allowed), r.right)
	}
	change := fmt.Sprintf(`set allow = ["%s"]`, strings.Join(allowed, `", "`))
	if r.entry != "" {
		change = fmt.Sprintf("take %q out of %s and %s", r.entry, list, change)
	}
	return err.WithHint("under [policy.%s] in config.toml, %s", r.section, change)
}

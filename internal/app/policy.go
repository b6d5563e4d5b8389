package app

import (
	"path"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Policy is what a config allows to whom.
func Policy(settings *config.Config) tools.Policy { return draftApp(settings).policy() }

func (a *App) policy() tools.Policy {
	tables := a.config.Policy
	policy := tools.Policy{
		Model: tools.Rules(tables.Model),
		Origins: map[tools.Origin]tools.Rules{
			tools.CLI: tools.Rules(tables.CLI), tools.Config: tools.Rules(tables.Config),
			tools.MQTT: tools.Rules(tables.MQTT), tools.MCP: tools.Rules(tables.MCP),
		},
	}
	policy.Keys = map[string]tools.Rules{}
	trust, _ := a.config.Trust() // commandsPart reports a fault
	for public, name := range trust.Keys {
		policy.Keys[public.Label(name)] = tools.Rules(a.config.Signing.Keys[name].Rules)
	}
	if !a.config.Sandbox.AllowRemoteUnconfined {
		policy.RemoteExec = a.newSandbox().Check
	}
	return policy
}

func (a *App) newSandbox() *sandbox.Sandbox {
	return sandbox.New(sandbox.Options{Workspace: a.config.Home.Workspace(), Hide: a.secrets(), Backend: a.config.Sandbox.Backend})
}

// checkPolicyNames refuses an entry that can match nothing, because a mistyped
// "deny" would look like a guard and be none.
func (a *App) checkPolicyNames() error {
	var classes []string
	for _, class := range tools.Classes() {
		classes = append(classes, string(class))
	}
	for key, entry := range a.config.PolicyEntries() {
		name := *entry
		if slices.Contains(classes, name) || name == "*" || comesAndGoes(name) {
			continue
		}
		if strings.ContainsAny(name, ":*?[") {
			if err := a.checkPolicyPattern(key, name); err != nil {
				return err
			}
			continue
		}
		tool, err := a.registry.Describe(name)
		if err == nil && tool.Name == name {
			continue
		}
		if err == nil {
			return a.config.Faultf(key, "write "+names.Quote(tool.Name), "%q is an alias, and policy goes by a tool's own name", name)
		}
		fix := tools.AsError(err).Hint
		if names.Nearest(name, classes) != "" {
			fix = names.Suggest(name, classes)
		}
		return a.config.Faultf(key, fix, "%s is neither a class nor a tool", names.Quote(name))
	}
	return nil
}

// comesAndGoes reports whether an entry is for tools that need not be there now: a skill
// that is removed, or a server that is down, must not keep the daemon from starting.
func comesAndGoes(entry string) bool {
	_, err := path.Match(entry, "")
	return err == nil && slices.ContainsFunc([]string{"skill_", "plugin_", "mcp_"}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// checkPolicyPattern checks a glob of tools, or an entry for "tool:argument".
func (a *App) checkPolicyPattern(key, pattern string) error {
	var candidates []string
	what := "tool"
	if strings.Contains(pattern, ":") {
		what = "argument that needs a grant"
		for _, tool := range a.registry.List() {
			for _, argument := range tool.Grants {
				candidates = append(candidates, tool.Name+":"+argument)
			}
		}
	} else {
		for _, tool := range a.registry.Summaries() {
			candidates = append(candidates, tool.Name)
		}
	}
	if slices.ContainsFunc(candidates, func(name string) bool { matched, _ := path.Match(pattern, name); return matched }) {
		return nil
	}
	return a.config.Faultf(key, names.Suggest(pattern, candidates), "%s matches no %s", names.Quote(pattern), what)
}

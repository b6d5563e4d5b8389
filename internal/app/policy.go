package app

import (
	"path"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (a *App) policy() tools.Policy {
	tables := a.config.Policy
	policy := tools.Policy{
		Model: tools.Rules(tables.Model),
		Origins: map[tools.Origin]tools.Rules{
			tools.CLI: tools.Rules(tables.CLI), tools.Config: tools.Rules(tables.Config),
			tools.MQTT: tools.Rules(tables.MQTT), tools.MCP: tools.Rules(tables.MCP),
		},
	}
	if !a.config.Sandbox.AllowRemoteUnconfined {
		policy.RemoteExec = sandbox.New(sandbox.Options{
			Workspace: a.config.Home.Workspace(), Hide: a.secrets(), Backend: a.config.Sandbox.Backend,
		}).Check
	}
	return policy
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
		if slices.Contains(classes, name) || name == "*" {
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

// checkPolicyPattern checks a glob of tools, or an entry for "tool:argument".
func (a *App) checkPolicyPattern(key, pattern string) error {
	var candidates []string
	what := "tool"
	for _, tool := range a.registry.List() {
		if !strings.Contains(pattern, ":") {
			candidates = append(candidates, tool.Name)
			continue
		}
		what = "argument that needs a grant"
		for _, argument := range tool.Grants {
			candidates = append(candidates, tool.Name+":"+argument)
		}
	}
	if slices.ContainsFunc(candidates, func(name string) bool { matched, _ := path.Match(pattern, name); return matched }) {
		return nil
	}
	return a.config.Faultf(key, names.Suggest(pattern, candidates), "%s matches no %s", names.Quote(pattern), what)
}

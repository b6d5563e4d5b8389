package app

import (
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
		name, _, _ := strings.Cut(*entry, ":")
		if slices.Contains(classes, *entry) || strings.ContainsAny(name, "*?[") {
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

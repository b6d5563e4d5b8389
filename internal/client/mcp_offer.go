package client

import (
	"context"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Tools lists what is worth offering to an MCP client: the tools that are on and that
// policy lets it call or ask for. A board's tools that are only not allowed yet stay
// too, since their refusal is how a new user learns what to allow.
func (s *MCPSession) Tools(ctx context.Context) ([]tools.Info, error) {
	s.enter()
	defer s.leave(false)
	all, err := s.client.Tools(ctx)
	if err != nil {
		return nil, err
	}
	return offerOverMCP(s.readPolicy(), all), nil
}

func offerOverMCP(policy tools.Policy, all []tools.Info) []tools.Info {
	denials := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MCP: {Allow: []string{"*"}, Deny: policy.Origins[tools.MCP].Deny}}}
	var offered []tools.Info
	for _, tool := range all {
		if !tool.Enabled || uselessOverMCP(tool.Name) {
			continue
		}
		if !admitsMCP(policy, tool) {
			if class := tool.Risk[0]; class != tools.Flash && class != tools.Actuate || !admitsMCP(denials, tool) {
				continue
			}
			tool.Description += " Not allowed yet: a call is refused with the config lines that allow it."
		}
		offered = append(offered, tool)
	}
	return offered
}

// readPolicy goes by the file, so it is ahead of a daemon that has had no SIGHUP yet.
// That is harmless in a list, because the gate judges each call.
func (s *MCPSession) readPolicy() tools.Policy {
	path, _ := s.configInForce()
	if path == s.client.Home.Config() {
		path = "" // which need not exist
	}
	settings, err := config.Load(s.client.Home, path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.policy = app.Policy(settings)
	}
	return s.policy
}

// admitsMCP asks a gate about a stand-in for the tool, which takes no arguments and
// needs only the class that all of the tool's calls need.
func admitsMCP(policy tools.Policy, tool tools.Info) bool {
	nobody := func(context.Context, tools.Action) (bool, error) { return false, nil }
	return checkStandIn(tools.Options{Policy: policy, Approver: nobody}, tool.Name, tool.Risk[:min(1, len(tool.Risk))]) == nil
}

// judgeMCP refuses a call with these needs unless policy allows it with no question.
func judgeMCP(policy tools.Policy, tool string, needs []tools.Class) error {
	return checkStandIn(tools.Options{Policy: policy}, tool, needs)
}

func checkStandIn(options tools.Options, tool string, needs []tools.Class) error {
	gate := tools.NewRegistry(options)
	standIn := tools.New(tools.Spec[struct{}]{Name: tool, Risk: needs}, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil })
	if err := gate.Add(standIn); err != nil {
		return err
	}
	return gate.Check(tools.Principal{Origin: tools.MCP}, tools.Request{Tool: tool})
}

// uselessOverMCP has the tools that serve only edgeclaw's own model or its command line.
func uselessOverMCP(name string) bool {
	return slices.Contains([]string{
		"tool_search", "tool_list", "tool_check", "hardware_stage", "result_read", "approval_answer", "hardware_lease",
		"state_backup", "state_check", "state_compact", "state_dismiss", "state_export",
	}, name)
}

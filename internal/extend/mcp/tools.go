package mcp

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	listerName = "list_tools"
	// firstListing begins the description of a lister whose server's tools are not known.
	firstListing = "Find out the tools of the MCP server "
)

func (s *server) offered() map[string]*tools.Tool {
	known := s.known.Load()
	offered := map[string]*tools.Tool{s.prefix() + listerName: s.lister(known != nil)}
	if known != nil {
		for name, tool := range known.tools {
			offered[name] = tool.gated
		}
	}
	return offered
}

// spec gives the gate a limit that ours reach first, since they can say more.
func spec[A any](s *server, name, description string) tools.Spec[A] {
	return tools.Spec[A]{
		Name: name, Description: description, Risk: s.Risk, Timeout: s.StartTimeout + s.Timeout + farewell,
		Screen: func(who tools.Principal, _ A) error { return s.admit(who) },
	}
}

func (s *server) declare(name string, given definition) *tools.Tool {
	return tools.New(spec[json.RawMessage](s, name, given.Description), func(ctx context.Context, args json.RawMessage) (result, error) {
		return s.call(ctx, name, args)
	})
}

// standIn takes a call of a name that the server may turn out to have.
func (s *server) standIn(name string) *tools.Tool {
	declared := spec[json.RawMessage](s, name, "A tool that the MCP server "+s.Name+" may have.")
	declared.Screen = func(who tools.Principal, _ json.RawMessage) error {
		// A job in the config must not keep the daemon from starting because a server has changed.
		if known := s.known.Load(); known != nil && (who.Origin != tools.Config || who.Model) {
			return s.unknown(known, name)
		}
		return s.admit(who)
	}
	tool := tools.New(declared, func(ctx context.Context, args json.RawMessage) (result, error) { return s.call(ctx, name, args) })
	_ = tool.SetSchema(nil) // the empty schema is always usable
	return tool
}

func (s *server) unknown(known *catalogue, name string) error {
	hint := s.prefix() + listerName + " asks the server for its tools anew"
	var short []string
	for _, full := range slices.Sorted(maps.Keys(known.tools)) {
		short = append(short, strings.TrimPrefix(full, s.prefix()))
	}
	if nearest := names.Nearest(strings.TrimPrefix(name, s.prefix()), short); nearest != "" {
		hint = "did you mean " + names.Quote(s.prefix()+nearest) + "? " + hint
	}
	return tools.Errorf(tools.UnknownTool, "there is no tool named %s", names.Quote(name)).WithHint("%s", hint)
}

func (s *server) call(ctx context.Context, name string, args json.RawMessage) (answer result, err error) {
	err = s.use(ctx, false, func(caller context.Context, live *session) error {
		// The gate saw an older schema, or none, if the server has only now been started.
		known := s.known.Load()
		tool := known.tools[name]
		if tool == nil {
			return s.unknown(known, name)
		}
		args, err := tool.gated.Conform(args)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(caller, s.Timeout)
		defer cancel()
		outcome, err := live.callTool(ctx, tool, args)
		if err != nil {
			return s.callFailure(caller, live, err)
		}
		answer, err = s.convert(outcome, name, live.secrets)
		return err
	})
	return answer, err
}

type listed struct {
	Protocol string       `json:"protocol"`
	Tools    []listedTool `json:"tools"`
	LeftOut  []string     `json:"left_out,omitempty"`
}

// listedTool is enough for a model to make a first call.
type listedTool struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Required    []string `json:"required,omitempty"`
	Optional    []string `json:"optional,omitempty"`
}

func (s *server) lister(known bool) *tools.Tool {
	description := firstListing + s.Name + "."
	if known {
		description = "Ask the MCP server " + s.Name + " for its tools anew."
	}
	declared := spec[struct{}](s, s.prefix()+listerName, plaintext.Fit(plaintext.OneLine(description+" "+s.Description), maxDescription))
	declared.HideFromModel = known && s.Description == ""
	return tools.New(declared, func(ctx context.Context, _ struct{}) (listed, error) {
		if err := s.use(ctx, true, func(context.Context, *session) error { return nil }); err != nil {
			return listed{}, err
		}
		return s.known.Load().summary(), nil
	})
}

func (c *catalogue) summary() listed {
	summary := listed{Protocol: c.protocol, Tools: []listedTool{}, LeftOut: c.leftOut}
	for _, name := range slices.Sorted(maps.Keys(c.tools)) {
		var schema struct {
			Required   []string
			Properties map[string]json.RawMessage
		}
		_ = json.Unmarshal(c.tools[name].InputSchema, &schema) // the gate has accepted it
		optional := slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(name string) bool { return slices.Contains(schema.Required, name) })
		summary.Tools = append(summary.Tools, listedTool{name, plaintext.Fit(c.tools[name].Description, 160), schema.Required, optional})
	}
	return summary
}

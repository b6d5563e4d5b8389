package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/transfer"
	"github.com/edgeclaw/edgeclaw/tools"
)

// relistAfter is how often a device that could not be listed is tried again.
const relistAfter = 20 * time.Second

// DeviceSession is a device as the back end of `edgeclaw mcp --device`. To the device
// its calls are the operator's, so this host's [policy.mcp] judges them first: an
// editor's model must not get all that its user's key may do.
type DeviceSession struct {
	Device *Device
	// Config is read at each call.
	Config func() (*config.Config, error)
	// Files is the folder from which firmware may be sent.
	Files Folder

	mu       sync.Mutex
	known    []tools.Info
	failed   time.Time // of the last listing, if it did
	upheaval int       // counts the calls that may have changed the tools, or shown a change
}

// Tools lists the device's tools that this host's policy makes worth offering.
func (s *DeviceSession) Tools(ctx context.Context) ([]tools.Info, error) {
	policy, _, err := s.policy()
	if err != nil {
		return nil, err
	}
	all, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(tool tools.Info) bool {
		return callsOthers(tool.Name) && judgeMCP(policy, tool.Name, tools.Classes()) != nil
	})
	offered := offerOverMCP(policy, all)
	for i, tool := range offered {
		if takesFirmware(tool.Name) {
			offered[i].Parameters = s.Files.describe(tool.Parameters)
		}
	}
	return offered, nil
}

func (s *DeviceSession) list(ctx context.Context) ([]tools.Info, error) {
	all, err := s.Device.Tools(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed = time.Now(); err == nil {
		s.failed, s.known = time.Time{}, slices.Clone(all)
	}
	return all, err
}

// Revision stands still while nothing happens, so that an idle editor costs the line nothing.
func (s *DeviceSession) Revision() string {
	policy, _, _ := s.policy() // the next request meets any failure
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failed.IsZero() && time.Since(s.failed) >= relistAfter {
		s.failed = time.Now()
		s.upheaval++
	}
	return fmt.Sprint(s.upheaval, policy.Origins[tools.MCP])
}

// ReadFile leaves a picture where it is: the line may be metered.
func (s *DeviceSession) ReadFile(context.Context, string, int64) ([]byte, error) {
	return nil, tools.Errorf(tools.Unavailable, "it is in the workspace of %s", s.Device.Name)
}

// Call makes one call, with progress going to ctx's receiver.
func (s *DeviceSession) Call(ctx context.Context, request tools.Request) tools.Reply {
	var args map[string]any
	if len(request.Args) > 0 && jsontext.Decode(request.Args, &args) != nil {
		return tools.Failure(request.ID, tools.Errorf(tools.InvalidArgs, "the arguments are not a JSON object").WithHint("send them as {…}"))
	}
	tool, err := s.find(ctx, request.Tool)
	if err == nil && takesFirmware(tool.Name) {
		if err = s.judge(ctx, tool, nil); err == nil { // before any file is opened
			err = s.Files.load(args)
		}
	}
	if err == nil {
		err = s.judge(ctx, tool, args)
	}
	if err != nil {
		return tools.Failure(request.ID, err)
	}
	request.Args, _ = json.Marshal(args) // what was judged, and they came from JSON
	reply := s.Device.Call(ctx, request)
	if slices.Contains(tool.Risk, tools.Exec) && !takesFirmware(tool.Name) || !reply.OK && (reply.Error.Code == tools.UnknownTool || reply.Error.Code == tools.Unavailable) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.upheaval++
	}
	return reply
}

// find takes no alias, whose adapter could turn an argument into one that needs a grant.
func (s *DeviceSession) find(ctx context.Context, name string) (tools.Info, error) {
	s.mu.Lock()
	all := s.known
	s.mu.Unlock()
	named := func(tool tools.Info) bool { return tool.Name == name }
	if !slices.ContainsFunc(all, named) {
		var err error
		if all, err = s.list(ctx); err != nil {
			return tools.Info{}, err
		}
	}
	if i := slices.IndexFunc(all, named); i >= 0 {
		return all[i], nil
	}
	unknown := tools.Errorf(tools.UnknownTool, "there is no tool named %s", names.Quote(name))
	var known []string
	for _, tool := range all {
		if known = append(known, tool.Name); slices.Contains(tool.Aliases, name) {
			return tools.Info{}, unknown.WithHint("call it as %q", tool.Name)
		}
	}
	if nearest := names.Nearest(name, known); nearest != "" {
		return tools.Info{}, unknown.WithHint("did you mean %q?", nearest)
	}
	return tools.Info{}, unknown.WithHint("list the tools again")
}

func (s *DeviceSession) policy() (_ tools.Policy, file string, _ error) {
	settings, err := s.Config()
	if err != nil {
		return tools.Policy{}, "", err
	}
	return tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MCP: tools.Rules(settings.Policy.MCP)}}, settings.Path, nil
}

// judge asks the device what the call needs only where that decides the matter.
func (s *DeviceSession) judge(ctx context.Context, tool tools.Info, args map[string]any) error {
	policy, file, err := s.policy()
	if err != nil {
		return err
	}
	needs := tool.Risk[:1]
	switch {
	case callsOthers(tool.Name):
		needs = tools.Classes()
	case tool.Name == transfer.Tool: // the device would ask only whether the operator may flash
		needs = []tools.Class{tools.Flash}
	case takesFirmware(tool.Name):
		for class, argument := range map[tools.Class]string{tools.Net: "url", tools.Exec: "code"} {
			if isSet(args, argument) {
				needs = append(slices.Clone(needs), class)
			}
		}
	case judgeMCP(policy, tool.Name, needs) == nil && judgeMCP(policy, tool.Name, tool.Risk) != nil:
		var checked struct{ Needs []tools.Class }
		if err := s.Device.query(ctx, "tool_check", map[string]any{"tool": tool.Name, "args": args}, &checked); err != nil {
			return err
		}
		needs = slices.Concat(needs, checked.Needs)
		if resetsToRead(tool.Name) && judgeMCP(policy, tool.Name, []tools.Class{tools.Read, tools.Flash}) == nil {
			needs = slices.DeleteFunc(needs, func(class tools.Class) bool { return class == tools.Actuate })
		}
	}
	err = cmp.Or(judgeMCP(policy, tool.Name, needs), judgeGrants(policy.Origins[tools.MCP], tool, args))
	if err == nil {
		return nil
	}
	refusal := tools.AsError(err)
	if callsOthers(tool.Name) {
		refusal.Message = tool.Name + " makes calls of its own on " + s.Device.Name + ", which this host's policy cannot judge"
		refusal.Hint = fmt.Sprintf("under [policy.mcp], allow %q by name, with no class in ask or deny", tool.Name)
	}
	return refusal.WithHint("%s. The user must edit %s, on this computer and not on %s; the next call reads it", refusal.Hint, file, s.Device.Name)
}

// resetsToRead has the tools whose reset of a board is also allowed to whoever may flash it.
func resetsToRead(tool string) bool {
	return tool == "hardware_memory_read" || tool == "hardware_board_info"
}

// callsOthers has the tools that would run further calls with the operator's rights.
func callsOthers(tool string) bool {
	return slices.Contains([]string{
		tools.PromptTool, "delegate", "agent_spawn", "agent_send", "hand_activate",
		"cron_add", "cron_update", "cron_run", "schedule", "watch_add", "workflow_run",
	}, tool)
}

// judgeGrants is the gate's rule for the arguments that widen a guard.
func judgeGrants(rules tools.Rules, tool tools.Info, args map[string]any) error {
	for _, argument := range tool.Grants {
		grant := tool.Name + ":" + argument
		covers := func(entry string) bool {
			matched, _ := path.Match(entry, grant) // the config refuses a malformed glob
			return matched && strings.Contains(entry, ":")
		}
		if isSet(args, argument) && (!slices.ContainsFunc(rules.Allow, covers) || slices.ContainsFunc(slices.Concat(rules.Ask, rules.Deny), covers)) {
			return tools.Errorf(tools.Denied, "%s needs %q, which is not allowed for mcp", tool.Name, grant).
				WithHint("under [policy.mcp] in config.toml, have %q in allow, and not in ask or deny", grant)
		}
	}
	return nil
}

// isSet errs towards yes, since the device's gate takes many spellings of a name and of true.
func isSet(args map[string]any, name string) bool {
	for key, value := range args {
		if names.Fold(key) == names.Fold(name) && value != nil && value != false && value != "" {
			return true
		}
	}
	return false
}

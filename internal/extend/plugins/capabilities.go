package plugins

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// listsCapabilities is false for a descriptor without the key. Rune writes agents so, and
// such a plug-in, or a builtin, may do what the one thing that it names does.
func (d *descriptor) listsCapabilities() bool { return d.lines["capabilities"] != 0 }

// lacks names those of the wanted capabilities that the descriptor's list leaves out.
func (d *descriptor) lacks(filesystem, network bool) string {
	var missing []string
	if filesystem && !d.filesystem {
		missing = append(missing, "filesystem")
	}
	if network && !d.network {
		missing = append(missing, "network")
	}
	return strings.Join(missing, " and ")
}

func (d *descriptor) checkAgentCapabilities() *Fault {
	if d.runtime != runAgent || !d.listsCapabilities() {
		return nil
	}
	local, why := d.localAgent() != "", "a remote agent is reached over the network"
	if local {
		why = "a local agent has tools of its own, which a descriptor cannot confine"
	}
	if missing := d.lacks(local, true); missing != "" {
		return d.faultf("capabilities", "add "+missing+" to capabilities, or take the key out", "%s", why)
	}
	return nil
}

// screen refuses a forwarded call that the gate would, or that needs more than the descriptor lists.
func (h *host) screen(d *descriptor, who tools.Principal, request tools.Request) error {
	action, _, err := h.Gate.Preview(who, request)
	if err != nil || !d.listsCapabilities() {
		return err
	}
	target, err := h.Gate.Describe(request.Tool)
	if err != nil {
		return err
	}
	needs := func(class tools.Class) bool { return slices.Contains(action.Needs, class) }
	files, anything := Reach(target)
	anything = anything || needs(tools.Model)
	if missing := d.lacks(anything || needs(tools.Write) || needs(tools.Exec) || files, anything || needs(tools.Net)); missing != "" {
		return tools.Errorf(tools.Denied, "%s lacks %s, which this call of %s needs", d.toolName(), missing, target.Name).
			WithHint("if it should have that, add %s to capabilities in its descriptor", missing)
	}
	return nil
}

// Reach says what a built-in tool may use beyond what its classes show: a file, or anything
// at all by the calls that it sets going. It goes by the arguments wherever they tell, so
// that it holds for a new tool too.
func Reach(tool tools.Info) (files, anything bool) {
	var schema struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(tool.Parameters, &schema) // the gate wrote it
	takesCalls := false
	for argument := range schema.Properties {
		kind := argument[strings.LastIndexByte(argument, '_')+1:]
		files = files || slices.Contains([]string{"path", "paths", "file", "files", "folder", "repository", "patch"}, kind)
		takesCalls = takesCalls || slices.Contains([]string{"tool", "tools", "steps"}, kind)
	}
	startsStored := slices.Contains([]string{"approval_answer", "cron_run", "hand_activate", "schedule"}, tool.Name)
	return files, startsStored || takesCalls && tools.Action{Needs: tool.Risk}.Changes()
}

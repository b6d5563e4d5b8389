// Package fleet works on many devices at once: it asks who is there, calls a tool
// on all of them, and rolls an image out in stages.
//
// A rollout rests on three things. Its journal names each command before it is
// sent. Each command holds only if the board still has the version that was seen.
// And a device's flash history, where the rollout's label stands, settles whatever
// a reply has left open.
package fleet

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Network reaches the devices. It must be safe for concurrent use, and leave no
// request in the broker for a device that is away. Its errors mean that no answer
// came: what a device says is in the reply. With the code [remote.Offline],
// nothing was sent either.
type Network interface {
	// Statuses returns each device's retained status.
	Statuses(ctx context.Context) (map[string]json.RawMessage, error)
	// Call sends a request until it is answered, or the device has been silent for too long.
	Call(ctx context.Context, device string, request tools.Request) (tools.Reply, error)
	// CallGroup passes on each device's first reply, one at a time, until ctx ends.
	CallGroup(ctx context.Context, group string, request tools.Request, answered func(device string, reply tools.Reply)) error
	// Cancel returns the device's reply to a cancel of the command with this id.
	Cancel(ctx context.Context, device, id string) (tools.Reply, error)
}

// maxDevices is how many devices may be named, or be in a group.
const maxDevices = 250_000

// Selection is a group, or named devices. With neither it is every device that has
// a status, and with both it is those devices, reached through their group.
type Selection struct {
	Group   string   `json:"group,omitempty"`
	Devices []string `json:"devices,omitempty"`
}

// Select checks and tidies the names as a person gave them.
func Select(group string, devices []string) (Selection, error) {
	s := Selection{Group: strings.TrimPrefix(strings.TrimSpace(group), "@")}
	switch {
	case group != "" && len(devices) > 0:
		return s, tools.Errorf(tools.BadRequest, "both a group and devices are given").WithHint("give --group or --devices")
	case len(devices) > maxDevices:
		return s, tools.Errorf(tools.BadRequest, "%d devices are named, and the limit is %d", len(devices), maxDevices).WithHint("use a group")
	case group != "":
		if err := names.CheckDevice(s.Group); err != nil {
			return s, tools.Errorf(tools.BadRequest, "--group: %v", err)
		}
	}
	for _, device := range devices {
		device = strings.TrimSpace(device)
		if err := names.CheckDevice(device); err != nil {
			return s, tools.Errorf(tools.BadRequest, "--devices: %v", err).WithHint("separate the names by commas")
		}
		s.Devices = append(s.Devices, device)
	}
	slices.Sort(s.Devices)
	s.Devices = slices.Compact(s.Devices)
	return s, nil
}

func emptyGroup(group string) error {
	return tools.Errorf(tools.NotFound, "no device is known in the group %s, and none answers", group).WithHint("`edgeclaw fleet list` shows each device's groups")
}

func request(id, tool string, args map[string]any) tools.Request {
	encoded, _ := json.Marshal(args) // they are text and numbers
	return tools.Request{ID: id, Tool: tool, Args: encoded}
}

// maxReason keeps one device's words from swelling the journal and the report.
const maxReason = 500

// explain is an error as a reason, with its fix.
func explain(err error) string {
	failure := tools.AsError(err)
	text := failure.Message
	if failure.Hint != "" {
		text += " (" + failure.Hint + ")"
	}
	return clip(text)
}

func clip(text string) string {
	if len(text) <= maxReason {
		return text
	}
	return strings.ToValidUTF8(text[:maxReason], "") + "…"
}

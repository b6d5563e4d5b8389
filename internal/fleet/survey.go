package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// InfoTool is what a device answers with its [Info].
const InfoTool = "device_info"

// maxBoards is how many boards of one device are believed.
const maxBoards = 1000

// Info is what a device says of itself.
type Info struct {
	Version string    `json:"version,omitempty"`
	Groups  []string  `json:"groups"`
	Time    time.Time `json:"time,omitzero"`
	Boards  []Board   `json:"boards"`
}

// Board is one of a device's boards. Its firmware is as the device's history has it.
type Board struct {
	Name    string `json:"name"`
	Kind    string `json:"board"`
	Present bool   `json:"present"`
	// Image is the hash of what it holds, if that is known.
	Image string `json:"image,omitempty"`
	// Version and Outcome are those of the last flash that was not rolled back.
	Version int    `json:"version,omitempty"`
	Outcome string `json:"outcome,omitempty"`
}

// Device is what is known of one. Unless it gave its Info, that is from its retained status.
type Device struct {
	Name   string `json:"device"`
	Online bool   `json:"online"`
	Info
	// Note says why the Info is not the device's own, of just now.
	Note string `json:"note,omitempty"`

	// announced is a retained status that says online.
	announced bool
}

func (d Device) tidied() Device {
	d.Note = ""
	d.Groups = append([]string{}, d.Groups...)
	d.Boards = slices.DeleteFunc(append([]Board{}, d.Boards[:min(len(d.Boards), maxBoards)]...), func(b Board) bool {
		return names.CheckDevice(b.Name) != nil
	})
	return d
}

func (d Device) board(name string) (_ Board, has bool) {
	for _, board := range d.Boards {
		if strings.EqualFold(board.Name, name) {
			return board, true
		}
	}
	return Board{}, false
}

// Survey asks the selected devices about themselves, and returns them by name.
// Any answer shows that a device is online, and no status does.
func Survey(ctx context.Context, network Network, selection Selection, timeout time.Duration) ([]Device, error) {
	members, err := findMembers(ctx, network, selection)
	if err != nil {
		return nil, err
	}
	replies, err := ask(ctx, network, selection.Group, members, tools.Request{ID: newID(), Tool: InfoTool}, timeout)
	if err != nil {
		return nil, err
	}
	for name := range replies {
		if _, known := members[name]; !known {
			members[name] = Device{}
		}
	}
	if len(members) == 0 && selection.Group != "" {
		return nil, cmp.Or(ctx.Err(), emptyGroup(selection.Group))
	}
	devices := make([]Device, 0, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		device := members[name].tidied()
		reply, answered := replies[name]
		var info Info
		switch {
		case !answered && device.announced:
			device.Note = "it did not answer, though its status says online"
		case !answered:
			device.Note = "it did not answer"
		case !reply.OK:
			device.Note = explain(reply.Error)
		case json.Unmarshal(reply.Result, &info) != nil || info.Boards == nil:
			device.Note = "its answer to " + InfoTool + " cannot be read"
		default:
			device = Device{Info: info}.tidied()
		}
		device.Name, device.Online = name, answered
		devices = append(devices, device)
	}
	return devices, ctx.Err()
}

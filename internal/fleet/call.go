package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// grace is the wait for a device that is not known to be online.
	grace = 2 * time.Second
	// maxCalls is how many devices are waited for at once, one by one.
	maxCalls = 10_000
)

// Answer is one device's reply.
type Answer struct {
	Device string          `json:"device"`
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *tools.Error    `json:"error,omitempty"`
}

// Answers are in the order of the devices' names.
type Answers struct {
	Answers []Answer `json:"answers"`
	// Silent are the known members that did not answer.
	Silent []string `json:"silent"`
}

// Call runs a tool on the selected devices, and ends once all that are known have
// answered. Whatever is unanswered after timeout, or when ctx ends, is cancelled.
func Call(ctx context.Context, network Network, selection Selection, tool string, args json.RawMessage, timeout time.Duration) (Answers, error) {
	members, err := findMembers(ctx, network, selection)
	if err != nil {
		return Answers{}, err
	}
	call := tools.Request{ID: newID(), Tool: tool, Args: args}
	replies, err := ask(ctx, network, selection.Group, members, call, timeout)
	if err == nil && len(members)+len(replies) == 0 {
		return Answers{}, cmp.Or(ctx.Err(), emptyGroup(selection.Group))
	}
	all := Answers{Answers: []Answer{}, Silent: []string{}}
	for _, device := range slices.Sorted(maps.Keys(replies)) {
		reply := replies[device]
		all.Answers = append(all.Answers, Answer{device, reply.OK, reply.Result, reply.Error})
	}
	var busy []string
	for _, device := range slices.Sorted(maps.Keys(members)) {
		if _, answered := replies[device]; !answered {
			if all.Silent = append(all.Silent, device); members[device].Online {
				busy = append(busy, device)
			}
		}
	}
	parting, stop := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer stop()
	each(busy, maxCalls, func(device string) {
		_, _ = network.Cancel(parting, device, call.ID) // if this is lost too, the command expires
	})
	return all, err
}

// findMembers returns the selected devices as their retained statuses have them.
func findMembers(ctx context.Context, network Network, selection Selection) (map[string]Device, error) {
	statuses, err := network.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	members := map[string]Device{}
	for _, name := range selection.Devices {
		// A broker that has lost its statuses, or hides them, says nothing against a device.
		members[name] = Device{Name: name, Online: true}
	}
	for name, status := range statuses {
		var device Device
		if names.CheckDevice(name) != nil || json.Unmarshal(status, &device) != nil {
			continue
		}
		_, named := members[name]
		if named || len(selection.Devices) == 0 && (selection.Group == "" || slices.Contains(device.Groups, selection.Group)) {
			device.Name, device.announced = name, device.Online
			members[name] = device.tidied()
		}
	}
	return members, nil
}

// wellFormed gives a failure its error, which another program on a device's topic might not.
func wellFormed(reply tools.Reply) tools.Reply {
	if !reply.OK && reply.Error == nil {
		reply.Error = tools.Errorf(tools.Failed, "the reply has neither a result nor an error")
	}
	return reply
}

// each runs do for all items, at most limit at a time.
func each[T any](items []T, limit int, do func(T)) {
	var workers sync.WaitGroup
	slots := make(chan struct{}, limit)
	for _, item := range items {
		slots <- struct{}{}
		workers.Go(func() {
			defer func() { <-slots }()
			do(item)
		})
	}
	workers.Wait()
}

func newID() string { return rand.Text()[:16] }

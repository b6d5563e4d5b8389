package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/tools"
)

// poll is one request to many devices.
type poll struct {
	members map[string]Device
	end     context.CancelFunc
	// lull fires once no answer has come for a while.
	lull *time.Timer
	// refusal wakes ask when refused has grown.
	refusal chan struct{}

	mu      sync.Mutex
	replies map[string]tools.Reply
	// missing counts the members that have not answered, and expected those of them that should be online.
	missing, expected int
	lulled            bool
	// refused are the devices that found the group's request too old, and are yet to be asked again.
	refused []string
}

// ask sends one request to a group or, with none, to each member. A member whose
// status says offline is asked too, but only waited for briefly.
func ask(ctx context.Context, network Network, group string, members map[string]Device, call tools.Request, timeout time.Duration) (map[string]tools.Reply, error) {
	ctx, end := context.WithTimeout(ctx, timeout)
	defer end()
	p := &poll{members: members, end: end, lull: time.NewTimer(grace), refusal: make(chan struct{}, 1), replies: map[string]tools.Reply{}, missing: len(members)}
	defer p.lull.Stop()
	for _, member := range members {
		if member.Online {
			p.expected++
		}
	}
	var workers sync.WaitGroup
	askEach := func(devices []string) {
		each(devices, maxCalls, func(device string) {
			reply, err := network.Call(ctx, device, call)
			// A busy broker can be late with the status that a call goes by, and we have seen it.
			for err != nil && tools.AsError(err).Code == remote.Offline && members[device].announced && clock.Sleep(ctx, pollInterval) == nil {
				reply, err = network.Call(ctx, device, call)
			}
			if err == nil {
				p.take(device, reply)
			}
		})
	}
	var err error
	workers.Go(func() {
		if group == "" {
			askEach(append(p.unanswered(true), p.unanswered(false)...)) // the absent go last, and hold up nobody
			end()
		} else if err = network.CallGroup(ctx, group, call, p.takeFromGroup); err != nil {
			end()
		}
	})
	for lulled := false; !lulled && ctx.Err() == nil; {
		select {
		case <-p.lull.C:
			lulled = true
		case <-p.refusal:
		case <-ctx.Done():
		}
		var refused []string
		p.update(func() {
			refused, p.refused = p.refused, nil
			p.lulled = lulled && refused == nil
		})
		if refused != nil {
			askEach(refused)
			lulled = false
			p.lull.Reset(grace)
		}
	}
	// A repeat to the group would have every member answer again.
	if group != "" && ctx.Err() == nil {
		askEach(p.unanswered(true))
		end()
	}
	workers.Wait()
	return p.replies, err
}

// takeFromGroup leaves a device whose clock is ahead to a call of its own, which allows for that.
func (p *poll) takeFromGroup(device string, reply tools.Reply) {
	again := false
	if reply.Error != nil && reply.Error.Code == tools.Expired {
		p.update(func() {
			p.refused = append(p.refused, device)
			again = !p.lulled || p.members[device].Online // after the lull, only those are asked
		})
	}
	if !again {
		p.take(device, reply)
		return
	}
	select {
	case p.refusal <- struct{}{}:
	default:
	}
}

func (p *poll) take(device string, reply tools.Reply) {
	p.update(func() {
		if _, twice := p.replies[device]; twice || len(p.replies) >= maxDevices || names.CheckDevice(device) != nil {
			return
		}
		p.replies[device] = wellFormed(reply)
		p.lull.Reset(grace)
		if member, known := p.members[device]; known {
			if p.missing--; member.Online {
				p.expected--
			}
		}
	})
}

func (p *poll) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.expected == 0 && (p.lulled || p.missing == 0 && len(p.members) > 0) {
		p.end()
	}
}

func (p *poll) unanswered(online bool) (devices []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, member := range p.members {
		if _, answered := p.replies[name]; !answered && member.Online == online {
			devices = append(devices, name)
		}
	}
	return devices
}

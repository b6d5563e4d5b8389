package fleet

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/tools"
)

// DefaultTimeout is how long a device may be silent, unless a person says otherwise.
const DefaultTimeout = remote.DefaultTimeout

// Broker is the [Network] that an operator's connection gives.
type Broker struct{ *remote.Conn }

// Statuses is [Network]'s.
func (b Broker) Statuses(ctx context.Context) (map[string]json.RawMessage, error) {
	statuses, err := b.Conn.Statuses(ctx)
	payloads := make(map[string]json.RawMessage, len(statuses))
	for device, status := range statuses {
		payloads[device] = status.Payload
	}
	return payloads, err
}

// Call is [Network]'s. It leaves the cancel to its caller, who needs the answer.
func (b Broker) Call(ctx context.Context, device string, request tools.Request) (tools.Reply, error) {
	reply := b.CallWith(ctx, device, request, remote.Terms{Detach: true})
	if !reply.OK && ctx.Err() != nil {
		return tools.Reply{}, ctx.Err()
	}
	return heard(reply)
}

// Cancel is [Network]'s.
func (b Broker) Cancel(ctx context.Context, device, id string) (tools.Reply, error) {
	return heard(b.Conn.Cancel(ctx, device, id))
}

// heard tells a device's reply from the connection's word that there is none.
func heard(reply tools.Reply) (tools.Reply, error) {
	if !reply.OK && (reply.Error.Code == remote.Offline || reply.Error.Code == remote.NoAnswer) {
		return tools.Reply{}, reply.Error
	}
	return reply, nil
}

// Forget drops the retained statuses of the named devices, none of which may answer.
func (b Broker) Forget(ctx context.Context, retired Selection, timeout time.Duration) error {
	statuses, err := b.Statuses(ctx)
	if err != nil {
		return err
	}
	for _, name := range retired.Devices {
		if statuses[name] == nil {
			return tools.Errorf(tools.NotFound, "the broker has no status of %s", name).WithHint("`edgeclaw fleet list` shows the names")
		}
	}
	devices, err := Survey(ctx, b, retired, timeout)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(devices, func(d Device) bool { return d.Online }); i >= 0 {
		return tools.Errorf(tools.Failed, "%s is online, so nothing was forgotten", devices[i].Name).WithHint("stop its daemon first")
	}
	for _, name := range retired.Devices {
		if err := b.ClearStatus(ctx, name); err != nil {
			return err
		}
	}
	statuses, err = b.Statuses(ctx)
	for _, name := range retired.Devices {
		if statuses[name] != nil {
			return tools.Errorf(tools.Denied, "the broker has kept the status of %s", name).
				WithHint("let this login write edgeclaw/%s/status in the broker's ACL, or use one that may", name)
		}
	}
	return err
}

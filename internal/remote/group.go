package remote

import (
	"cmp"
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxDevices bounds what is kept of a group's answers and of the statuses.
const maxDevices = 1 << 18

// CallGroup sends a request to a group, whose name has no @, and gives each
// device's first reply to each, one at a time. Nobody knows a group's members,
// so it goes on until ctx ends, and then returns nil. Every member answers each
// repeat, so the repeats grow rare: ask stragglers with [Conn.Call] and the same id.
func (c *Conn) CallGroup(ctx context.Context, group string, request tools.Request, each func(device string, reply tools.Reply)) error {
	request.ID = cmp.Or(request.ID, NewID())
	if err := checkNames("group", group, request.ID); err != nil {
		return err
	}
	in, filters := newInbox(), []string{"edgeclaw/+/reply/" + request.ID}
	c.listen(in, address{anyDevice, request.ID})
	defer c.closeInbox(in)
	defer c.want(filters)()

	var on *mqtt.Line
	var again <-chan time.Time
	answered := map[string]bool{}
	for wait := c.pace.firstAsk; ; {
		for _, news := range c.collect(in) {
			if !answered[news.device] && len(answered) < maxDevices {
				answered[news.device] = true
				each(news.device, *news.reply)
			}
		}
		line, err := c.lineFor(filters)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if line != nil && line != on {
			if err := c.send(ctx, line, "@"+group, command{Request: request}); err != nil {
				return err
			}
			on, wait = line, min(3*wait, c.pace.lease/2)
			again = time.After(wait)
		}
		select {
		case <-in.wake:
		case <-again:
			on = nil
		case <-ctx.Done():
		case <-c.life.Done():
			return errClosed()
		}
	}
}

func errClosed() error {
	return tools.Errorf(tools.Unavailable, "the connection to the broker is closed")
}

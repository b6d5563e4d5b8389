package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxStatus is several times the status of a device with every board it can have.
const maxStatus = 64 << 10

// Status is a device's retained status, which can outlive the device.
type Status struct {
	Online bool
	// Payload is the whole JSON object.
	Payload json.RawMessage
}

func parseStatus(payload []byte) (Status, bool) {
	var fields struct{ Online *bool }
	if len(payload) > maxStatus || json.Unmarshal(payload, &fields) != nil || fields.Online == nil {
		return Status{}, false
	}
	return Status{Online: *fields.Online, Payload: payload}, true
}

// census gathers the statuses. The connection's lock guards it.
type census struct {
	wake  chan struct{}
	found map[string]Status
	grew  time.Time
}

func (s *census) add(name string, status Status, valid bool) {
	_, seen := s.found[name]
	switch {
	case !valid:
		delete(s.found, name)
	case seen:
		s.found[name] = status
	case len(s.found) < maxDevices:
		s.found[name], s.grew = status, time.Now()
	}
}

// Statuses returns every device's retained status. MQTT does not mark the last
// of them, so it waits for a pause that is long for this line.
func (c *Conn) Statuses(ctx context.Context) (map[string]Status, error) {
	select { // the broker sends them only for a new subscription
	case c.counting <- struct{}{}:
		defer func() { <-c.counting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	count, filters := &census{wake: make(chan struct{}, 1), found: map[string]Status{}}, []string{"edgeclaw/+/status"}
	c.locked(func() {
		c.census[count] = true
		if f := c.filters[filters[0]]; f != nil {
			f.on = nil
			signal(c.changed)
		}
	})
	defer c.locked(func() { delete(c.census, count) })
	defer c.want(filters)()

	var on *mqtt.Line
	var pause time.Duration
	for began := time.Now(); ; {
		line, err := c.lineFor(filters)
		if err != nil {
			return nil, err
		}
		var sleep time.Duration
		var trouble *tools.Error
		c.locked(func() {
			if line != nil && line != on {
				on, count.grew, pause = line, time.Now(), c.pace.statusWait+min(2*time.Since(began), c.pace.absent)
			}
			sleep, trouble = time.Until(count.grew.Add(pause)), c.trouble
		})
		if line == nil {
			sleep = c.options.Timeout - time.Since(began)
		}
		switch {
		case sleep <= 0 && line == nil:
			return nil, cmp.Or(trouble, tools.Errorf(tools.Timeout, "the broker did not answer in %v", c.options.Timeout).WithHint("see the broker's log"))
		case sleep <= 0:
			return count.found, nil
		}
		select {
		case <-count.wake:
		case <-time.After(sleep):
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.life.Done():
			return nil, errClosed()
		}
	}
}

// ClearStatus has the broker drop a device's retained status. A broker whose ACL
// forbids that says nothing, so check with [Conn.Statuses].
func (c *Conn) ClearStatus(ctx context.Context, device string) error {
	if err := checkNames("device", device, "_"); err != nil {
		return err
	}
	line, _ := c.lineFor(nil)
	if line == nil {
		return tools.Errorf(tools.Unavailable, "there is no connection to the broker just now").WithHint("try again")
	}
	return line.ClearRetained(ctx, "edgeclaw/"+device+"/status")
}

func (c *Conn) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

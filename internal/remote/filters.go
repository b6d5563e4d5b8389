package remote

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxIdleFilters lets a run of calls to a few devices subscribe only once.
const maxIdleFilters = 96

// filter is a subscription, which is made again on each new line.
type filter struct {
	users   int
	on      *mqtt.Line // the line that has it
	refusal error
}

// want subscribes in the background, until release. [Conn.lineFor] tells when that is done.
func (c *Conn) want(filters []string) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range filters {
		if c.filters[name] == nil {
			c.filters[name] = &filter{}
			signal(c.changed)
		}
		c.filters[name].users++
	}
	c.idle = slices.DeleteFunc(c.idle, func(name string) bool { return slices.Contains(filters, name) })
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, name := range filters {
			f := c.filters[name]
			if f.users--; f.users > 0 {
				continue
			}
			if f.refusal == nil && !strings.HasPrefix(name, "edgeclaw/+/") { // the whole fleet's are too dear to keep
				c.idle = append(c.idle, name)
			}
			signal(c.changed)
		}
		c.idle = c.idle[max(len(c.idle)-maxIdleFilters, 0):]
	}
}

// lineFor returns the line if it has all of these wanted filters, and otherwise nil.
func (c *Conn) lineFor(filters []string) (*mqtt.Line, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range filters {
		if f := c.filters[name]; f.refusal != nil || f.on != c.line {
			return nil, f.refusal
		}
	}
	return c.line, nil
}

// serve keeps a line's subscriptions as they are wanted, until the line ends.
func (c *Conn) serve(line *mqtt.Line) error {
	defer line.Close()
	defer context.AfterFunc(c.life, line.Close)()
	for {
		add, remove := c.differences(line)
		if err := line.Unsubscribe(remove); err != nil {
			return err
		}
		err := line.Subscribe(add)
		if err != nil && tools.AsError(err).Code != tools.Denied {
			return err
		}
		c.subscribed(line, add, err)
		select {
		case <-c.changed:
		case <-line.Alive().Done():
			return context.Cause(line.Alive())
		}
	}
}

func (c *Conn) differences(line *mqtt.Line) (add, remove []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, f := range c.filters {
		switch {
		case f.users == 0 && !slices.Contains(c.idle, name):
			if delete(c.filters, name); f.on == line {
				remove = append(remove, name)
			}
		case f.on != line:
			add = append(add, name)
		}
	}
	return add, remove
}

func (c *Conn) subscribed(line *mqtt.Line, filters []string, refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.line == line && len(filters) == 0 {
		return
	}
	c.line = line
	for _, name := range filters {
		c.filters[name].on, c.filters[name].refusal = line, refusal
	}
	for _, inboxes := range c.inboxes {
		for _, in := range inboxes {
			signal(in.wake)
		}
	}
	for count := range c.census {
		signal(count.wake)
	}
}

func (c *Conn) lose(trouble *tools.Error, flapping bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.line, c.trouble, c.troubled, c.flapping = nil, trouble, time.Now(), flapping
}

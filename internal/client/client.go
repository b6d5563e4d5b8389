// Package client takes a command's calls to whoever can serve them: the daemon, another
// command, this process, or a device behind the broker.
package client

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// notePatience is how long a command waits in silence.
const notePatience = time.Second

// LeaseVariable has, in the environment, the ids of the leases that a command runs under.
const LeaseVariable = "EDGECLAW_LEASE"

// Client makes the CLI's calls: through the edgeclaw that holds the state or,
// when none does, by becoming that one until Close. Calls may run side by side.
type Client struct {
	Home config.Home
	// ConfigPath is the value of --config, or "".
	ConfigPath string
	Options    app.Options
	// Approve asks the person at the terminal. It is nil when there is none.
	Approve tools.Approver

	// Note tells the person why a command waits, or may surprise them. It may be nil.
	Note func(text string)

	// Device, if set, gets every call, and this host's state is never opened.
	Device *Device

	origin tools.Origin // if not the CLI

	mu         sync.Mutex // held while it looks for a way
	toldOfLoss bool
	warned     bool
	holder     socket.Server // the last that it went through, or none
	local      *app.Holder
	builtFrom  string // the sources, when local was built
}

func (c *Client) note(text string) {
	if c.Note != nil {
		c.Note(text)
	}
}

// Call makes one call, with progress going to ctx's receiver.
func (c *Client) Call(ctx context.Context, request tools.Request) tools.Reply {
	if c.Device != nil {
		return c.Device.Call(ctx, request)
	}
	remote, err := c.reach(ctx)
	if err != nil {
		return tools.Failure(request.ID, err)
	}
	if remote != nil {
		defer remote.Close()
		return remote.Call(ctx, request, c.Approve)
	}
	return c.local.Gate.Call(tools.WithApprover(ctx, c.Approve), tools.Principal{Origin: cmp.Or(c.origin, tools.CLI)}, request)
}

// Tools describes every tool.
func (c *Client) Tools(ctx context.Context) ([]tools.Info, error) {
	if c.Device != nil {
		return c.Device.Tools(ctx)
	}
	remote, err := c.reach(ctx)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		defer remote.Close()
		return remote.Tools()
	}
	if c.origin == tools.MCP && c.local.Guests != nil {
		return c.local.Guests.WatchTools(), nil
	}
	return c.local.Gate.List(), nil
}

// AllTools is [Client.Tools] that first asks each MCP server that was never listed.
// One that fails is noted, and the rest are still described.
func (c *Client) AllTools(ctx context.Context) ([]tools.Info, error) {
	list, err := c.Tools(ctx)
	unlisted := app.MCPListers(list)
	if err != nil || unlisted == nil {
		return list, err
	}
	for _, lister := range unlisted {
		if failure := c.Call(ctx, tools.Request{Tool: lister}).Error; failure != nil {
			c.note(strings.TrimSuffix(failure.Message+"; "+failure.Hint, "; "))
		}
	}
	return c.Tools(ctx)
}

// AddPortHolders completes a report with what only the person who asks can see.
func (c *Client) AddPortHolders(ctx context.Context, report *doctor.Report) {
	if c.Device == nil && c.Home.IsSystem() {
		boards := c.Call(ctx, tools.Request{Tool: "peripheral_list"}).Result
		app.AddPortHolders(report, boards, c.holder.PID)
	}
}

// Close lets go of the state, once other commands' calls through it have ended.
func (c *Client) Close() error {
	if c.local == nil {
		return nil
	}
	guests := c.local.Guests
	defer time.AfterFunc(notePatience, func() {
		if guests != nil && guests.Clients() > 0 {
			c.note("another edgeclaw command is working through this one, perhaps on a flash; waiting for it")
		}
	}).Stop()
	err := c.local.Close()
	if c.local.Damaged() {
		c.toldOfLoss = false
		c.tellOfLoss()
	}
	return err
}

// Idle is for a command that waits for a person, and makes no call until resume.
// Opening a port again resets an Arduino, so the client keeps the state and the
// boards unless another edgeclaw waits for them or the config or a plug-in has changed.
func (c *Client) Idle() (resume func()) {
	if c.local == nil || c.local.Guests == nil {
		c.Release() // with no socket, nobody could ask
		return func() {}
	}
	resumed, wanted := make(chan struct{}), c.local.Guests.Wanted()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for c.local != nil {
			select {
			case <-wanted:
				c.Release()
			case <-resumed:
				if c.sources() != c.builtFrom || c.local.Damaged() {
					c.Release()
				}
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(resumed)
		watcher.Wait()
	})
}

// Release lets go of the state until the next call, unless other commands work
// through this one. No call of its own may be under way.
func (c *Client) Release() {
	if c.local == nil || c.local.Guests != nil && c.local.Guests.Clients() > 0 {
		return
	}
	if err := c.Close(); err != nil {
		c.note("the state did not close cleanly: " + err.Error())
	}
	c.local = nil
}

// tellOfLoss goes on until a person has dismissed the loss.
func (c *Client) tellOfLoss() {
	if c.toldOfLoss || c.Note == nil {
		return
	}
	c.toldOfLoss = true
	if loss := store.LastLoss(c.Home.Database()); loss != nil {
		c.note(loss.String() + ". `edgeclaw state dismiss` ends this note")
	}
}

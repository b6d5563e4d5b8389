package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// handoverPatience is how long the state may be held by a process that does not
// answer, as one does while it starts or winds up a flash.
const handoverPatience = 2 * time.Minute

// Client makes the CLI's calls: through the edgeclaw that holds the state or,
// when none does, by becoming that one until Close.
type Client struct {
	Home config.Home
	// ConfigPath is the value of --config, or "".
	ConfigPath string
	Options    Options
	// Approve asks the person at the terminal. It is nil when there is none.
	Approve tools.Approver

	local      *App
	stopGuests context.CancelFunc
}

// Call makes one call, with progress going to ctx's receiver.
func (c *Client) Call(ctx context.Context, request tools.Request) tools.Reply {
	remote, err := c.reach(ctx)
	if err != nil {
		return tools.Failure(request.ID, err)
	}
	if remote != nil {
		defer remote.Close()
		return remote.Call(ctx, request, c.Approve)
	}
	return c.local.registry.Call(tools.WithApprover(ctx, c.Approve), tools.Principal{Origin: tools.CLI}, request)
}

// Tools describes every tool.
func (c *Client) Tools(ctx context.Context) ([]tools.Info, error) {
	remote, err := c.reach(ctx)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		defer remote.Close()
		return remote.Tools()
	}
	return c.local.registry.List(), nil
}

// Close lets go of the state, once other commands' calls through it have ended.
func (c *Client) Close() error {
	if c.local == nil {
		return nil
	}
	defer c.stopGuests()
	return c.local.Close()
}

// reach returns a connection, or nil once c.local is open.
func (c *Client) reach(ctx context.Context) (*socket.Conn, error) {
	for attempt, began := 0, time.Now(); c.local == nil; attempt++ {
		if remote, err := socket.Dial(string(c.Home)); err == nil {
			if err := c.checkSameConfig(remote.Server); err != nil {
				return nil, errors.Join(err, remote.Close())
			}
			return remote, nil
		}
		err := c.openLocal() // which waits a moment for the lock
		if err != nil && (tools.AsError(err).Code != tools.Busy || ctx.Err() != nil || time.Since(began) > handoverPatience) {
			return nil, err
		}
		if err != nil && attempt == 5 && c.Options.Logger != nil {
			c.Options.Logger.Warn("waiting for another edgeclaw to let go of " + c.Home.Database())
		}
	}
	return nil, nil
}

func (c *Client) openLocal() error {
	settings, err := config.Load(c.Home, c.ConfigPath)
	if err != nil {
		return err
	}
	if c.local, err = open(settings, c.Options); err != nil {
		return err
	}
	// Interrupting this command does not cancel another's call.
	guests, stop := context.WithCancel(context.Background())
	c.stopGuests = stop
	_ = c.local.listen(guests, false) // without the socket, other commands wait their turn
	return nil
}

// checkSameConfig keeps a call from reaching the boards of a config that the
// user did not mean.
func (c *Client) checkSameConfig(server socket.Server) error {
	if c.ConfigPath == "" {
		return nil
	}
	ours, _ := os.Stat(c.ConfigPath)
	theirs, _ := os.Stat(server.Config)
	if absolute, _ := filepath.Abs(c.ConfigPath); absolute == server.Config || os.SameFile(ours, theirs) {
		return nil
	}
	return tools.Errorf(config.BadConfig, "the running edgeclaw (pid %d) uses %s, not %s", server.PID, server.Config, c.ConfigPath).
		WithHint("leave out --config, stop that one, or use another EDGECLAW_HOME")
}

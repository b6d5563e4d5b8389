package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// handoverPatience is how long the state may be held by a process that does not
// answer, as one does while it starts or winds up a flash.
const handoverPatience = 2 * time.Minute

// reach returns a connection, or nil once c.local is open.
func (c *Client) reach(ctx context.Context) (*socket.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting := time.AfterFunc(3*notePatience, func() { c.note("waiting for the edgeclaw that holds " + c.Home.Database()) })
	defer waiting.Stop()
	defer c.tellOfLoss()
	c.holder = socket.Server{}
	for began, first := time.Now(), true; c.local == nil; first = false {
		if remote, err := c.dial(); err == nil {
			usable, err := c.mayUse(remote.Server)
			// Passing it over once makes an idle command let go. A busy one serves on.
			if usable && (!first || !c.isOutOfDate(remote.Server)) {
				c.holder = remote.Server
				return remote, nil
			}
			if remote.Close(); err != nil {
				return nil, err
			}
		}
		err := c.openLocal() // which waits a moment for the lock
		if err != nil && (tools.AsError(err).Code != tools.Busy || ctx.Err() != nil || time.Since(began) > handoverPatience) {
			return nil, err
		}
	}
	return nil, nil
}

func (c *Client) dial() (*socket.Conn, error) {
	if c.origin == tools.MCP {
		return socket.DialMCP(string(c.Home))
	}
	return socket.DialUnder(string(c.Home), os.Getenv(LeaseVariable))
}

func (c *Client) openLocal() error {
	configRead := c.configTime() // the file's own time, which a wrong clock cannot spoil
	c.builtFrom = c.sources()
	settings, err := config.Load(c.Home, c.ConfigPath)
	if err != nil {
		return err
	}
	c.local, err = app.Hold(settings, c.Options, c.builtFrom, configRead)
	return err
}

// mayUse keeps a call from reaching the boards of a config that the user did not
// mean. With no --config, the daemon's is meant.
func (c *Client) mayUse(server socket.Server) (bool, error) {
	meant, _ := filepath.Abs(cmp.Or(c.ConfigPath, c.Home.Config()))
	ours, _ := os.Stat(meant)
	theirs, missing := os.Stat(server.Config)
	same := meant == server.Config || os.SameFile(ours, theirs)
	edited := missing == nil && theirs.ModTime().After(server.Started)
	switch {
	case !server.Daemon && os.Getenv(LeaseVariable) == "":
		return same, nil // a command with another config ends soon, unless it waits for this one
	case !same && c.ConfigPath != "":
		return false, tools.Errorf(config.BadConfig, "the %s (pid %d) uses %s, not %s", map[bool]string{true: "daemon", false: "running command"}[server.Daemon], server.PID, server.Config, c.ConfigPath).
			WithHint("leave out --config, stop the daemon, or use another EDGECLAW_HOME")
	case edited && !c.warned:
		c.warned = true
		c.note(fmt.Sprintf("%s has changed since the daemon read it; `%s` applies that", server.Config, server.ReloadCommand()))
	}
	return true, nil
}

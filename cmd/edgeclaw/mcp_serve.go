//go:build !slim

package main

import (
	"context"
	"os"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/channel/mcp"
	"github.com/edgeclaw/edgeclaw/internal/client"
	"github.com/edgeclaw/edgeclaw/internal/config"
)

func (c *cli) serveMCP(ctx context.Context, folder string) error {
	if err := c.connect(); err != nil {
		return err
	}
	if c.terminal.canAsk {
		c.terminal.note("this command is for an MCP client to start, and waits for one; see `edgeclaw mcp --help`. Ctrl-D ends it")
	}
	options := mcp.Options{Version: app.Version()}
	switch {
	case c.client.Device != nil:
		files, err := client.OpenFolder(folder)
		if err != nil {
			return err
		}
		load := func() (*config.Config, error) { return config.Load(c.client.Home, c.configPath) }
		options.Backend = &client.DeviceSession{Device: c.client.Device, Config: load, Files: files}
		options.SendsFirmware = true
	case folder != "":
		return usagef("--folder needs --device").WithHint("on the board's own host, a path is in the workspace")
	default:
		session := c.client.MCPSession()
		defer session.Close()
		options.Backend = session
	}
	return mcp.Serve(ctx, os.Stdin, os.Stdout, options)
}

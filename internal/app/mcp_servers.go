//go:build !slim

package app

import (
	"context"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/extend/mcp"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (a *App) mcpServersPart() (part, error) {
	servers := mcp.New(a.mcpOptions())
	a.registry.SetStandIn(servers.StandIn)
	load := func(c *config.Config) error {
		wanted, err := mcpServers(c)
		if err == nil {
			servers.Configure(wanted)
		}
		return err
	}
	return part{reload: load, close: servers.Close}, load(a.config)
}

func (a *App) mcpOptions() mcp.Options {
	return mcp.Options{
		Folder: a.config.Home.MCPFolder(), Workspace: a.config.Home.Workspace(), Hide: a.secrets(),
		Sandbox: a.config.Sandbox.Backend, AllowRemoteUnconfined: a.config.Sandbox.AllowRemoteUnconfined,
		Proxy: a.proxyFor("tool.mcp"), Version: Version, Logger: a.options.Logger,
		Offer: (&shelf{registry: a.registry}).set,
	}
}

func mcpServers(c *config.Config) (servers []mcp.Settings, _ error) {
	entries, err := c.MCPServers()
	for _, entry := range entries {
		servers = append(servers, mcpSettings(entry))
	}
	return servers, err
}

func mcpSettings(s config.MCPServer) mcp.Settings {
	settings := mcp.Settings{
		Name: s.Name, Description: s.Description, Tools: s.Tools,
		Endpoint: mcp.Endpoint{
			Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Cwd,
			URL: s.URL, TokenEnv: s.TokenEnv, Headers: s.Headers,
		},
		Read: s.Read, Network: s.Network, Unconfined: s.Sandbox != nil && !*s.Sandbox, MemoryMiB: s.MemoryMB,
		Timeout: s.Timeout, StartTimeout: s.StartTimeout, IdleTimeout: s.IdleTimeout,
	}
	for _, word := range s.Risk {
		if class := tools.Class(strings.ToLower(word)); !slices.Contains(settings.Risk, class) {
			settings.Risk = append(settings.Risk, class)
		}
	}
	return settings
}

// checkMCPServers is a [doctor.Check]. It starts no server.
func (a *App) checkMCPServers(context.Context) (findings []doctor.Finding) {
	servers, _ := mcpServers(a.proxyInForce.Load()) // the latest config, which has been checked
	for _, health := range mcp.Examine(a.mcpOptions(), servers) {
		check := "mcp " + health.Name
		if health.Problems == nil {
			findings = append(findings, doctor.Finding{Check: check, Status: doctor.OK, Detail: health.Summary})
		}
		for _, problem := range health.Problems {
			findings = append(findings, doctor.Finding{Check: check, Status: doctor.Warning, Detail: problem.Message, Fix: problem.Hint})
		}
	}
	return findings
}

// MCPListers are the tools, among these, that ask an MCP server that was never listed.
func MCPListers(list []tools.Info) []string { return mcp.Unlisted(list) }

//go:build slim

package app

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/web"
)

// Slim is whether this build leaves out the browser, WASM, MCP and the built-in broker.
// Their tools and settings are still known, so that one config serves both builds.
const Slim = true

// ShedLibraryData has nothing to free in this build.
func ShedLibraryData() {}

// leftOutTool takes the tool's name, and then its aliases.
func leftOutTool(feature string, risk tools.Class, names ...string) *tools.Tool {
	spec := tools.Spec[json.RawMessage]{
		Name: names[0], Description: "Not in the slim build.", Risk: []tools.Class{risk},
		Available: func() error { return LeftOut(feature) },
	}
	for _, alias := range names[1:] {
		spec.Aliases = append(spec.Aliases, tools.Alias{Name: alias})
	}
	tool := tools.New(spec, func(context.Context, json.RawMessage) (any, error) { return nil, LeftOut(feature) })
	_ = tool.SetSchema(nil) // the empty schema is always usable
	return tool
}

// browserTools are held to the default build's by `make footprint`.
const browserTools = `browser
browser_back rune@browser-back
browser_click rune@browser-click
browser_close rune@browser-close
browser_navigate rune@browser-navigate browser_open
browser_press_key
browser_read_page rune@browser-read-page
browser_run_js rune@browser-run-js
browser_screenshot rune@browser-screenshot
browser_scroll rune@browser-scroll
browser_snapshot
browser_type rune@browser-type
browser_wait_for browser_wait rune@browser-wait`

func (a *App) browserPart() (browser part, _ error) {
	a.render = func(context.Context, web.RenderRequest) (web.Page, error) {
		return web.Page{}, LeftOut("the browser")
	}
	for line := range strings.Lines(browserTools) {
		browser.tools = append(browser.tools, leftOutTool("the browser", tools.Net, strings.Fields(line)...))
	}
	return browser, nil
}

func (a *App) mcpServersPart() (part, error) {
	a.registry.SetStandIn(func(name string) *tools.Tool {
		if !strings.HasPrefix(name, "mcp_") {
			return nil
		}
		return leftOutTool("MCP", tools.Exec, name)
	})
	_, err := a.config.MCPServers()
	return part{}, err
}

func (a *App) checkMCPServers(context.Context) (findings []doctor.Finding) {
	servers, _ := a.proxyInForce.Load().MCPServers() // the latest config, which has been checked
	for _, server := range servers {
		lack := LeftOut("MCP")
		findings = append(findings, doctor.Finding{Check: "mcp " + server.Name, Status: doctor.Warning, Detail: lack.Message, Fix: lack.Hint})
	}
	return findings
}

func newWASM(config.Home) wasmRuntime { return nil }

// checkListen lets the commands that need no broker run.
func checkListen(config.MQTT) error { return nil }

func startBroker(config.MQTT, *slog.Logger) (ownBroker, error) {
	return nil, noOwnBroker()
}

// MCPListers are none, since there is no MCP server to ask.
func MCPListers([]tools.Info) []string { return nil }

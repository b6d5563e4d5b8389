package app

import (
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/web"
)

type browserServices struct {
	// render is the Render of the browser in force.
	render func(context.Context, web.RenderRequest) (web.Page, error)
}

func (a *App) webPart() (part, error) {
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		h := c.HTTPRequest
		return web.New(web.Options{
			Workspace: c.Home.Workspace(), Hide: a.secrets(), Sandbox: c.Sandbox.Backend,
			Domains: c.WebFetch.AllowedDomains, Proxy: a.proxyFor("tool.web_fetch"), Render: a.render,
			Requests: web.RequestOptions{
				Enabled: h.Enabled, Domains: h.AllowedDomains, MaxResponse: h.MaxResponseSize,
				Timeout: time.Duration(h.TimeoutSecs) * time.Second, Proxy: a.proxyFor("tool.http_request"),
			},
		}), c.CheckWeb()
	})
}

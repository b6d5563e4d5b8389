//go:build !slim

package app

import (
	"context"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools/browser"
	"github.com/edgeclaw/edgeclaw/tools/web"
)

func (a *App) browserPart() (part, error) {
	first, err := a.newBrowser(a.config)
	if err != nil {
		return part{}, err
	}
	var current atomic.Pointer[browser.Browser]
	current.Store(first)
	a.render = func(ctx context.Context, request web.RenderRequest) (web.Page, error) {
		page, err := current.Load().Render(ctx, browser.RenderRequest(request))
		return web.Page(page), err
	}
	return part{
		tools: first.Tools(),
		close: func() { current.Load().Close() },
		// Every tab is closed, since the new policy may not grant what one was opened with.
		reload: func(c *config.Config) error {
			next, err := a.newBrowser(c)
			if err != nil {
				return err
			}
			defer current.Swap(next).Close()
			return a.registry.Replace(next.Tools()...)
		},
	}, nil
}

func (a *App) newBrowser(c *config.Config) (*browser.Browser, error) {
	settings, err := c.ResolveBrowser()
	if err != nil {
		return nil, err
	}
	return browser.New(browser.Options{
		Workspace: c.Home.Workspace(), Program: settings.ChromePath, Endpoint: settings.CDPHTTP, ReuseTab: settings.CDPTabMode == "reuse",
		ShowWindow: !settings.Headless, IdleTimeout: settings.IdleTimeout, Proxy: a.proxyFor("tool.browser"), Disabled: !settings.Enabled,
	}), nil
}

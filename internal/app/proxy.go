package app

import (
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

type proxyServices struct {
	// proxyInForce is the config whose [proxy] holds now.
	proxyInForce atomic.Pointer[config.Config]
}

// proxyFor chooses the proxy for a service's requests, by the settings in force at each.
// A service that [proxy] does not cover follows the environment.
func (a *App) proxyFor(service string) func(*http.Request) (*url.URL, error) {
	return func(request *http.Request) (*url.URL, error) {
		c := a.proxyInForce.Load()
		if c == nil || !c.ProxySettings().Serves(service) {
			return netguard.Environment().For(request.URL)
		}
		proxies, noPassword := c.Proxies()
		proxy, err := proxies.For(request.URL)
		if proxy != nil && noPassword != nil {
			return nil, noPassword
		}
		return proxy, err
	}
}

// proxySwitch changes the settings in force.
type proxySwitch struct {
	app *App

	mu       sync.Mutex
	daemon   bool
	exported bool
	// configRead is when the whole file was last known to be in force.
	configRead time.Time
}

func (a *App) proxyPart() (part, error) {
	if err := a.config.CheckProxy(); err != nil {
		return part{}, err
	}
	a.proxyInForce.Store(a.config)
	s := &proxySwitch{app: a, configRead: time.Now()}
	load := func(c *config.Config) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.daemon, s.configRead = true, time.Now()
		s.apply(c)
		return nil
	}
	return part{tools: []*tools.Tool{s.tool()}, prepare: func() error { return load(a.config) }, reload: load, close: s.close}, nil
}

// close takes back the variables, since a restart may bring other settings.
func (s *proxySwitch) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.export(&config.Config{})
}

func (s *proxySwitch) apply(c *config.Config) {
	s.app.proxyInForce.Store(c)
	s.export(c)
}

// export keeps the variables in step with the scope "environment".
func (s *proxySwitch) export(c *config.Config) {
	var proxies netguard.Proxies
	p := c.ProxySettings()
	wanted := p.Enabled && p.Scope == config.ScopeEnvironment
	if wanted {
		proxies, _ = c.Proxies() // each request reports a missing password
	}
	if wanted || s.exported {
		proxies.Export()
	}
	s.exported = wanted
}

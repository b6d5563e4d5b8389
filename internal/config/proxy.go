package config

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The values of a [Proxy]'s scope.
const (
	ScopeEdgeclaw    = "edgeclaw"
	ScopeServices    = "services"
	ScopeEnvironment = "environment"
)

// Proxy is the [proxy] table.
type Proxy struct {
	Enabled     bool     `toml:"enabled" json:"enabled"`
	Scope       string   `toml:"scope" json:"scope"`
	HTTP        string   `toml:"http_proxy" json:"http_proxy"`
	HTTPS       string   `toml:"https_proxy" json:"https_proxy"`
	All         string   `toml:"all_proxy" json:"all_proxy"`
	NoProxy     []string `toml:"no_proxy" json:"no_proxy"`
	Services    []string `toml:"services" json:"services"`
	PasswordEnv string   `toml:"password_env" json:"-"`
}

// ProxyServices are the names of all that makes HTTP requests.
func ProxyServices() []string {
	return strings.Fields("channel.pushover channel.webhook memory.embeddings provider.anthropic provider.openai " +
		"tool.a2a tool.browser tool.composio tool.hardware_flash tool.http_request tool.mcp tool.media tool.skills tool.web_fetch tool.web_search")
}

// HasURL reports whether it names a proxy.
func (p Proxy) HasURL() bool { return p.HTTP+p.HTTPS+p.All != "" }

// Serves reports whether it decides how a service connects.
func (p Proxy) Serves(service string) bool {
	return p.Enabled && (p.Scope != ScopeServices || slices.ContainsFunc(p.Services, func(selector string) bool { return selects(selector, service) }))
}

func selects(selector, service string) bool {
	switch selector = strings.ToLower(strings.TrimSpace(selector)); selector {
	case "provider.compatible", "provider.ollama", "provider.openrouter": // RantaiClaw's names
		selector = "provider.openai"
	case "tool.pushover":
		selector = "channel.pushover"
	}
	matched, _ := path.Match(selector, service)
	return matched
}

// ProxySettings is the table with its defaults filled in.
func (c *Config) ProxySettings() Proxy {
	p := c.Proxy
	p.Enabled = p.Enabled || !c.Has("proxy.enabled") && p.HasURL()
	p.Scope = ProxyScope(p.Scope)
	return p
}

// ProxyScope is our name for a scope that may have RantaiClaw's or ZeroClaw's.
func ProxyScope(scope string) string {
	switch scope = strings.ToLower(strings.TrimSpace(scope)); scope {
	case "", "rantaiclaw", "zeroclaw", "internal", "core":
		return ScopeEdgeclaw
	case "env":
		return ScopeEnvironment
	case "service":
		return ScopeServices
	}
	return scope
}

// Check returns the first fault, and its key within the table.
func (p Proxy) Check() (key string, err error) {
	for _, setting := range [][2]string{{"http_proxy", p.HTTP}, {"https_proxy", p.HTTPS}, {"all_proxy", p.All}} {
		if _, err := netguard.ParseProxy(setting[1]); err != nil && setting[1] != "" {
			return setting[0], fmt.Errorf("%s: %w", setting[0], err)
		}
	}
	if index, err := netguard.Hosts(p.NoProxy).Check(); err != nil {
		return fmt.Sprint("no_proxy.", index), fmt.Errorf("no_proxy: %w", err)
	}
	for i, selector := range p.Services {
		if !slices.ContainsFunc(ProxyServices(), func(service string) bool { return selects(selector, service) }) {
			return fmt.Sprint("services.", i), tools.Errorf(tools.InvalidArgs, "there is no service %s", names.Quote(selector)).
				WithHint("%s", names.Suggest(selector, ProxyServices()))
		}
	}
	switch scopes := []string{ScopeEdgeclaw, ScopeServices, ScopeEnvironment}; {
	case !slices.Contains(scopes, p.Scope):
		return "scope", tools.Errorf(tools.InvalidArgs, "scope cannot be %s", names.Quote(p.Scope)).WithHint("%s", names.Suggest(p.Scope, scopes))
	case p.Enabled && !p.HasURL():
		return "enabled", tools.Errorf(tools.InvalidArgs, "the proxy is enabled, and has no URL").WithHint("set all_proxy, http_proxy or https_proxy")
	case p.Enabled && p.Scope == ScopeServices && len(p.Services) == 0:
		return "scope", tools.Errorf(tools.InvalidArgs, "the scope is services, and none is named").WithHint(`set services, such as ["tool.*"]`)
	}
	return "", nil
}

// CheckProxy finds the faults in [Proxy].
func (c *Config) CheckProxy() error {
	if key, err := c.ProxySettings().Check(); err != nil {
		return c.Faultf("proxy."+key, tools.AsError(err).Hint, "%v", err)
	}
	return c.checkVariable("proxy.password_env", c.Proxy.PasswordEnv)
}

// Proxies are the table's, with the password from its variable in each URL that has a user.
func (c *Config) Proxies() (netguard.Proxies, error) {
	p := c.Proxy
	password, err := c.Secret("proxy.password_env", p.PasswordEnv)
	for _, text := range []*string{&p.HTTP, &p.HTTPS, &p.All} {
		if proxy, _ := netguard.ParseProxy(*text); proxy != nil && proxy.User != nil && password != "" {
			own, _ := proxy.User.Password()
			proxy.User = url.UserPassword(proxy.User.Username(), cmp.Or(own, password))
			*text = proxy.String()
		}
	}
	return netguard.Proxies{HTTP: p.HTTP, HTTPS: p.HTTPS, All: p.All, Bypass: p.NoProxy}, err
}

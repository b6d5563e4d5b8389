package config

import (
	"cmp"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// WebFetch is the [web_fetch] table.
type WebFetch struct {
	AllowedDomains []string `toml:"allowed_domains"`
}

// HTTPRequest is the [http_request] table.
type HTTPRequest struct {
	Enabled         bool     `toml:"enabled"`
	AllowedDomains  []string `toml:"allowed_domains"`
	MaxResponseSize int      `toml:"max_response_size"`
	TimeoutSecs     int      `toml:"timeout_secs"`
}

// CheckWeb finds the faults in [WebFetch] and [HTTPRequest].
func (c *Config) CheckWeb() error {
	const maxSize, maxSeconds = 4 << 20, 600
	switch h := c.HTTPRequest; {
	case h.MaxResponseSize < 0 || h.MaxResponseSize > maxSize:
		return c.Faultf("http_request.max_response_size", fmt.Sprint("use 1 to ", maxSize), "max_response_size cannot be %d", h.MaxResponseSize)
	case h.TimeoutSecs < 0 || h.TimeoutSecs > maxSeconds:
		return c.Faultf("http_request.timeout_secs", fmt.Sprint("use 1 to ", maxSeconds), "timeout_secs cannot be %d", h.TimeoutSecs)
	case c.Has("web_fetch.allowed_domains") && len(c.WebFetch.AllowedDomains) == 0:
		return c.Faultf("web_fetch.allowed_domains", "take it out to allow every domain; to allow none, deny the tools under [policy]", "allowed_domains is empty")
	}
	return cmp.Or(c.checkHosts("web_fetch.allowed_domains", c.WebFetch.AllowedDomains), c.checkHosts("http_request.allowed_domains", c.HTTPRequest.AllowedDomains))
}

func (c *Config) checkHosts(key string, hosts netguard.Hosts) error {
	if index, err := hosts.Check(); err != nil {
		return c.Faultf(fmt.Sprint(key, ".", index), tools.AsError(err).Hint, "%v", err)
	}
	return nil
}

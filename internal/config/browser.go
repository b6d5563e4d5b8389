package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Browser is the [browser] table.
type Browser struct {
	Enabled     bool          `toml:"enabled"`
	Backend     string        `toml:"backend"`
	ChromePath  string        `toml:"chrome_path"`
	Headless    bool          `toml:"headless"`
	CDPHTTP     string        `toml:"cdp_http"`
	CDPTabMode  string        `toml:"cdp_tab_mode"`
	IdleTimeout time.Duration `toml:"idle_timeout"`
}

// ResolveBrowser checks the table, and fills in its defaults.
func (c *Config) ResolveBrowser() (Browser, error) {
	b := c.Browser
	b.Enabled, b.Headless = b.Enabled || !c.Has("browser.enabled"), b.Headless || !c.Has("browser.headless")
	b.CDPTabMode = cmp.Or(strings.ToLower(b.CDPTabMode), "new")
	if strings.Contains(b.ChromePath, "/") {
		c.resolve(&b.ChromePath)
	}
	endpoint, err := url.Parse(b.CDPHTTP)
	switch {
	case b.CDPHTTP != "" && (err != nil || endpoint.Hostname() == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, endpoint.Scheme)):
		return b, c.Faultf("browser.cdp_http", `write it as "http://127.0.0.1:9222"`, "cdp_http is not an http, https, ws or wss URL")
	case b.CDPHTTP == "" && b.CDPTabMode == "reuse":
		return b, c.Faultf("browser.cdp_tab_mode", "set cdp_http, or take this line out", "only a browser at cdp_http has a tab to reuse")
	}
	return b, cmp.Or(c.CheckTime("browser.idle_timeout", b.IdleTimeout, time.Second, 24*time.Hour), c.oneOf("browser.cdp_tab_mode", b.CDPTabMode, "new", "reuse"),
		// Other agents' names for a back end are accepted, and all mean CDP.
		c.oneOf("browser.backend", cmp.Or(strings.ToLower(b.Backend), "cdp"), "cdp", "auto", "playwright", "agent_browser", "rust_native", "computer_use"))
}

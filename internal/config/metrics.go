package config

import (
	"cmp"
	"net"
	"net/netip"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// Metrics is the [metrics] table.
type Metrics struct {
	Enabled *bool  `toml:"enabled"`
	Listen  string `toml:"listen"`
}

// MetricsAddress is where /healthz and /metrics are served, or "" if they are not.
// Only an address that is written out leaves the loopback.
func (c *Config) MetricsAddress() (string, error) {
	setting := strings.ToLower(strings.TrimSpace(c.Metrics.Listen))
	text := cmp.Or(strings.TrimSuffix(strings.TrimPrefix(setting, "http://"), "/"), "9464")
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, _ := net.SplitHostPort(text) // a failure leaves no port
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || address.Port() == 0 {
		return "", c.Faultf("metrics.listen", `write "127.0.0.1:9464", or "0.0.0.0:9464" for anyone on the network`,
			"listen %s is not an IP address with a port from 1 to 65535", names.Quote(c.Metrics.Listen))
	}
	if on := c.Metrics.Enabled; on == nil && setting == "" || on != nil && !*on {
		return "", nil
	}
	return address.String(), nil
}

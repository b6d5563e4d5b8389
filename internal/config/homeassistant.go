package config

import "time"

// HomeAssistant is the [home_assistant] table.
type HomeAssistant struct {
	Enabled         bool          `toml:"enabled"`
	DiscoveryPrefix string        `toml:"discovery_prefix"`
	Interval        time.Duration `toml:"interval"`
}

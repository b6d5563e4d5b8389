package config

// Plugins is the [plugins] table.
type Plugins struct {
	// AllowUnconfined runs scripts on a host with no sandbox, where their capabilities cannot be enforced.
	AllowUnconfined bool `toml:"allow_unconfined"`
}
